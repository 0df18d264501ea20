package dev.headroom.pool.internal;

import dev.headroom.order.Timeline;
import dev.headroom.pool.FreeRanges;
import dev.headroom.pool.Placement;
import dev.headroom.pool.internal.placement.Bins;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.HashSet;
import java.util.List;
import java.util.Objects;
import java.util.Set;
import java.util.concurrent.locks.ReentrantLock;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/**
 * The spans of one stream's buffers, or of the commons: splitting, merging, and the index of what
 * is free. It never calls the driver. Every method needs its lock.
 */
final class Lane extends LaneLock {
  /** Null for the commons. */
  final @Nullable Timeline timeline;

  final Tally tally;

  /** The open ones. Needs every lock. */
  final Set<Account> accounts = new HashSet<>();

  /** Whether another stream has taken its idle memory, and whether it then ran short. */
  boolean wasRobbed;

  boolean needsItsMemory;

  /**
   * Whether the {@link Tap} makes its buffers' handles. The tap clears it when no more stacks are
   * due, and the {@link Watcher} sets it again, so that the fast path never reads a clock.
   */
  boolean isTapped = true;

  /** The {@link Leftovers} that it need not ask about when empty, since others were not. */
  long excusedFrom = -1;

  private final Lanes lanes;
  private final Placement placement;
  private final FreeRanges small;
  private final FreeRanges medium;
  private final FreeRanges large;
  private final SpanSet free = new SpanSet(this);

  // Span objects are reused, and found by id, so that the fast path stores few references.
  private Span[] spans = new Span[16];
  private int spanCount;
  private int firstSpare = FreeRanges.NONE;

  /** For each bin, the id on top of its stack of cached spans, and then the stack's height. */
  private int[] caches = new int[0];

  private long cachedSpans;

  /**
   * For each zone, the id of the free span at the growing end of its address range. It is kept out
   * of the index and taken last, so that where a buffer goes does not depend on how much has been
   * mapped, and a step that fitted once fits again.
   */
  private final int[] frontiers = {FreeRanges.NONE, FreeRanges.NONE, FreeRanges.NONE};

  /**
   * For each zone, the highest offset taken from its frontier since the lane was empty. Cached
   * spans are merged before that rises, and not when memory runs out, for the same reason.
   */
  private final long[] reaches = new long[3];

  private long usesWhenAsked;

  /**
   * The id of the latest small buffer to be freed, whose books are put off since the next request
   * is often for the same size. Taking every lock, or any other request, does them first.
   */
  private long parked = FreeRanges.NONE;

  @SuppressWarnings({
    "UnusedVariable",
    "MultiVariableDeclaration"
  }) // Keeps other threads' data off these cache lines.
  private long after0, after1, after2, after3, after4, after5, after6, after7;

  Lane(
      Lanes lanes,
      @Nullable Timeline timeline,
      Tally tally,
      Placement placement,
      ReentrantLock poolLock) {
    super(poolLock);
    this.lanes = lanes;
    this.tally = tally;
    this.timeline = timeline;
    this.placement = placement;
    small = placement.newFreeRanges();
    // Loans come back when asked for, so the commons need not keep sizes apart.
    medium = timeline == null ? small : placement.newFreeRanges();
    large = timeline == null ? small : placement.newFreeRanges();
  }

  @Override
  void woken() {
    lanes.woken(this);
  }

  boolean wasUsedSinceAsked() {
    long before = usesWhenAsked;
    usesWhenAsked = tally.allocations + tally.frees;
    return usesWhenAsked != before;
  }

  boolean isCramped() {
    return lanes.isCramped;
  }

  Zone zoneOf(long size, boolean virtual) {
    return lanes.isCramped && !(lanes.isMostlyLent && size <= Zone.LARGEST_KEPT_APART_BYTES)
        ? Zone.MEDIUM
        : Zone.of(size, virtual);
  }

  /**
   * Drops what earlier buffers left in a lane that now has none, and returns whether the pool's
   * memory may serve a first request as it lies.
   */
  boolean startOver(long size) {
    flushCaches();
    Arrays.fill(reaches, 0);
    return lanes.leftovers.mayServe(this, size);
  }

  Span span(int id) {
    return spans[id];
  }

  List<Span> freeSpans() {
    return free.toList();
  }

  Stream<Span> liveSpans() {
    return Arrays.stream(spans, 0, spanCount).filter(Span::isLive);
  }

  boolean hasUnusedSpans() {
    return !free.isEmpty() || cachedSpans > 0;
  }

  long cachedSpans() {
    return cachedSpans;
  }

