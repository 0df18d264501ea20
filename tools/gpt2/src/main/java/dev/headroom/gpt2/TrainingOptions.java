package dev.headroom.gpt2;

import dev.headroom.checkpoint.CheckpointPolicy;
import java.util.Optional;
import org.jspecify.annotations.Nullable;

/** The settings of a {@link Trainer} that have defaults. Immutable. */
public final class TrainingOptions {
  private static final TrainingOptions DEFAULTS =
      new TrainingOptions(0, 0, null, OptimizerPlace.DEVICE);

  private final double dropout;
  private final long seed;
  private final @Nullable CheckpointPolicy checkpoint;
  private final OptimizerPlace optimizerPlace;

  private TrainingOptions(
      double dropout,
      long seed,
      @Nullable CheckpointPolicy checkpoint,
      OptimizerPlace optimizerPlace) {
    this.optimizerPlace = optimizerPlace;
    this.dropout = dropout;
    this.seed = seed;
    this.checkpoint = checkpoint;
  }

  /** No dropout, no checkpointing, and the optimizer on the device. */
  public static TrainingOptions defaults() {
    return DEFAULTS;
  }

  /**
   * Drops a share of the embeddings, of the attention weights, and of what each stage adds.
   *
   * @param seed which, with the step's number, decides the masks
   * @throws IllegalArgumentException unless the share is from 0 and below 1
   */
  public TrainingOptions withDropout(double share, long seed) {
    if (!(share >= 0 && (float) share < 1)) {
      throw new IllegalArgumentException(
          "Dropout must be from 0 and below 1, such as 0.1, not " + share);
    }
    return new TrainingOptions(share, seed, checkpoint, optimizerPlace);
  }

  /** Has a policy choose which activations to keep, offload and recompute. */
  public TrainingOptions withCheckpointing(CheckpointPolicy policy) {
    return new TrainingOptions(dropout, seed, policy, optimizerPlace);
  }

  /** Chooses where the parameters, or this rank's shards of them, are updated. */
  public TrainingOptions withOptimizerOn(OptimizerPlace place) {
    return new TrainingOptions(dropout, seed, checkpoint, place);
  }

  OptimizerPlace optimizerPlace() {
    return optimizerPlace;
  }

  double dropout() {
    return dropout;
  }

  long seed() {
    return seed;
  }

  Optional<CheckpointPolicy> checkpoint() {
    return Optional.ofNullable(checkpoint);
  }
}
