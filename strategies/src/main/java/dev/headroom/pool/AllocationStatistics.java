package dev.headroom.pool;

/**
 * The counters of a pool, or of one scope's buffers, at one moment. Blocks of no bytes are not
 * counted. Immutable; {@code toString()} gives them as text.
 *
 * <p>Only Headroom implements it, so it may gain methods.
 */
public interface AllocationStatistics {
  /** The sizes of the blocks in use, rounded as the pool rounds them. */
  long liveBytes();

  /** The highest {@link #liveBytes()} so far. */
  long peakLiveBytes();

  /** How much more could be live before a limit is reached, with no eviction and no gaps. */
  long availableBytes();

  /** The blocks handed out so far. */
  long allocations();

  /** The blocks given back so far. A shared buffer counts when its last handle closes. */
  long frees();

  /** The blocks in use. */
  default long activeBlocks() {
    return allocations() - frees();
  }

  /** The allocations that memory already held could serve. */
  default long hits() {
    return allocations() - misses();
  }

  /** The allocations for which the backend allocated or mapped memory. */
  long misses();

  /** The hits as a share of all allocations, or 0 before the first. */
  default double hitRatio() {
    return allocations() == 0 ? 0 : (double) hits() / allocations();
  }

  /** How many different sizes the blocks in use have, when each is rounded up to a power of two. */
  int sizeClassesInUse();
}
