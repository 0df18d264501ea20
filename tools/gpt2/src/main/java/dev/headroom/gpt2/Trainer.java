package dev.headroom.gpt2;

import dev.headroom.Scope;
import dev.headroom.api.ElementType;
import dev.headroom.api.Shape;
import dev.headroom.api.Tensor;
import dev.headroom.gpt2.kernel.AdamW;
import dev.headroom.safetensors.Save;
import dev.headroom.safetensors.SaveFolder;
import dev.headroom.store.Sink;
import dev.headroom.store.Source;
import dev.headroom.store.Store;
import dev.headroom.store.StoreStatistics;
import java.nio.file.Path;
import java.time.Duration;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import org.jspecify.annotations.Nullable;

/**
 * Trains a {@link Model} with AdamW, a step at a time. One thread at a time uses it, and its
 * creator closes it.
 */
public final class Trainer implements AutoCloseable {
  /**
   * What one step measured.
   *
   * @param loss the batch's mean cross entropy, before the update
   * @param seconds from the call until the last kernel had finished
   * @param stallSeconds the part of that in which the compute stream ran no kernel
   * @param bytesToDevice uploaded by the runtime during the step, the batch's tokens included
   * @param bytesFromDevice downloaded by the runtime during the step, the losses included
   * @param recomputedStages how often a stage ran forward again
   */
  public record Step(
      double loss,
      double seconds,
      double stallSeconds,
      long bytesToDevice,
      long bytesFromDevice,
      long recomputedStages) {}

  private final Model model;
  private final Store store;
  private final int[] text;
  private final Batch batch;
  private final double learningRate;
  private final TrainingOptions options;
  private final Scope scope;
  private final Tensor inputs;
  private final Tensor targets;
  private final Tensor losses;
  private final List<Tensor> moments;
  private final Passes passes;
  private final Map<Path, SaveFolder> reserved = new HashMap<>();
  private long stepsBegun;
  private long stepsDone;

  Trainer(
      Model model,
      @Nullable Save save,
      int[] text,
      int sequences,
      int context,
      double learningRate,
      TrainingOptions options) {
    check(model.config(), text.length, sequences, context, learningRate);
    Shape shape = Config.requireIndexable("A batch", "use a smaller one", sequences, context);
    this.model = model;
    this.text = text;
    this.learningRate = learningRate;
    this.options = options;
    store = model.headroom().store();
    batch = new Batch(sequences, context, 0, List.of(), List.of());
    stepsDone = save == null ? 0 : save.step();
    stepsBegun = stepsDone;
    scope = model.headroom().newScope("gpt2 trainer");
    inputs = scope.tensor("inputs", ElementType.INT32, shape);
    targets = scope.tensor("targets", ElementType.INT32, shape);
    losses = scope.tensor("losses", ElementType.FLOAT32, shape);
    try {
      moments = Optimizer.createState(scope, model.parameters(), save);
      List<Stage> stages = new ArrayList<>(model.stages());
      stages.add(model.head().against(targets, losses));
      passes = new Passes(model, stages, batch, inputs, options);
      scope.attach(passes);
      Plan.requireBudget(
          model.headroom(), "this training run", passes.sufficientBudgetBytes(optimizer()));
    } catch (RuntimeException | Error e) {
      scope.close();
      throw e;
    }
  }

  /**
   * Trains on the next batch, and waits until that is done.
   *
   * @throws IllegalStateException if an earlier step failed, which leaves some layers updated
   */
  public Step step() {
    requireWholeStep();
    stepsBegun++;
    Duration busyBefore = model.kernels().busyTime();
    StoreStatistics before = store.statistics();
    long start = System.nanoTime();

    Copies.await(store.copyIn(Source.of(tokens(0)), inputs));
    Copies.await(store.copyIn(Source.of(tokens(1)), targets));
    long recomputed = passes.run(stepsDone, optimizer());
    float[] rowLosses = new float[batch.rows()];
    Copies.await(store.copyOut(losses, Sink.of(rowLosses)));
    Duration busy = model.kernels().busyTime().minus(busyBefore);

    long nanos = System.nanoTime() - start;
    StoreStatistics after = store.statistics();
    stepsDone++;
    return new Step(
        mean(rowLosses),
        nanos / 1e9,
        Math.max(0, nanos - busy.toNanos()) / 1e9,
        after.bytesToDevice() - before.bytesToDevice(),
        after.bytesFromDevice() - before.bytesFromDevice(),
        recomputed);
  }

