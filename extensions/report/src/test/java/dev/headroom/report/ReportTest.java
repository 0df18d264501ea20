package dev.headroom.report;

import static dev.headroom.report.Logs.MARKUP;
import static dev.headroom.report.Logs.TENSOR_BYTES;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import com.google.gson.JsonObject;
import dev.headroom.Headroom;
import dev.headroom.api.DataException;
import dev.headroom.api.ElementType;
import dev.headroom.api.OutOfBudgetException;
import dev.headroom.api.Shape;
import dev.headroom.api.Tensor;
import dev.headroom.store.StoreStatistics;
import dev.headroom.telemetry.log.LogEvent;
import java.io.IOException;
import java.io.OutputStream;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Arrays;
import java.util.List;
import java.util.function.Consumer;
import java.util.zip.GZIPOutputStream;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

class ReportTest {
  @TempDir Path folder;
  private Path log;
  private Path page;
  private StoreStatistics store;

  @BeforeEach
  void runASweep() {
    log = folder.resolve("run.hrlog");
    page = folder.resolve("report.html");
    store = Logs.run(log, 4 * TENSOR_BYTES, Logs.sweep(16, 3));
  }

  @Test
  void theTableAndTheLanesAddUpToTheRunsCounters() throws IOException {
    Report.of(log).writePage(page);

    JsonObject data = Logs.dataOf(page);
    List<JsonObject> rows = Logs.objects(data, "owners");
    assertThat(rows).hasSize(16);
    assertThat(sum(rows, "toDevice")).isPositive().isEqualTo(store.bytesToDevice());
    assertThat(sum(rows, "fromDevice")).isEqualTo(store.bytesFromDevice());
    assertThat(sum(rows, "hits")).isEqualTo(store.device().hits());
    assertThat(sum(rows, "misses")).isEqualTo(store.device().misses());
    assertThat(sum(rows, "evictions")).isEqualTo(store.device().evictions());
    assertThat(Logs.objects(data, "tracks"))
        .filteredOn(track -> track.get("kind").getAsString().equals("upload"))
        .map(track -> Arrays.stream(Logs.numbers(track, "bytes")).sum())
        .containsExactly(store.bytesToDevice());
  }

  private static long sum(List<JsonObject> rows, String key) {
    return rows.stream().mapToLong(row -> row.get(key).getAsLong()).sum();
  }

  @Test
  void namesNeverReachTheMarkup() throws IOException {
    Report.builder(log).title(MARKUP).failure(MARKUP).read().writePage(page);

    assertThat(Files.readString(page)).doesNotContain("<b>").contains("Leon Sorokin");
    JsonObject data = Logs.dataOf(page);
    assertThat(data.get("title").getAsString()).isEqualTo(MARKUP);
    assertThat(Logs.objects(data, "owners"))
        .map(row -> row.get("name").getAsString())
        .contains(MARKUP);
  }

  @Test
  void aLogCutAnywhereIsShownUpToTheCutWithANote() throws IOException {
    byte[] whole = Files.readAllBytes(log);
    Path cut = folder.resolve("cut.hrlog");
    long before = 0;
    for (int length = 12; length < whole.length; length += whole.length / 12) {
      Files.write(cut, Arrays.copyOf(whole, length));
      Report report = Report.of(cut);
      report.writePage(page);

      assertThat(report.isCutShort()).isTrue();
      assertThat(report.warnings()).singleElement().asString().contains("cut short");
      assertThat(Logs.dataOf(page).get("warnings").toString()).contains("cut short");
      assertThat(report.totals().get("bytes_to_device")).isBetween(before, store.bytesToDevice());
      before = report.totals().get("bytes_to_device");
    }
    assertThat(before).isPositive();
  }

  @Test
  void aGzippedLogGivesTheSameTotals() throws IOException {
    Path packed = folder.resolve("run.hrlog.gz");
    try (OutputStream out = new GZIPOutputStream(Files.newOutputStream(packed))) {
      Files.copy(log, out);
    }
    assertThat(Report.of(packed).totals()).isEqualTo(Report.of(log).totals());
  }

  @Test
  void aLogWithAGapIsShownWithANote() {
    LogEvent.Range unknown = new LogEvent.Range(99, 0, 64);
    Logs.write(
        log,
        events -> {
          events.write(new LogEvent.Dropped(1, 500));
          events.write(new LogEvent.Freed(2, 4096, 64));
          events.write(new LogEvent.Moved(3, 64, 128, 64));
          events.write(new LogEvent.Transferred(4, 100, LogEvent.Route.UPLOAD, unknown));
          events.write(new LogEvent.Ran(5, 101, 7, 1, 2, 3));
          events.write(new LogEvent.TensorClosed(6, 99));
        });
    Report report = Report.of(log);
    report.writePage(page);

    assertThat(report.warnings()).singleElement().asString().contains("lacks 500 events");
    assertThat(report.totals()).containsEntry("bytes_to_device", 64L);
  }

  @Test
  void aRefusalAtTheEndIsTheHeadlineAndAnEarlierOneAWarning() throws IOException {
    Consumer<Headroom> greedy = ReportTest::askForTooMuch;
    Logs.run(log, 4 * TENSOR_BYTES, greedy);
    Report refused = Report.of(log);
    assertThat(refused.headline()).isEqualTo("The run ran out of memory.");
    assertThat(refused.explanation().getFirst()).contains("64 KiB");
    refused.writePage(page);
    assertThat(Logs.dataOf(page).get("marks").toString()).contains("refused");

    Logs.run(log, 4 * TENSOR_BYTES, greedy.andThen(Logs.sweep(2, 1)));
    Report recovered = Report.of(log);
    assertThat(recovered.headline()).doesNotContain("out of memory");
    assertThat(recovered.warnings()).singleElement().asString().contains("1 refused request");
  }

  private static void askForTooMuch(Headroom headroom) {
    Tensor large = headroom.newScope("large").tensor("x", ElementType.UINT8, Shape.of(1 << 20));
    assertThatThrownBy(
            () -> headroom.store().lease(headroom.device().newStream()).read(large).acquire())
        .isInstanceOf(OutOfBudgetException.class);
  }

  @Test
  void noLogIsOverwritten() throws IOException {
    Path other = Files.copy(log, folder.resolve("other.hrlog"));
    Report report = Report.of(log);

    assertThatThrownBy(() -> report.writePage(other))
        .isInstanceOf(DataException.class)
        .hasMessageContaining("is an event log");
    assertThatThrownBy(() -> ChromeTrace.write(log, log)).isInstanceOf(DataException.class);
    assertThat(log).hasSameBinaryContentAs(other).isNotEmptyFile();
  }

  @Test
  void whatIsNoLogIsRefusedByName() throws IOException {
    Report.of(log).writePage(page);
    Path empty = Files.createFile(folder.resolve("empty"));

    for (Path file : List.of(page, empty, folder, folder.resolve("missing"))) {
      assertThatThrownBy(() -> Report.of(file))
          .isInstanceOf(DataException.class)
          .hasMessageContaining(file.toString());
    }
  }
}
