package dev.headroom.pool.internal;

import dev.headroom.order.Fence;
import dev.headroom.order.Timeline;
import dev.headroom.pool.Placement;
import java.util.ArrayList;
import java.util.Collection;
import java.util.Collections;
import java.util.Comparator;
import java.util.LinkedHashMap;
import java.util.LinkedHashSet;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.concurrent.locks.ReentrantLock;
import java.util.function.LongSupplier;
import java.util.function.Predicate;
import java.util.function.Supplier;
import org.jspecify.annotations.Nullable;

/**
 * Every lane, and how free memory moves between them.
 *
 * <p>A stream's lane holds only memory that the stream may use at once. The commons holds loans,
 * and free memory that anyone may have after its {@link PendingUses}. Moving memory needs every
 * lock, which {@link #lockAll} takes: the pool's, then each lane's.
 *
 * <p>Among many streams, a lane that is not in use becomes dormant. The pool's lock then stands for
 * its own, so taking every lock costs time only for the streams that have been busy.
 */
final class Lanes {
  /** So many lanes cost less to visit each time than to wake. */
  static final int FEW = 16;

  final Lane commons;
  final PendingUses pending = new PendingUses();

  /** Unified buffers, which lie in no lane. */
  final Tally unified;

  final Activity activity = new Activity();
  final Leftovers leftovers = new Leftovers();

  /** Whether the budget holds so few granules that buffers of all sizes must share them. */
  boolean isCramped;

  /**
   * Whether the borrower has most of the virtual memory. What it gives back lies anywhere, so small
   * buffers that took just that would in time pin every granule.
   */
  boolean isMostlyLent;

  /** A lane with more live bytes than this keeps no freed buffers whole. */
  long mostLiveForCaching = Long.MAX_VALUE;

  private final ReentrantLock poolLock = new ReentrantLock();
  private final Placement placement;
  private final Map<Timeline, Lane> streams = new LinkedHashMap<>();
  private final List<Lane> awake = new ArrayList<>();

  // The dormant lanes that have free memory, by whether they need it.
  private final Set<Lane> lenders = new LinkedHashSet<>();
  private final Set<Lane> keepers = new LinkedHashSet<>();

  private final Tallies tallies = new Tallies();
  private int streamsAfterSweep;

  Lanes(Placement placement) {
    this.placement = placement;
    commons = new Lane(this, null, tallies.newUnlockedPart(), placement, poolLock);
    unified = tallies.newPart();
  }

  /** Reentrant, but not for a thread that holds a single lane's lock. */
  void lockAll() {
    poolLock.lock();
    lockLanes();
  }

  private void lockLanes() {
    if (poolLock.getHoldCount() == 1) {
      awake.forEach(Lane::lock);
      awake.forEach(Lane::unpark);
    }
  }

  /** Runs something brief under every lock, unless another thread has them. */
  void runIfFree(Runnable action) {
    if (poolLock.tryLock()) {
      lockLanes();
      try {
        action.run();
      } finally {
        unlockAll();
      }
    }
  }

  void unlockAll() {
    if (poolLock.getHoldCount() == 1) {
      if (awake.size() > FEW) {
        awake.removeIf(this::becomesDormant);
      }
      awake.forEach(Lane::unlock);
    }
    poolLock.unlock();
  }

  private boolean becomesDormant(Lane lane) {
    if (lane.wasUsedSinceAsked()) {
      return false;
    }
    if (lane.hasUnusedSpans()) {
      (lane.needsItsMemory ? keepers : lenders).add(lane);
    }
    lane.becomeDormant();
    return true;
  }

  /** Needs the pool's lock. */
  void woken(Lane lane) {
    lenders.remove(lane);
    keepers.remove(lane);
    awake.add(lane);
  }

  <T extends @Nullable Object> T withAll(Supplier<T> action) {
    lockAll();
    try {
      return action.get();
    } finally {
      unlockAll();
    }
  }

  void runWithAll(Runnable action) {
    lockAll();
    try {
      action.run();
    } finally {
      unlockAll();
    }
  }

  /** Reads a figure that changes only under every lock, for which the pool's own is enough. */
  long read(LongSupplier figure) {
    poolLock.lock();
    try {
      return figure.getAsLong();
    } finally {
      poolLock.unlock();
    }
  }

  Collection<Lane> streams() {
    return Collections.unmodifiableCollection(streams.values());
  }

  /**
   * The streams' lanes that have free memory.
   *
   * @param evenIfNeeded whether to include those that ran short when it was last taken
   */
  List<Lane> withUnusedSpans(boolean evenIfNeeded) {
    List<Lane> found = new ArrayList<>(lenders);
    if (evenIfNeeded) {
      found.addAll(keepers);
    }
    for (Lane lane : awake) {
      if (lane.hasUnusedSpans() && (evenIfNeeded || !lane.needsItsMemory || isSpent(lane))) {
        found.add(lane);
      }
    }
    return found;
  }

