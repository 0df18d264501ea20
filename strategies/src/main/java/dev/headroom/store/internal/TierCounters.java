package dev.headroom.store.internal;

import dev.headroom.store.TierStatistics;
import dev.headroom.telemetry.internal.Recorder;
import dev.headroom.telemetry.log.LogEvent;
import java.time.Duration;

/** The running figures behind {@link TierStatistics}, guarded by the store's lock. */
final class TierCounters {
  long plainBytes;
  long storedBytes;
  long count;
  long hits;
  long misses;
  long evictions;
  private long stallNanos;
  private final Recorder recorder;
  private final LogEvent.Cause cause;

  TierCounters(Recorder recorder, LogEvent.Cause cause) {
    this.recorder = recorder;
    this.cause = cause;
  }

  /** Counts that the current thread was blocked from a {@link System#nanoTime()} until now. */
  void stalledSince(long start) {
    long nanos = System.nanoTime() - start;
    stallNanos += nanos;
    recorder.waited(cause, nanos);
  }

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
