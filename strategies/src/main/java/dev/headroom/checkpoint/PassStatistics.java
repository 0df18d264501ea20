package dev.headroom.checkpoint;

import java.util.Optional;

/**
 * What one pass of a {@link ChainExecutor} did. Immutable.
 *
 * <p>Only Headroom implements it, so it may gain methods.
 */
public interface PassStatistics {
  /** How often a stage ran forward that had run before. */
  long recomputedStages();

  /**
   * The highest sum of the tensors that stages had created, and that were open and not offloaded.
   */
  long peakBytes();

  /** The bytes that the executor moved off the device. The store may have evicted more. */
  long offloadedBytes();

  /** The schedule that it followed; empty for a first pass, whose sizes were not yet known. */
  Optional<Schedule> schedule();
}
