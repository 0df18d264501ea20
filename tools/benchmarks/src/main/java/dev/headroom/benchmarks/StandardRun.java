package dev.headroom.benchmarks;

import dev.headroom.Headroom;
import dev.headroom.api.ByteSize;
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
  static final Config CONFIG = Config.ofBytes(128, 12, 384, 6);
  static final int THREADS = Runtime.getRuntime().availableProcessors();
  private static final int BATCH = 4;
  private static final double LEARNING_RATE = 1e-3;

  final Headroom headroom;
  final List<Trainer.Step> steps = new ArrayList<>();
  private final Model model;
  private final Trainer trainer;

  StandardRun(Headroom.Builder runtime, Path text) {
    this(runtime, text, BATCH, TrainingOptions.defaults());
  }

  StandardRun(Headroom.Builder runtime, Path text, int batch, TrainingOptions options) {
    headroom = runtime.open();
    model = Model.fresh(headroom, CONFIG, 0, THREADS);
    trainer =
        model.trainer(
            model.tokenizer().read(List.of(text)),
            batch,
            CONFIG.positions(),
            LEARNING_RATE,
            options);
  }

  /** Takes a step, and returns its seconds. */
  @Override
  public double getAsDouble() {
    steps.add(trainer.step());
    return steps.getLast().seconds();
  }

  ByteSize peak() {
    return new ByteSize(headroom.pool().statistics().peakReservedBytes());
  }

  /** The most that any step after the first few moved, in one direction. */
  ByteSize mostMoved(int skippedSteps, ToLongFunction<Trainer.Step> direction) {
    return new ByteSize(steps.stream().skip(skippedSteps).mapToLong(direction).max().orElseThrow());
  }

  @Override
  public void close() {
    try (headroom;
        model) {
      trainer.close();
    }
  }
}