  /** A stream's lane, awake. */
  Lane of(Timeline timeline) {
    Lane lane = streams.get(timeline);
    if (lane != null) {
      lane.wakeLocked();
      return lane;
    }
    // Nothing tells of a stream's closing, and asking each time would be quadratic.
    if (streams.size() >= 2 * streamsAfterSweep) {
      forgetSpent();
    }
    lane = new Lane(this, timeline, tallies.newPart(), placement, poolLock);
    lane.lock();
    streams.put(timeline, lane);
    awake.add(lane);
    return lane;
  }

  /** Forgets the lanes and accounts of closed streams that have no buffers left. */
  void forgetSpent() {
    Set<Lane> spent = new LinkedHashSet<>(streams.values());
    spent.removeIf(lane -> !isSpent(lane));
    for (Lane lane : spent) {
      lane.wakeLocked();
      gather(lane);
      List.copyOf(lane.accounts).forEach(account -> account.owner.forget(account));
      tallies.retire(lane.tally);
      streams.remove(lane.timeline);
    }
    awake.removeIf(spent::contains);
    spent.forEach(Lane::unlock);
    streamsAfterSweep = streams.size();
  }

  /** Whether a lane's stream is closed and its last buffer freed. */
  private static boolean isSpent(Lane lane) {
    return lane.timeline != null
        && lane.tally.activeBlocks() == 0
        && lane.timeline.stream().isClosed();
  }

  void settlePeak() {
    tallies.settle();
  }

  long peakLiveBytes() {
    return tallies.peakLiveBytes();
  }

  long liveBytes() {
    return tallies.liveBytes();
  }

  Tally total() {
    return tallies.total();
  }

  /** The {@link #total()} without the borrower's part. */
  Tally buffers() {
    return tallies.totalBesides(commons.tally);
  }

  /** The free bytes of all lanes, and the longest run of them. */
  record FreeSpace(long bytes, long longestRun) {}

  FreeSpace freeSpace() {
    List<Span> unused = commons.unusedSpans();
    withUnusedSpans(true).forEach(lane -> unused.addAll(lane.unusedSpans()));
    unused.sort(Comparator.comparingLong(span -> span.offset));
    long bytes = 0;
    long longest = 0;
    long runStart = 0;
    long runEnd = 0;
    for (Span span : unused) {
      runStart = span.offset == runEnd ? runStart : span.offset;
      runEnd = span.end();
      bytes += span.size;
      longest = Math.max(longest, runEnd - runStart);
    }
    return new FreeSpace(bytes, longest);
  }

  /** Whether no other lane holds anything, so that a stream may as well have all free memory. */
  boolean isAlone(Lane lane) {
    return lane != commons && liveBytes() == lane.tally.liveBytes;
  }

  void gatherAll() {
    withUnusedSpans(true).forEach(this::gather);
  }

  /** Moves a stream's free memory to the commons. */
  void gather(Lane lane) {
    gather(lane, _ -> true);
  }

  void gather(Lane lane, Predicate<Span> wanted) {
    lane.wakeLocked();
    lane.flushCaches();
    for (Span span : lane.freeSpans()) {
      if (wanted.test(span)) {
        toCommons(lane, lane.take(span, span.offset, span.size), Fence.NONE);
      }
    }
  }

  /** Frees a stream's taken span to the commons, behind its own point and other streams' work. */
  void toCommons(Lane lane, Span span, Fence others) {
    Fence fence = others;
    if (lane.timeline != null && !lane.timeline.isKnownReached(span.point)) {
      fence = fence.and(Fence.at(lane.timeline, span.point));
    }
    releaseToCommons(move(span, lane, commons), fence);
  }

  void releaseToCommons(Span span, Fence lastUse) {
    pending.add(span.offset, span.size, lastUse);
    commons.release(span);
  }

  /** Takes part of the commons' free span for a stream, which is made to wait for earlier users. */
  Span fromCommons(Span free, long offset, long size, Lane lane, Timeline user) {
    Fence earlierUse = pending.over(offset, size);
    earlierUse.hold(user);
    pending.remove(offset, size);
    Span span = move(commons.take(free, offset, size), commons, lane);
    span.point = earlierUse == Fence.NONE ? 0 : user.nextPoint();
    return span;
  }

  /** Gives a stream the commons' free spans that need no wait, to merge with its own. */
  void adopt(Lane lane, Timeline user) {
    for (Span free : commons.freeSpans()) {
      if (!free.isWholeSegment() && pending.over(free.offset, free.size).isFreeFor(user)) {
        lane.release(fromCommons(free, free.offset, free.size, lane, user));
      }
    }
  }

  /** Makes a taken span another lane's. */
  static Span move(Span span, Lane from, Lane to) {
    long offset = span.offset;
    long size = span.size;
    long freedAt = span.freedAt;
    Span moved = to.claim(from.surrender(span), offset, size);
    moved.freedAt = freedAt;
    return moved;
  }

  /** Gives a lane part of a gap that now has memory behind it, and returns the free span. */
  Span addFresh(Lane lane, Span gap, long offset, long size) {
    Span span = lane.claim(gap, offset, size);
    span.freedAt = activity.note();
    return lane.release(span);
  }

  /** Turns part of the commons' free span into a gap. The work on it must have finished. */
  void removeIdle(Span free, long offset, long size) {
    pending.remove(offset, size);
    commons.surrender(commons.take(free, offset, size));
  }
}
