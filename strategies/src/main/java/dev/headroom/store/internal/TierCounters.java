package dev.headroom.store.internal;

import dev.headroom.store.TierStatistics;
import java.time.Duration;

/** The running figures behind {@link TierStatistics}, guarded by the store's lock. */
final class TierCounters {
  long plainBytes;
  long storedBytes;
  long count;
  long hits;
  long misses;
  long evictions;
  long stallNanos;

  TierStatistics snapshot(long budgetBytes, long reservedBytes, long peakReservedBytes) {
    return new Snapshot(
        budgetBytes,
        reservedBytes,
        peakReservedBytes,
        plainBytes,
        storedBytes,
        count,
        hits,
        misses,
        evictions,
        Duration.ofNanos(stallNanos));
  }

  private record Snapshot(
      long budgetBytes,
      long reservedBytes,
      long peakReservedBytes,
      long plainBytes,
      long storedBytes,
      long count,
      long hits,
      long misses,
      long evictions,
      Duration stallTime)
      implements TierStatistics {}
}
