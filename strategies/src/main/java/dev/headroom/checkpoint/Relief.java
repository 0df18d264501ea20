package dev.headroom.checkpoint;

import java.util.List;

/**
 * What {@link ActivationStore#relieve} did. Immutable.
 *
 * <p>Only Headroom implements it, so it may gain methods.
 */
public interface Relief {
  /** The sizes of the activations that were on the device, and no longer are. */
  long freedBytes();

  /** The activations that went to the disk, in the order of their saving. */
  List<ActivationKey> movedToDisk();

  /**
   * The calls of the recomputation that this adds, if each activation is loaded once more and what
   * is recomputed on the way stays until then: one for each that was dropped.
   */
  long recomputations();
}
