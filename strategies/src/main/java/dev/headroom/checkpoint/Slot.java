package dev.headroom.checkpoint;

import dev.headroom.api.ElementType;
import dev.headroom.api.Shape;
import dev.headroom.api.Tensor;
import java.util.Objects;
import org.jspecify.annotations.Nullable;

/** A saved key, and the tensor that holds its activation now, if any. Under its store's lock. */
final class Slot {
  final ActivationKey key;
  final ElementType type;
  final Shape shape;
  @Nullable Tensor tensor;

  /** Whether its tensor stays when no one holds it. */
  boolean isCheckpoint;

  /** Whether the key is gone, and the tensor only waits for its holders. */
  boolean isReleased;

  int holders;

  /** The layer before it, which it can be computed from until that is released. */
  @Nullable Slot previous;

  Slot(ActivationKey key, Tensor tensor) {
    this.key = key;
    type = tensor.elementType();
    shape = tensor.shape();
  }

  boolean canBeRecomputed() {
    return previous != null && !previous.isReleased;
  }

  Tensor requireTensor() {
    return Objects.requireNonNull(tensor);
  }
}
