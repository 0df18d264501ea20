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

  @SuppressWarnings({
    "UnusedVariable",
    "MultiVariableDeclaration"
  }) // Keeps other threads' data off these cache lines.
  private long before0, before1, before2, before3, before4, before5, before6, before7;

  long liveBytes;
  long allocations;
  long frees;
  long misses;

  private long allowance;
  private long allocationsAtSettling;

  @SuppressWarnings({
    "UnusedVariable",
    "MultiVariableDeclaration"
  }) // Keeps other threads' data off these cache lines.
  private long after0, after1, after2, after3, after4, after5, after6, after7;

  boolean allows(long bytes) {
    return bytes <= allowance - liveBytes;
  }

  void allocated(long bytes) {
    liveBytes += bytes;
    allocations++;
  }

  void freed(long bytes) {
    liveBytes -= bytes;
    frees++;
  }

  /** Counts a free and an allocation of the same size. */
  void recycled() {
    frees++;
    allocations++;
  }

  long activeBlocks() {
    return allocations - frees;
  }

  void add(Tally other) {
    liveBytes += other.liveBytes;
    allocations += other.allocations;
    frees += other.frees;
    misses += other.misses;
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
