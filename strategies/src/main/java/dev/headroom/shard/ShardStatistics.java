package dev.headroom.shard;

import java.time.Duration;

/**
 * One rank's counters of a {@link ShardedStore}, at one moment. Immutable.
 *
 * <p>Only Headroom implements it, so it may gain methods.
 */
public interface ShardStatistics {
  /** The whole sizes of the open sharded tensors. */
  long wholeBytes();

  /** The sizes of this rank's shards of them, on whatever tier. */
  long shardBytes();

  /** The gathered copies that exist now: leased, prefetched, or still read by a kernel. */
  long copyBytes();

  /** The highest {@link #copyBytes()} so far. */
  long peakCopyBytes();

  /** The bytes of other ranks' shards that gathers have brought here so far. */
  long bytesGathered();

  /** The float32 bytes of gradients that this rank has sent towards other ranks' shards so far. */
  long bytesReduced();

  /** The all-gathers of tensors so far. */
  long gathers();

  /** The reduce-scatters so far. A bucket is one. */
  long reductions();

  /** The copies that were gathered ahead of time, and then leased. */
  long prefetchesUsed();

  /** The copies that were gathered ahead of time, and dropped unused. */
  long prefetchesWasted();

  /**
   * How long the caller has waited for gathers, sums and exchanges, and the kernels before them.
   */
  Duration waitTime();
}