  private FreeRanges index(Zone zone) {
    if (zone == Zone.SMALL) {
      return small;
    }
    return zone == Zone.MEDIUM ? medium : large;
  }

  /** The free span that the placement chooses for a size. */
  @Nullable Span find(long size, Zone zone) {
    int id = index(zone).find(size);
    if (id == FreeRanges.NONE) {
      int frontier = frontiers[zone.index];
      Span last = frontier == FreeRanges.NONE ? null : spans[frontier];
      if (last == null || last.size < size) {
        return null;
      }
      if (cachedSpans == 0 || last.offset + size <= reaches[zone.index]) {
        return last;
      }
      flushCaches();
      return find(size, zone);
    }
    if (id < 0 || id >= spanCount || !spans[id].isFree || spans[id].size < size) {
      throw new IllegalStateException(
          "Placement '%s' chose range %d, which has no %d free bytes"
              .formatted(placement.name(), id, size));
    }
    return spans[id];
  }

  /** Frees a buffer's span, and counts that for the lane and the span's account. */
  void free(Span span) {
    unpark();
    if (hasRoomInCache(span.size)) {
      parked = span.id;
    } else {
      finishFree(span);
    }
  }

  /** Takes the parked span, if it is an account's and has a size. It still counts as live. */
  @Nullable Span takeParked(Account account, long size) {
    if (parked == FreeRanges.NONE) {
      return null;
    }
    Span span = spans[(int) parked];
    if (span.size != size || span.account != account) {
      return null;
    }
    // Were it the only one, it would have to lie where a first buffer goes.
    if (tally.liveBytes == size
        && !(cachedSpans == 0 && span.previous.isGap() && startOver(size))) {
      return null;
    }
    parked = FreeRanges.NONE;
    return span;
  }

  void unpark() {
    if (parked != FreeRanges.NONE) {
      Span span = spans[(int) parked];
      parked = FreeRanges.NONE;
      finishFree(span);
    }
  }

  private void finishFree(Span span) {
    Objects.requireNonNull(span.account).tally.freed(span.size);
    tally.freed(span.size);
    cacheOrRelease(span);
  }

  /** Takes a span of exactly this size from the cache. */
  @Nullable Span takeCached(long size) {
    int at = 2 * Bins.of(size);
    if (at >= caches.length || caches[at + 1] == 0) {
      return null;
    }
    Span span = spans[caches[at]];
    if (span.size != size) {
      return null;
    }
    caches[at] = span.slot;
    caches[at + 1]--;
    cachedSpans--;
    return span;
  }

  private boolean hasRoomInCache(long size) {
    int most = placement.cachedBlocks(size);
    if (most <= 0 || tally.liveBytes > lanes.mostLiveForCaching) {
      return false;
    }
    return cachedSpans < most || cachedInBinOf(size) < most;
  }

  private int cachedInBinOf(long size) {
    int at = 2 * Bins.of(size);
    return at < caches.length ? caches[at + 1] : 0;
  }

  /** Frees a taken span, and keeps it whole if the placement wants that. */
  void cacheOrRelease(Span span) {
    if (hasRoomInCache(span.size)) {
      int at = 2 * Bins.of(span.size);
      if (at >= caches.length) {
        caches = Arrays.copyOf(caches, at + 2);
      }
      span.slot = caches[at];
      caches[at] = span.id;
      caches[at + 1]++;
      cachedSpans++;
    } else {
      release(span);
    }
  }

  void flushCaches() {
    for (int at = 0; cachedSpans > 0; at += 2) {
      for (; caches[at + 1] > 0; caches[at + 1]--, cachedSpans--) {
        Span span = spans[caches[at]];
        caches[at] = span.slot;
        release(span);
      }
    }
  }

  /** Its free and cached spans. */
  List<Span> unusedSpans() {
    List<Span> unused = new ArrayList<>(freeSpans());
    for (int at = 0; at < caches.length && cachedSpans > 0; at += 2) {
      for (int i = 0, id = caches[at]; i < caches[at + 1]; i++, id = spans[id].slot) {
        unused.add(spans[id]);
      }
    }
    return unused;
  }

  Span freeSpanAt(long offset) {
    return freeSpans().stream()
        .filter(span -> span.offset <= offset && offset < span.end())
        .findAny()
        .orElseThrow();
  }

  void forgetRobbery() {
    wasRobbed = false;
    needsItsMemory = false;
  }

