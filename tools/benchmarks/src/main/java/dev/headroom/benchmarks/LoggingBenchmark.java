package dev.headroom.benchmarks;

import dev.headroom.Headroom;
import dev.headroom.api.Backend;
import dev.headroom.api.ByteSize;
import dev.headroom.telemetry.log.EventLogReader;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;

/** The standard run in an eighth of its memory, with the event log and without. */
final class LoggingBenchmark {
  private static final int WARM_UP_STEPS = 3;

  /** More than for training, since the difference is smaller than one step's noise. */
  private static final int STEPS = 31;

  private LoggingBenchmark() {}

  static void run(Report report, Backend backend, Path text) throws IOException {
    report.heading("logging, on " + Report.describe(backend));
    ByteSize eighth = TrainingBenchmark.eighthOfPeak(backend, text);
    Path file = Files.createTempFile("headroom-", ".log");
    try {
      Interleaved times;
      try (StandardRun plain = new StandardRun(budgeted(backend, eighth), text);
          StandardRun logged = new StandardRun(budgeted(backend, eighth).eventLog(file), text)) {
        times = Interleaved.run(WARM_UP_STEPS, STEPS, List.of(plain, logged));
      }
      int steps = WARM_UP_STEPS + STEPS;
      report.line("budget of %s, no log: %.3f s a step", eighth, times.seconds(0));
      report.line(
          "with the log: %.3f s, %d events and %s a step",
          times.seconds(1), countEvents(file) / steps, new ByteSize(Files.size(file) / steps));
      report.line("logged step over plain: %.3f (goal: at most 1.05)", times.ratio(1, 0));
    } finally {
      Files.deleteIfExists(file);
    }
  }

  private static Headroom.Builder budgeted(Backend backend, ByteSize budget) {
    return Headroom.builder().backend(backend).deviceBudget(budget);
  }

  private static long countEvents(Path file) {
    try (EventLogReader log = EventLogReader.open(file)) {
      long count = 0;
      while (log.next() != null) {
        count++;
      }
      if (log.note().isPresent()) {
        throw new IllegalStateException("The timing is void: " + log.note().get());
      }
      return count;
    }
  }
}