  /** How many steps have been done, counting those before a resume. */
  public long stepsDone() {
    return stepsDone;
  }

  /**
   * Checks now that {@link #save} can use a folder, and keeps other saves out of it until this
   * trainer closes.
   *
   * @throws dev.headroom.api.DataException if it cannot be written, lacks the room, is reserved, or
   *     holds a plain model or a save of another model
   */
  public void reserve(Path folder) {
    if (!reserved.containsKey(key(folder))) {
      SaveFolder target = model.reserve(folder);
      scope.attach(target);
      reserved.put(key(folder), target);
    }
  }

  /**
   * Writes a folder that {@code transformers} loads, and {@link Model#resume} carries on from. The
   * folder's previous save stays whole until this one is.
   *
   * @throws dev.headroom.api.DataException as {@link #reserve} does, or if writing fails
   * @throws IllegalStateException if a step has failed
   */
  public void save(Path folder) {
    requireWholeStep();
    SaveFolder target = reserved.get(key(folder));
    if (target != null) {
      save(target);
      return;
    }
    try (SaveFolder once = model.reserve(folder)) {
      save(once);
    }
  }

  /** Frees the optimizer's state. The model keeps what it has learnt. */
  @Override
  public void close() {
    scope.close();
  }

  private void save(SaveFolder target) {
    Progress progress =
        new Progress(
            stepsDone,
            batch.sequences(),
            batch.length(),
            learningRate,
            options.dropout(),
            options.seed());
    target.save(
        store, stepsDone, bySavedName(model.parameters()), bySavedName(moments), progress.notes());
  }

  private static Map<String, Tensor> bySavedName(List<Tensor> tensors) {
    Map<String, Tensor> named = new LinkedHashMap<>();
    tensors.forEach(tensor -> named.put(StoredParameters.PREFIX + tensor.name(), tensor));
    return named;
  }

  private static Path key(Path folder) {
    return folder.toAbsolutePath().normalize();
  }

  private void requireWholeStep() {
    if (stepsBegun != stepsDone) {
      throw new IllegalStateException("An earlier step failed half-way; open the model again");
    }
  }

  private Optimizer optimizer() {
    return new Optimizer(scope, AdamW.at(stepsDone + 1, learningRate));
  }

  /** This step's sequences, each moved so many tokens on. */
  private int[] tokens(int shift) {
    int context = batch.length();
    int starts = Math.max(1, text.length - context - 1);
    int[] tokens = new int[batch.rows()];
    for (int row = 0; row < batch.sequences(); row++) {
      int start = (int) ((stepsDone * batch.sequences() + row) * context % starts);
      System.arraycopy(text, start + shift, tokens, row * context, context);
    }
    return tokens;
  }

  private static double mean(float[] values) {
    double sum = 0;
    for (float value : values) {
      sum += value;
    }
    return sum / values.length;
  }

  private static void check(Config config, int tokens, int batch, int context, double rate) {
    Config.requirePositive("batch", batch);
    Config.requirePositive("context", context);
    if (context > config.positions()) {
      throw new IllegalArgumentException(
          "A context of %d passes the model's %d positions; use at most that many"
              .formatted(context, config.positions()));
    }
    if (tokens <= context) {
      throw new IllegalArgumentException(
          "The text has %d tokens, and a context of %d needs %d; give more text or a shorter context"
              .formatted(tokens, context, context + 1L));
    }
    if (!(rate >= 0 && Double.isFinite(rate))) {
      throw new IllegalArgumentException(
          "The learning rate must be a number from 0 up, such as 0.001, not " + rate);
    }
  }
}
