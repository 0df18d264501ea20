package dev.headroom.checkpoint;

import dev.headroom.api.Tier;
import java.util.stream.Stream;

/**
 * An {@link ActivationStore}'s counters at one moment. Immutable.
 *
 * <p>Only Headroom implements it, so it may gain methods.
 */
public interface ActivationStatistics {
  /** The sizes of the tensors that it holds, on any tier. */
  long bytes();

  /** The highest {@link #bytes()} so far. */
  long peakBytes();

  /** The loads that found their activation on a tier. */
  long hits(Tier tier);

  /** The loads that found their activation on any tier. */
  default long hits() {
    return Stream.of(Tier.values()).mapToLong(this::hits).sum();
  }

  /** The loads that did not, and recomputed it. */
  long misses();

  /** The calls of the recomputation, of which one miss may take several. */
  long recomputations();
}
