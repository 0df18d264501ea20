package dev.headroom.report;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import com.google.gson.GsonBuilder;
import com.google.gson.JsonObject;
import com.google.gson.Strictness;
import dev.headroom.store.StoreStatistics;
import dev.headroom.telemetry.log.LogEvent;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Arrays;
import java.util.List;
import java.util.stream.LongStream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

class ChromeTraceTest {
  @TempDir Path folder;

  @Test
  void holdsEveryTransferMarkAndPeakOnNamedTracks() throws IOException {
    Path log = folder.resolve("log");
    StoreStatistics store = Logs.run(log, 4 * Logs.TENSOR_BYTES, Logs.sweep(16, 3));

    List<JsonObject> events = export(log);

    assertThat(events)
        .allSatisfy(it -> assertThat(it.keySet()).contains("ph", "name", "pid", "tid", "ts"));
    assertThat(bytesOf(with(events, "cat", "upload")).sum()).isEqualTo(store.bytesToDevice());
    assertThat(bytesOf(with(events, "name", "device reserved")).max())
        .hasValue(store.device().peakReservedBytes());
    assertThat(with(events, "ph", "I"))
        .map(it -> it.get("name").getAsString())
        .containsExactly("step 1", "step 2", "step 3");
    assertThat(with(events, "name", "thread_name"))
        .map(it -> it.get("tid"))
        .containsAll(with(events, "ph", "X").stream().map(it -> it.get("tid")).toList());
    assertThat(with(with(events, "cat", "compute"), "name", Logs.MARKUP)).hasSize(3);
    assertThat(folder.resolve("trace.json")).content().doesNotContain("<");
  }

  @Test
  void aDamagedLogLeavesTheEarlierTrace() throws IOException {
    Path log = Logs.write(folder.resolve("log"), _ -> {});
    Path trace = folder.resolve("trace.json");
    ChromeTrace.write(log, trace);
    String earlier = Files.readString(trace);
    byte[] bytes = Files.readAllBytes(log);
    bytes[bytes.length - 1] ^= 1;
    Files.write(log, bytes);

    assertThatThrownBy(() -> ChromeTrace.write(log, trace)).hasMessageContaining("is damaged");

    assertThat(trace).hasContent(earlier);
    assertThat(folder.toFile().list()).containsExactlyInAnyOrder("log", "trace.json");
  }

  @Test
  void slicesThatOverlapGetTracksOfTheirOwnAndTimesAreMicroseconds() throws IOException {
    long[][] reads = {{1500, 4000}, {2000, 6000}, {4000, 5000}};
    Path log =
        Logs.write(
            folder.resolve("log"),
            events -> {
              for (long[] read : reads) {
                events.write(
                    new LogEvent.Transferred(
                        read[1], read[0], LogEvent.Route.DISK_READ, new LogEvent.Range(9, 0, 1)));
                events.write(new LogEvent.Ran(read[1], read[0], 0, read[0], read[0], read[1]));
              }
            });

    assertThat(with(export(log), "ph", "X"))
        .map(it -> "%s: %s+%s".formatted(it.get("tid"), it.get("ts"), it.get("dur")))
        .containsExactly("2: 1.500+2.500", "3: 2.000+4.000", "2: 4.000+1.000");
  }

  @Test
  void aCutIsMarked() throws IOException {
    Path log = folder.resolve("log");
    Logs.run(log, 4 * Logs.TENSOR_BYTES, Logs.sweep(16, 3));
    Files.write(log, Arrays.copyOf(Files.readAllBytes(log), 2000));

    assertThat(export(log).getLast().get("name").getAsString()).contains("cut short");
  }

  private List<JsonObject> export(Path log) throws IOException {
    Path trace = folder.resolve("trace.json");
    ChromeTrace.write(log, trace);
    return Logs.objects(
        new GsonBuilder()
            .setStrictness(Strictness.STRICT)
            .create()
            .fromJson(Files.readString(trace), JsonObject.class),
        "traceEvents");
  }

  private static List<JsonObject> with(List<JsonObject> events, String key, String value) {
    return events.stream()
        .filter(it -> it.has(key) && it.get(key).getAsString().equals(value))
        .toList();
  }

  private static LongStream bytesOf(List<JsonObject> events) {
    return events.stream().mapToLong(it -> it.getAsJsonObject("args").get("bytes").getAsLong());
  }
}
