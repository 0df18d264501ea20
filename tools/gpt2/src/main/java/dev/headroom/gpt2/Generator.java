package dev.headroom.gpt2;

import dev.headroom.Scope;
import dev.headroom.api.ElementType;
import dev.headroom.api.Shape;
import dev.headroom.api.Tensor;
import dev.headroom.store.Sink;
import dev.headroom.store.Source;
import dev.headroom.store.Store;
import dev.headroom.workload.Copies;
import dev.headroom.workload.Plan;
import dev.headroom.workload.Prompts;
import dev.headroom.workload.Sizes;
import dev.headroom.workload.Stopwatch;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.BitSet;
import java.util.List;
import java.util.NoSuchElementException;
import java.util.Set;
import java.util.TreeSet;

/**
 * Continues a prompt with a {@link Model}'s likeliest tokens. One thread at a time uses it, and its
 * creator closes it.
 */
public final class Generator implements AutoCloseable {
  /**
   * One token, and what making it measured. The first also reads the prompt.
   *
   * @param token the likeliest, or the lowest of several equally likely
   * @param seconds from the call until the token was known
   * @param stallSeconds the part of that in which the compute stream ran no kernel
   * @param bytesToDevice uploaded by the runtime meanwhile, the input tokens included
   */
  public record Step(int token, double seconds, double stallSeconds, long bytesToDevice) {}

  private final Model model;
  private final Store store;
  private final int totalTokens;
  private final Set<Integer> endTokens;
  private final float penalty;
  private final BitSet inText;
  private final Scope scope;
  private final Tensor inputs;
  private final List<Tensor> caches = new ArrayList<>();

  /** The tokens that follow the cached ones: the prompt at first, and then the latest token. */
  private int[] pending;

  private int cached;
  private boolean ended;

  Generator(Model model, int[] prompt, int tokens, Set<Integer> endTokens) {
    Config config = model.config();
    Prompts.requireRoom(config.positions(), prompt.length, tokens);
    model
        .ranks()
        .agree(
            "the prompt",
            "%d tokens of checksum %08x, and %d to come"
                .formatted(prompt.length, Arrays.hashCode(prompt), tokens));
    model.ranks().agree("the end tokens", new TreeSet<>(endTokens));
    penalty = model.repetitionPenalty();
    inText = Prompts.distinct(prompt);
    this.model = model;
    this.endTokens = Set.copyOf(endTokens);
    store = model.headroom().store();
    totalTokens = prompt.length + tokens;
    pending = prompt.clone();
    Sizes.requireIndexable("A cache", "use fewer tokens", totalTokens - 1, 2L * config.width());
    Shape row = Shape.of(2L * config.width());
    scope = model.headroom().newScope("gpt2 generator");
    inputs = scope.tensor("inputs", ElementType.INT32, Shape.of(prompt.length));
    for (int layer = 0; layer < config.layers(); layer++) {
      caches.add(
          scope.growable("h." + layer + ".cache", ElementType.FLOAT32, row, totalTokens - 1));
    }
    // The largest leases are the prompt's or the last token's, which attends to the most keys.
    try (Plan first = model.newPlan();
        Plan last = model.newPlan()) {
      describePass(first, new Batch(1, prompt.length, 0, caches, List.of()));
      describePass(last, new Batch(1, 1, totalTokens - 2, caches, List.of()));
      long needed = Math.max(first.sufficientBudgetBytes(), last.sufficientBudgetBytes());
      model.ranks().requireBudget("generating these tokens", needed);
    } catch (RuntimeException | Error e) {
      scope.close();
      throw e;
    }
    model.ranks().prefetchShards(model.parameters());
  }

  /** Whether the text goes on, and fewer tokens have been made than were asked for. */
  public boolean hasNext() {
    return !ended && cached + pending.length < totalTokens;
  }

  /** Whether the latest token was an end token. */
  public boolean hasEnded() {
    return ended;
  }

  /**
   * Makes the next token. On a single rank it may be called again after a failure.
   *
   * @throws NoSuchElementException unless {@link #hasNext}
   */
  public Step next() {
    if (!hasNext()) {
      throw new NoSuchElementException(
          "The text has ended, or has all the tokens that were asked for");
    }
    Stopwatch watch = new Stopwatch(store, model.kernels());
    // A call that failed may have left rows in some layers.
    caches.forEach(cache -> store.truncate(cache, cached));
    Copies.await(store.copyIn(Source.of(pending), inputs, 0));
    float[] logits = new float[model.config().vocabulary()];
    try (Plan plan = model.newPlan()) {
      List<Integer> tokens = Arrays.stream(pending).boxed().toList();
      Tensor output = describePass(plan, new Batch(1, pending.length, cached, caches, tokens));
      plan.run();
      Copies.await(store.copyOut(output, Sink.of(logits)));
    }
    model.ranks().endPass();
    Prompts.penalise(logits, inText, penalty);
    // Unlike devices may round differently, and all ranks must go on with the same token.
    int token = (int) model.ranks().gather("the next token", Prompts.likeliest(logits))[0];
    inText.set(token);
    cached += pending.length;
    pending = new int[] {token};
    ended = endTokens.contains(token);
    Stopwatch.Reading cost = watch.read();
    return new Step(token, cost.seconds(), cost.stallSeconds(), cost.bytesToDevice());
  }

  /** Frees the cache of keys and values. */
  @Override
  public void close() {
    scope.close();
  }

  /** Returns the logits of the token that comes next. */
  private Tensor describePass(Plan plan, Batch batch) {
    Tensor activation = inputs;
    for (Stage stage : model.stages()) {
      plan.beginStage(stage.name());
      activation = stage.forward(plan, batch, Dropout.NONE, activation).output();
    }
    Tensor logits = model.head().predict(plan, batch.rows(), activation);
    plan.keep(logits);
    return logits;
  }
}
