package dev.headroom.report;

import static java.nio.charset.StandardCharsets.UTF_8;

import com.google.gson.JsonObject;
import com.google.gson.JsonParser;
import dev.headroom.Headroom;
import dev.headroom.Scope;
import dev.headroom.api.ByteSize;
import dev.headroom.api.DeviceStream;
import dev.headroom.api.ElementType;
import dev.headroom.api.Shape;
import dev.headroom.api.Tensor;
import dev.headroom.api.Tier;
import dev.headroom.store.StoreStatistics;
import dev.headroom.telemetry.log.EventLogWriter;
import dev.headroom.telemetry.log.LogEvent;
import java.io.ByteArrayInputStream;
import java.io.IOException;
import java.io.InputStreamReader;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Base64;
import java.util.List;
import java.util.Map;
import java.util.function.Consumer;
import java.util.stream.IntStream;
import java.util.zip.GZIPInputStream;

/** Makes logs, by running programs or from given events, and looks into pages. */
final class Logs {
  static final String MARKUP = "</script><b>";
  static final int TENSOR_BYTES = 16 << 10;
  static final long SCOPE = 1;
  static final long STREAM = 2;

  private Logs() {}

  static StoreStatistics run(Path log, long budgetBytes, Consumer<Headroom> program) {
    try (Headroom headroom =
        Headroom.builder()
            .backend("host")
            .deviceBudget(new ByteSize(budgetBytes))
            .hostBudget(ByteSize.ofMebibytes(256))
            .eventLog(log)
            .open()) {
      program.accept(headroom);
      return headroom.store().statistics();
    }
  }

  /** Updates each of so many tensors in each step. The first has markup for its name. */
  static Consumer<Headroom> sweep(int tensorCount, int steps) {
    return headroom -> {
      Scope scope = headroom.newScope("model");
      DeviceStream stream = headroom.device().newStream();
      List<Tensor> tensors =
          IntStream.range(0, tensorCount)
              .mapToObj(
                  i ->
                      scope.tensor(
                          i == 0 ? MARKUP : "t" + i, ElementType.UINT8, Shape.of(TENSOR_BYTES)))
              .toList();
      for (int step = 1; step <= steps; step++) {
        headroom.diagnostics().mark("step " + step);
        tensors.forEach(tensor -> headroom.store().lease(stream).update(tensor).acquire().close());
      }
    };
  }

  /** A whole log with a device budget of 1 MiB, and one scope. */
  static Path write(Path file, Consumer<EventLogWriter> events) {
    try (EventLogWriter log = EventLogWriter.create(file)) {
      log.write(new LogEvent.Opened(0, 0, "host", "test", 1L << 40, 0, 64, "lru", "default", 0));
      log.write(new LogEvent.BudgetSet(0, Tier.DEVICE, 1 << 20));
      log.write(new LogEvent.ScopeOpened(0, SCOPE, "scope"));
      events.accept(log);
      log.write(new LogEvent.Closed(0, Map.of()));
    }
    return file;
  }

  static JsonObject dataOf(Path page) throws IOException {
    String html = Files.readString(page);
    int start = html.indexOf('>', html.indexOf("<script id=\"data\"")) + 1;
    byte[] packed = Base64.getDecoder().decode(html.substring(start, html.indexOf('<', start)));
    return JsonParser.parseReader(
            new InputStreamReader(new GZIPInputStream(new ByteArrayInputStream(packed)), UTF_8))
        .getAsJsonObject();
  }

  static List<JsonObject> objects(JsonObject parent, String array) {
    return parent.getAsJsonArray(array).asList().stream().map(it -> it.getAsJsonObject()).toList();
  }

  static long[] numbers(JsonObject parent, String array) {
    return parent.getAsJsonArray(array).asList().stream().mapToLong(it -> it.getAsLong()).toArray();
  }
}
