package dev.headroom.pool;

/** A pool's counters at one moment. Immutable. */
public interface PoolStatistics {
  /** The most that may be held from the backend. */
  long budgetBytes();

  /** What buffers and resident tensors occupy, rounded to the pool's alignment. */
  long liveBytes();

  /** What is held from the backend, rounded as it rounds. */
  long reservedBytes();

  /** The highest {@link #reservedBytes()} so far. */
  long peakReservedBytes();
}
