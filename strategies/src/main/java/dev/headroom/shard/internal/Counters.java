package dev.headroom.shard.internal;

import dev.headroom.shard.ShardStatistics;
import java.time.Duration;
import java.util.concurrent.atomic.AtomicLong;

/** The running figures behind {@link ShardStatistics}. Any thread may use them. */
final class Counters {
  final AtomicLong bytesGathered = new AtomicLong();
  final AtomicLong bytesReduced = new AtomicLong();
  final AtomicLong gathers = new AtomicLong();
  final AtomicLong reductions = new AtomicLong();
  final AtomicLong prefetchesUsed = new AtomicLong();
  final AtomicLong prefetchesWasted = new AtomicLong();
  final AtomicLong waitNanos = new AtomicLong();
  private final AtomicLong copyBytes = new AtomicLong();
  private final AtomicLong peakCopyBytes = new AtomicLong();

  private record Snapshot(
      long wholeBytes,
      long shardBytes,
      long copyBytes,
      long peakCopyBytes,
      long bytesGathered,
      long bytesReduced,
      long gathers,
      long reductions,
      long prefetchesUsed,
      long prefetchesWasted,
      Duration waitTime)
      implements ShardStatistics {}

  void addCopyBytes(long change) {
    peakCopyBytes.accumulateAndGet(copyBytes.addAndGet(change), Math::max);
  }

  ShardStatistics snapshot(long wholeBytes, long shardBytes) {
    return new Snapshot(
        wholeBytes,
        shardBytes,
        copyBytes.get(),
        peakCopyBytes.get(),
        bytesGathered.get(),
        bytesReduced.get(),
        gathers.get(),
        reductions.get(),
        prefetchesUsed.get(),
        prefetchesWasted.get(),
        Duration.ofNanos(waitNanos.get()));
  }
}
