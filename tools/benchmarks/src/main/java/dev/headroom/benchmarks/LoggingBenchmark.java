package dev.headroom.benchmarks;

import dev.headroom.Headroom;
import dev.headroom.api.Backend;
import dev.headroom.api.ByteSize;
import dev.headroom.benchmarks.measure.Figure;
import dev.headroom.benchmarks.measure.Interleaved;
import dev.headroom.benchmarks.measure.Trial;
import dev.headroom.benchmarks.measure.Unit;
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

  static void run(Trial trial) throws IOException {
    Backend backend = trial.backend(trial.variant());
    ByteSize eighth = StandardRun.eighthOfPeak(trial, backend);
    Headroom.Builder budgeted = trial.runtime(backend).deviceBudget(eighth);
    Path file = Files.createTempFile("headroom-", ".log");
    try {
      Interleaved times;
      try (StandardRun plain = new StandardRun(trial, budgeted);
          StandardRun logged = new StandardRun(trial, budgeted.eventLog(file))) {
        times = trial.interleave(WARM_UP_STEPS, STEPS, List.of(plain, logged));
      }
      double steps = trial.count(WARM_UP_STEPS) + trial.count(STEPS);
      trial.add(
          Figure.ratio("budgeted step with the log, over one without", times.ratio(1, 0))
              .atMost(1.05)
              .beside("with", times.seconds(1), Unit.SECONDS)
              .beside("without", times.seconds(0), Unit.SECONDS)
              .beside("events a step", countEvents(file) / steps, Unit.COUNT)
              .beside("log a step", Files.size(file) / steps, Unit.BYTES));
    } finally {
      Files.deleteIfExists(file);
    }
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
