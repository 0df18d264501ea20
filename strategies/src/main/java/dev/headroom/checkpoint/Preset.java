package dev.headroom.checkpoint;

/**
 * How much an {@link ActivationStore} trades time for memory. Each keeps fewer activations than the
 * one before, and {@link ActivationStore#relieve} does what that one does and more. It may gain
 * constants.
 */
public enum Preset {
  /** Keeps every activation. Relief drops recomputed ones. */
  BASIC,
  /** Keeps every second. Relief also moves checkpoints to the host. */
  STANDARD,
  /** Keeps every fourth. Relief moves them on to the disk. */
  AGGRESSIVE,
  /** Keeps every eighth, on disk. Relief also drops those that can be recomputed. */
  EXTREME;

  /** The policy of the same name. */
  public OnlinePolicy policy() {
    return OnlinePolicy.named(name());
  }
}
