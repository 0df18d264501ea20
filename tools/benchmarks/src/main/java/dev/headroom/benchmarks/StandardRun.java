package dev.headroom.benchmarks;

import dev.headroom.Headroom;
import dev.headroom.api.Backend;
import dev.headroom.api.ByteSize;
import dev.headroom.benchmarks.measure.Interleaved;
import dev.headroom.benchmarks.measure.Options;
import dev.headroom.benchmarks.measure.Trial;
import dev.headroom.gpt2.Config;
import dev.headroom.gpt2.Model;
import dev.headroom.gpt2.Trainer;
import dev.headroom.gpt2.TrainingOptions;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.function.DoubleSupplier;
import java.util.function.ToLongFunction;

/** The standard training run, a step at a time. */
final class StandardRun implements DoubleSupplier, AutoCloseable {
  static final Path TEXT = Options.ownData("text/shakespeare.txt");
  static final int THREADS = Runtime.getRuntime().availableProcessors();
  private static final int BATCH = 4;
  private static final double LEARNING_RATE = 1e-3;

  final Headroom headroom;
  final List<Trainer.Step> steps = new ArrayList<>();
  private final Model model;
  private final Trainer trainer;

  StandardRun(Trial trial, Headroom.Builder runtime) {
    this(trial, runtime, BATCH, TrainingOptions.defaults());
  }

  StandardRun(Trial trial, Headroom.Builder runtime, int batch, TrainingOptions options) {
    headroom = runtime.open();
    model = Model.fresh(headroom, config(trial), 0, THREADS);
    trainer =
        model.trainer(
            model.tokenizer().read(List.of(TEXT)),
            batch,
            model.config().positions(),
            LEARNING_RATE,
            options);
  }

  static Config config(Trial trial) {
    return trial.pick(Config.ofBytes(128, 12, 384, 6), Config.ofBytes(32, 12, 96, 2));
  }

  /** The peak with no budget. The optimizer's state is all there from the second step on. */
  static long unbudgetedPeak(Trial trial, Backend backend, int batch) {
    try (StandardRun run =
        new StandardRun(trial, trial.runtime(backend), batch, TrainingOptions.defaults())) {
      Interleaved.run(1, 1, List.of(run));
      return run.peakBytes();
    }
  }

  static ByteSize eighthOfPeak(Trial trial, Backend backend) {
    return new ByteSize(unbudgetedPeak(trial, backend, BATCH) / 8);
  }

  /** Takes a step, and returns its seconds. */
  @Override
  public double getAsDouble() {
    steps.add(trainer.step());
    return steps.getLast().seconds();
  }

  long peakBytes() {
    return headroom.pool().statistics().peakReservedBytes();
  }

  /** The most that any step after the first few moved, in one direction. */
  long mostMoved(int skippedSteps, ToLongFunction<Trainer.Step> direction) {
    return steps.stream().skip(skippedSteps).mapToLong(direction).max().orElseThrow();
  }

  @Override
  public void close() {
    try (headroom;
        model) {
      trainer.close();
    }
  }
}
