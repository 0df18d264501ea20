package dev.headroom.pool.internal;

import java.util.Collection;

/**
 * One lane's part of a pool's or a scope's counters, guarded by that lane's lock.
 *
 * <p>The peak of a sum is kept exact with no shared counter. The parts' allowances never add up to
 * more than the peak, so only a part that passes its allowance can set a new one, and it then takes
 * every lock and calls {@link #settle}.
 */
final class Tally {
  long liveBytes;
  long allocations;
  long frees;
  long misses;

  /** Live blocks, by the power of two at or above their size. */
  final int[] blocksByClass = new int[Long.SIZE + 1];

  private long allowance;
  private long allocationsAtSettling;

  boolean allows(long bytes) {
    return bytes <= allowance - liveBytes;
  }

  void allocated(long bytes) {
    liveBytes += bytes;
    allocations++;
    blocksByClass[Long.numberOfLeadingZeros(bytes - 1)]++;
  }

  void freed(long bytes) {
    liveBytes -= bytes;
    frees++;
    blocksByClass[Long.numberOfLeadingZeros(bytes - 1)]--;
  }

  long activeBlocks() {
    return allocations - frees;
  }

  void add(Tally other) {
    liveBytes += other.liveBytes;
    allocations += other.allocations;
    frees += other.frees;
    misses += other.misses;
    for (int i = 0; i < blocksByClass.length; i++) {
      blocksByClass[i] += other.blocksByClass[i];
    }
  }

  /** Returns the new peak, and shares the room below it among the parts that are allocating. */
  static long settle(Collection<Tally> parts, long oldPeak) {
    long live = 0;
    int busy = 0;
    for (Tally part : parts) {
      live += part.liveBytes;
      busy += part.isBusy() ? 1 : 0;
    }
    long peak = Math.max(oldPeak, live);
    for (Tally part : parts) {
      part.allowance = part.liveBytes + (part.isBusy() ? (peak - live) / busy : 0);
      part.allocationsAtSettling = part.allocations;
    }
    return peak;
  }

  private boolean isBusy() {
    return allocations != allocationsAtSettling;
  }
}
