package dev.headroom.checkpoint;

import java.util.Objects;

/** Names an activation in an {@link ActivationStore}. Immutable; there may be further kinds. */
public sealed interface ActivationKey permits ActivationKey.Layer, PlainKey {
  /** A key that stands alone. Nothing comes before it, so its activation is always kept. */
  static ActivationKey of(String id) {
    return new PlainKey(Objects.requireNonNull(id, "id"));
  }

  /** A key on rank 0. */
  static Layer of(int layer, long microBatch) {
    return new Layer(layer, microBatch, 0);
  }

  /** A key on a rank, which a {@link RankGrid} turns into coordinates. */
  static Layer of(int layer, long microBatch, int rank) {
    return new Layer(layer, microBatch, rank);
  }

  /**
   * A layer's activation. It can be recomputed from those of earlier layers with the same
   * micro-batch and rank. No figure is negative.
   */
  record Layer(int layer, long microBatch, int rank) implements ActivationKey {
    /** Refuses a negative figure. */
    public Layer {
      if (layer < 0 || microBatch < 0 || rank < 0) {
        throw new IllegalArgumentException(
            "Layers, micro-batches and ranks count from 0, but these are %d, %d and %d"
                .formatted(layer, microBatch, rank));
      }
    }

    @Override
    public String toString() {
      return "layer %d of micro-batch %d on rank %d".formatted(layer, microBatch, rank);
    }
  }
}
