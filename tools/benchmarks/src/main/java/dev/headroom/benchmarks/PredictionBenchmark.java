package dev.headroom.benchmarks;

import com.google.gson.JsonElement;
import com.google.gson.JsonObject;
import dev.headroom.Headroom;
import dev.headroom.Scope;
import dev.headroom.api.ByteSize;
import dev.headroom.api.DeviceStream;
import dev.headroom.api.ElementType;
import dev.headroom.api.Shape;
import dev.headroom.api.Tensor;
import dev.headroom.benchmarks.measure.Commands;
import dev.headroom.benchmarks.measure.Figure;
import dev.headroom.benchmarks.measure.Interleaved;
import dev.headroom.benchmarks.measure.Scratch;
import dev.headroom.benchmarks.measure.Trial;
import dev.headroom.benchmarks.measure.Unit;
import dev.headroom.store.Source;
import dev.headroom.store.StoreStatistics;
import java.io.IOException;
import java.nio.file.Path;
import java.util.List;
import java.util.Random;
import java.util.stream.LongStream;
import java.util.stream.Stream;

/**
 * The traffic that {@code headroom report} predicts from one run's log, beside real runs.
 *
 * <p>The log is of four steps of the standard run at 52 MiB, and a figure is the larger error of
 * the two directions. Very short runs can be further off, since the moment at which a step's plan
 * is ready varies.
 */
final class PredictionBenchmark {
  private static final int STEPS = 4;
  private static final int WEIGHTS = 48;
  private static final int WEIGHT_BYTES = 16 << 10;

  /** Runs on a runtime that it opens. */
  private interface Program {
    StoreStatistics run(Headroom.Builder runtime);
  }

  private PredictionBenchmark() {}

  static void run(Trial trial) throws IOException {
    long unit = trial.pick(1L << 20, 1L << 16);
    compare(
        trial,
        "standard run",
        runtime -> train(trial, runtime),
        52 * unit,
        LongStream.of(26, 52, 104, 208, 320).map(size -> size * unit).toArray());
    for (int logged : new int[] {12, 4096}) {
      compare(
          trial,
          "duplicates, logged " + (logged < WEIGHTS ? "tight" : "roomy"),
          PredictionBenchmark::withDuplicates,
          (long) logged * WEIGHT_BYTES,
          LongStream.of(16, 32, 48).map(size -> size * WEIGHT_BYTES).toArray());
    }
  }

  private static void compare(
      Trial trial, String name, Program program, long loggedBytes, long[] budgets)
      throws IOException {
    try (Scratch folder = new Scratch()) {
      Path log = folder.resolve("run.hrlog");
      StoreStatistics logged = program.run(runtime(loggedBytes).eventLog(log));
      trial.note("%s: from the log of a run in %s", name, new ByteSize(loggedBytes));
      Object[] arguments =
          Stream.concat(
                  Stream.of(log), LongStream.of(budgets).mapToObj(size -> "--predict=" + size))
              .toArray();
      JsonObject report = Commands.run("report", arguments);
      List<JsonElement> predictions = report.getAsJsonArray("predictions").asList();
      if (predictions.size() != budgets.length) {
        throw new IllegalStateException("The report lacks predictions: " + report.get("warnings"));
      }
      for (JsonElement each : predictions) {
        JsonObject prediction = each.getAsJsonObject();
        long budget = prediction.get("budget_bytes").getAsLong();
        trial.add(
            error(
                "%s, in %s: error".formatted(name, new ByteSize(budget)),
                prediction,
                budget == loggedBytes ? logged : program.run(runtime(budget))));
      }
    }
  }

  /** That of the direction which is further off. */
  private static Figure error(String name, JsonObject prediction, StoreStatistics real) {
    boolean fits = prediction.get("fits").getAsBoolean();
    double in = fits ? prediction.get("bytes_to_device").getAsDouble() : Double.NaN;
    double out = fits ? prediction.get("bytes_from_device").getAsDouble() : Double.NaN;
    double realIn = (double) real.bytesToDevice();
    double realOut = (double) real.bytesFromDevice();
    return Figure.ratio(name, Math.max(error(in, realIn), error(out, realOut)))
        .atMost(0.10)
        .beside("predicted in", in, Unit.BYTES)
        .beside("real in", realIn, Unit.BYTES)
        .beside("predicted out", out, Unit.BYTES)
        .beside("real out", realOut, Unit.BYTES);
  }

  private static double error(double predicted, double real) {
    return Math.abs(predicted - real) / Math.max(1, real);
  }

  private static Headroom.Builder runtime(long budgetBytes) {
    return Headroom.builder().backend("host").deviceBudget(new ByteSize(budgetBytes));
  }

  private static StoreStatistics train(Trial trial, Headroom.Builder runtime) {
    try (StandardRun run = new StandardRun(trial, runtime)) {
      Interleaved.run(0, trial.count(STEPS), List.of(run));
      return run.headroom.store().statistics();
    }
  }

  /** Reads each weight and updates its state. The last third repeat the first weights. */
  private static StoreStatistics withDuplicates(Headroom.Builder runtime) {
    try (Headroom headroom = runtime.open();
        DeviceStream stream = headroom.device().newStream()) {
      Scope scope = headroom.newScope("model");
      Tensor[] weights = new Tensor[WEIGHTS];
      Tensor[] states = new Tensor[WEIGHTS];
      for (int i = 0; i < WEIGHTS; i++) {
        int[] contents =
            new Random(i % (WEIGHTS * 2 / 3)).ints(WEIGHT_BYTES / Integer.BYTES).toArray();
        weights[i] = scope.tensor("weight " + i, ElementType.UINT8, Shape.of(WEIGHT_BYTES));
        states[i] = scope.tensor("state " + i, ElementType.UINT8, Shape.of(WEIGHT_BYTES));
        headroom.store().copyIn(Source.of(contents), weights[i]).join();
      }
      for (int use = 0; use < 8 * WEIGHTS; use++) {
        int i = use % WEIGHTS;
        headroom.store().lease(stream).read(weights[i]).update(states[i]).acquire().close();
      }
      return headroom.store().statistics();
    }
  }
}