  /** Takes part of a free span. The rest stays free. */
  Span take(Span span, long offset, long size) {
    if (span.isAtFrontier()) {
      int zone = span.segment.zone.index;
      reaches[zone] = Math.max(reaches[zone], offset + size);
    }
    unindex(span);
    return narrow(span, offset, size);
  }

  /** Frees all of a taken span but a part, which it returns. */
  Span narrow(Span span, long offset, long size) {
    Span part = span;
    if (offset > span.offset) {
      part = splitOff(span, offset);
      release(span);
    }
    if (part.size > size) {
      release(splitOff(part, offset + size));
    }
    return part;
  }

  /** Cuts a taken span in two, and returns the second part. */
  Span splitOff(Span span, long offset) {
    Span tail = newSpan(span.segment, offset, span.end() - offset);
    tail.point = span.point;
    tail.freedAt = span.freedAt;
    if (span.territory != null) {
      tail.territory = span.territory;
    }
    tail.insertAfter(span);
    span.size = offset - span.offset;
    return tail;
  }

  /** Frees a taken span, and returns the free span that it has become part of. */
  Span release(Span span) {
    Span merged = span;
    if (span.previous.isFree) {
      merged = span.previous;
      unindex(merged);
      absorbNext(merged);
    }
    if (merged.next.isFree) {
      unindex(merged.next);
      absorbNext(merged);
    }
    merged.isFree = true;
    free.add(merged);
    Zone zone = merged.segment.zone;
    if (merged.isAtFrontier() && timeline != null && frontiers[zone.index] == FreeRanges.NONE) {
      frontiers[zone.index] = merged.id;
    } else {
      index(zone).add(merged.id, merged.offset, merged.size);
    }
    return merged;
  }

  private void absorbNext(Span span) {
    Span next = span.next;
    span.point = Math.max(span.point, next.point);
    if (!span.segment.isVirtual) {
      span.freedAt = Math.max(span.freedAt, next.freedAt);
    } else if (next.size > span.size) {
      // Or one busy block would keep any number of idle granules beside it young.
      span.freedAt = next.freedAt;
    }
    if (span.territory != null || next.territory != null) {
      span.territory = Territory.merging(span, next);
    }
    span.size += next.size;
    next.unlink();
    retire(next);
  }

  private void unindex(Span span) {
    Zone zone = span.segment.zone;
    if (frontiers[zone.index] == span.id) {
      frontiers[zone.index] = FreeRanges.NONE;
    } else {
      index(zone).remove(span.id, span.offset, span.size);
    }
    free.remove(span);
    span.isFree = false;
  }

  /** Turns a taken span into a gap, and returns the gap that covers it. Needs every lock. */
  Span surrender(Span span) {
    Segment segment = span.segment;
    Span gap = span.previous;
    if (!gap.isGap()) {
      gap = Span.gap(segment, span.offset, 0);
      gap.insertAfter(span.previous);
    }
    gap.size += span.size;
    Span after = span.next;
    span.unlink();
    retire(span);
    if (after.isGap()) {
      gap.size += after.size;
      after.unlink();
      segment.holes.remove(after);
    }
    segment.holes.add(gap);
    return gap;
  }

  /** Turns part of a gap into a taken span. Needs every lock. */
  Span claim(Span gap, long offset, long size) {
    Segment segment = gap.segment;
    Span span = newSpan(segment, offset, size);
    span.point = 0;
    Span after = Span.gap(segment, span.end(), gap.end() - span.end());
    gap.size = offset - gap.offset;
    span.insertAfter(gap);
    after.insertAfter(span);
    if (gap.size == 0) {
      segment.holes.remove(gap);
      if (gap.previous.lane == this) {
        gap.unlink();
      }
    }
    if (after.size > 0) {
      segment.holes.add(after);
    } else if (after.next.lane == this) {
      after.unlink();
    }
    return span;
  }

  private Span newSpan(Segment segment, long offset, long size) {
    Span span;
    if (firstSpare == FreeRanges.NONE) {
      if (spanCount == spans.length) {
        spans = Arrays.copyOf(spans, 2 * spanCount);
      }
      span = new Span(this, spanCount, segment);
      spans[spanCount++] = span;
    } else {
      span = spans[firstSpare];
      firstSpare = span.slot;
      if (span.segment != segment) {
        span.segment = segment;
      }
    }
    span.offset = offset;
    span.size = size;
    return span;
  }

  private void retire(Span span) {
    // Its old neighbours would keep their lanes alive, and those theirs, long after the streams.
    span.previous = span;
    span.next = span;
    span.territory = null;
    span.slot = firstSpare;
    firstSpare = span.id;
  }
}
