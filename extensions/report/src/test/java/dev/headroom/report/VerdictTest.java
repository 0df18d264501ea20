package dev.headroom.report;

import static dev.headroom.report.Logs.SCOPE;
import static dev.headroom.report.Logs.STREAM;
import static org.assertj.core.api.Assertions.assertThat;

import dev.headroom.api.Tier;
import dev.headroom.telemetry.log.EventLogWriter;
import dev.headroom.telemetry.log.LogEvent;
import java.nio.file.Path;
import java.util.List;
import java.util.function.Consumer;
import org.junit.jupiter.api.Test;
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
    "true,  0, 30, DOWNLOAD,    DEVICE,    The program itself limited",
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
    Report report = reportOf(folder, _ -> {}, fits, idleMillis, stallMillis, route, cause);

    assertThat(report.headline()).startsWith(headline);
    assertThat(report.explanation().getFirst()).contains("(%d ms)".formatted(10 * stallMillis));
  }

  @Test
  void whatIsSetAsideIsNoRoomForTensors(@TempDir Path folder) {
    Report report =
        stalledAfter(
            folder,
            new LogEvent.Opened(0, 0, "host", "test", 1L << 40, 8 * BYTES, 64, "lru", "default", 0),
            new LogEvent.BudgetSet(0, Tier.DEVICE, 12 * BYTES));

    assertThat(report.headline()).contains("did not fit in the device budget");
    assertThat(report.explanation().get(1)).contains("4 MiB was set aside");
  }

  @Test
  void aBudgetThatWasRaisedLaterIsStillBlamed(@TempDir Path folder) {
    Report report =
        stalledAfter(
            folder,
            new LogEvent.Leased(0, 5, STREAM, List.of()),
            new LogEvent.BudgetSet(0, Tier.DEVICE, 100 * BYTES));

    assertThat(report.headline()).contains("did not fit in the device budget");
    assertThat(report.explanation().get(1)).contains("the budget was only 1 MiB");
  }

  @Test
  void aScopesLimitIsNotCalledAFit(@TempDir Path folder) {
    Report report =
        stalledAfter(
            folder,
            new LogEvent.BudgetSet(0, Tier.DEVICE, 100 * BYTES),
            new LogEvent.ScopeLimited(0, SCOPE, BYTES));

    assertThat(report.headline()).contains("a scope had a lower limit");
  }

  @Test
  void spillsThatWereAskedForAreNotBlamedOnTheHostBudget(@TempDir Path folder) {
    Report report =
        reportOf(
            folder,
            events -> events.write(new LogEvent.Requested(0, LogEvent.Call.SPILL, List.of())),
            false,
            0,
            30,
            LogEvent.Route.DISK_WRITE,
            LogEvent.Cause.HOST_ROOM);

    assertThat(report.headline()).contains("asked for tensors to be spilled");
    assertThat(report.explanation().get(1)).contains("5 MiB went to disk").doesNotContain("small");
  }

  private static Report stalledAfter(Path folder, LogEvent... first) {
    return reportOf(
        folder,
        events -> List.of(first).forEach(events::write),
        false,
        0,
        30,
        LogEvent.Route.UPLOAD,
        LogEvent.Cause.DEVICE);
  }

  private static Report reportOf(
      Path folder,
      Consumer<EventLogWriter> first,
      boolean fits,
      long idleMillis,
      long stallMillis,
      LogEvent.Route route,
      LogEvent.Cause cause) {
    Path log =
        Logs.write(
            folder.resolve("log"),
            events -> {
              first.accept(events);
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

    return Report.builder(log).predictFor(List.of()).read();
  }
}
