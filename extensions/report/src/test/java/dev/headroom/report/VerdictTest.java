package dev.headroom.report;

import static dev.headroom.report.Logs.SCOPE;
import static dev.headroom.report.Logs.STREAM;
import static org.assertj.core.api.Assertions.assertThat;

import dev.headroom.api.Tier;
import dev.headroom.telemetry.LogEvent;
import java.nio.file.Path;
import java.util.List;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

class VerdictTest {
  private static final long MILLI = 1_000_000;
  private static final long BYTES = 1 << 19;

  /** Ten leases, each after some idle time and a stall that a transfer and a wait accompany. */
  @ParameterizedTest
  @CsvSource({
    "true,  0,  1, UPLOAD,      DEVICE,    Compute limited this run: everything fitted",
    "false, 0,  1, UPLOAD,      DEVICE,    Compute limited this run: its transfers were mostly hidden",
    "false, 0, 30, UPLOAD,      DEVICE,    Transfers limited",
    "true,  0, 30, UPLOAD,      DEVICE,    Bringing data to the device limited",
    "false, 0, 30, DISK_READ,   LOADING,   The disk limited",
    "false, 0, 30, DISK_WRITE,  HOST_ROOM, The disk limited",
    "true,  0, 30, SOURCE_READ, LOADING,   Reading and decoding",
    "false, 0, 30, UPLOAD,      LEASES,    Threads waiting",
    "false, 90, 1, UPLOAD,      DEVICE,    The program itself limited"
  })
  void namesWhatLimitedTheRun(
      boolean fits,
      long idleMillis,
      long stallMillis,
      LogEvent.Route route,
      LogEvent.Cause cause,
      String headline,
      @TempDir Path folder) {
    Path log =
        Logs.write(
            folder.resolve("log"),
            events -> {
              long end = 0;
              for (long id = 10; id <= 100; id += 10) {
                long ready = end + idleMillis * MILLI;
                long start = ready + stallMillis * MILLI;
                end = start + 20 * MILLI;
                LogEvent.Range range = new LogEvent.Range(id, 0, BYTES);
                events.write(
                    new LogEvent.TensorCreated(
                        ready, id, SCOPE, "t" + id, "", BYTES, false, "none"));
                events.write(new LogEvent.Transferred(ready, id + 1, route, range));
                events.write(new LogEvent.Ran(start, id + 1, 0, ready, ready, start));
                events.write(new LogEvent.Waited(start, start - ready, cause, 1));
                events.write(
                    new LogEvent.Leased(
                        start,
                        id + 2,
                        STREAM,
                        List.of(new LogEvent.Use(range, LogEvent.Access.READ, false))));
                events.write(new LogEvent.Released(start, id + 2));
                events.write(new LogEvent.Ran(end, id + 2, STREAM, ready, start, end));
                events.write(
                    fits
                        ? new LogEvent.TensorClosed(end, id)
                        : new LogEvent.Evicted(end, Tier.DEVICE, range));
              }
            });

    Report report = Report.builder(log).predictFor(List.of()).read();

    assertThat(report.headline()).startsWith(headline);
    assertThat(report.explanation().getFirst()).contains("(%d ms)".formatted(10 * stallMillis));
  }
}
