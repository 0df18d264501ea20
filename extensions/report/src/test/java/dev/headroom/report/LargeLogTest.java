package dev.headroom.report;

import static dev.headroom.report.Logs.SCOPE;
import static org.assertj.core.api.Assertions.assertThat;

import com.google.gson.JsonObject;
import dev.headroom.api.Tier;
import dev.headroom.telemetry.log.EventLogWriter;
import dev.headroom.telemetry.log.LogEvent;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Arrays;
import java.util.HexFormat;
import java.util.List;
import java.util.Random;
import java.util.function.Consumer;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

/** Random values, which compress worse than any real run's. */
@Tag("long")
class LargeLogTest {
  private static final int EVENTS = 1_000_000;

  @TempDir Path folder;
  private final Random random = new Random(8);
  private long time;
  private long transferredBytes;
  private long peakBytes;

  @Test
  void aMillionEventsOfEveryKindGiveAPageUnder10MiBThatKeepsSumsAndPeaks() throws IOException {
    JsonObject data = pageOf(this::writeBusyRun);

    assertThat(data.get("barCellNanos").getAsLong()).isPositive();
    assertThat(data.get("mergedOwners").getAsLong()).isPositive();
    assertThat(data.get("markStride").getAsLong()).isGreaterThan(1);
    assertThat(data.getAsJsonObject("blocks").get("momentNanos").getAsLong()).isPositive();
    assertThat(
            Logs.objects(data, "tracks").stream()
                .flatMapToLong(track -> Arrays.stream(Logs.numbers(track, "bytes")))
                .sum())
        .isEqualTo(transferredBytes);
    JsonObject device = Logs.objects(data, "tiers").getFirst();
    long[] used = Logs.numbers(device, "used");
    Arrays.parallelPrefix(used, Long::sum);
    assertThat(device.get("cellNanos").getAsLong()).isPositive();
    assertThat(Arrays.stream(used).max()).hasValue(peakBytes);
  }

  private void writeBusyRun(EventLogWriter log) {
    List<LogEvent.Route> routes = List.of(LogEvent.Route.values());
    byte[] name = new byte[100];
    for (long round = 1; round <= EVENTS / 8; round++) {
      long tensor = 2 * round;
      long bytes = 1 + random.nextLong(1 << 24);
      long offset = (long) random.nextInt(4096) << 24;
      LogEvent.Range range = new LogEvent.Range(tensor, 0, bytes);
      LogEvent.Route route = routes.get(random.nextInt(routes.size()));
      random.nextBytes(name);
      String text = HexFormat.of().formatHex(name);
      long start = tick();
      long used = random.nextLong(1L << 36);
      log.write(new LogEvent.TensorCreated(start, tensor, SCOPE, text, text, bytes, false, "none"));
      log.write(new LogEvent.Allocated(tick(), offset, bytes, 1, SCOPE, range));
      log.write(new LogEvent.Used(tick(), Tier.DEVICE, used));
      log.write(
          new LogEvent.Reserved(
              tick(), round % 2 == 0 ? Tier.HOST : Tier.DISK, random.nextLong(1L << 36)));
      log.write(new LogEvent.Transferred(tick(), tensor + 1, route, range));
      log.write(new LogEvent.Ran(tick(), tensor + 1, 1, start, start, time));
      log.write(new LogEvent.Fetched(tick(), offset, bytes));
      log.write(new LogEvent.Marked(tick(), text));
      transferredBytes += bytes;
      peakBytes = Math.max(peakBytes, used);
    }
  }

  @Test
  void aMillionBlocksThatAreAllLiveAreMergedWithTheirNeighbours() throws IOException {
    JsonObject blocks =
        pageOf(
                log -> {
                  for (long i = 0; i < EVENTS; i++) {
                    log.write(
                        new LogEvent.Allocated(
                            tick(), 256 * i, 192, 1, SCOPE, new LogEvent.Range(0, 0, 192)));
                  }
                })
            .getAsJsonObject("blocks");

    assertThat(blocks.get("cellBytes").getAsLong()).isPositive();
    // Those that came after the last moment that is kept are left out.
    assertThat(Arrays.stream(Logs.numbers(blocks, "count")).sum())
        .isBetween(EVENTS * 63L / 64, (long) EVENTS);
  }

  private long tick() {
    time += random.nextInt(1_000_000);
    return time;
  }

  private JsonObject pageOf(Consumer<EventLogWriter> events) throws IOException {
    Path page = folder.resolve("report.html");
    Report report =
        Report.builder(Logs.write(folder.resolve("log"), events)).predictFor(List.of()).read();
    report.writePage(page);

    assertThat(report.eventCount()).isGreaterThan(EVENTS);
    assertThat(Files.size(page)).isLessThan(10 << 20);
    return Logs.dataOf(page);
  }
}
