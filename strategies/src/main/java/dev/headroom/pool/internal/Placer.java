package dev.headroom.pool.internal;

import java.util.ArrayList;
import java.util.Comparator;
import java.util.HashSet;
import java.util.List;
import java.util.Set;
import java.util.function.Predicate;
import org.jspecify.annotations.Nullable;

/** The slow path, which finds room for a request, cheapest first. Needs every lock. */
final class Placer {
  private final Lanes lanes;
  private final Sizes sizes;
  private final Supply supply;
  private final Segments segments;

  Placer(Lanes lanes, Sizes sizes, Supply supply, Segments segments) {
    this.lanes = lanes;
    this.sizes = sizes;
    this.supply = supply;
    this.segments = segments;
  }

  /** Takes a span in the request's lane, or returns null if free memory alone cannot do. */
  @Nullable Span place(Request request) {
    request.obstacle = Fence.NONE;
    Span span = fromFinishedFrees(request);
    if (span == null) {
      span = fromGrowth(request);
    }
    if (span == null) {
      lanes.gatherAll();
      span = fromCommons(request, free -> suits(free, request), true);
    }
    if (span == null) {
      span = fromIdleMemory(request);
    }
    if (span == null) {
      span = fromCommons(request, free -> fits(free, request), true);
    }
    if (span != null && lanes.isAlone(request.lane)) {
      lanes.adopt(request.lane, request.user);
    }
    return span;
  }

  private boolean fits(Span free, Request request) {
    return sizes.canSplit ? free.size >= request.size : free.size == request.size;
  }

  private boolean suits(Span free, Request request) {
    return fits(free, request)
        && (request.isForTensor() || !sizes.canSplit || free.segment.zone == request.zone);
  }

  private @Nullable Span fromFinishedFrees(Request request) {
    Lane lane = request.lane;
    if (!request.isForTensor()) {
      Span span = lane.takeCached(request.size);
      if (span == null) {
        span = fromOwnLane(request);
      }
      if (span == null) {
        lane.flushCaches();
        span = fromOwnLane(request);
      }
      if (span != null) {
        return span;
      }
      lane.needsItsMemory |= lane.wasRobbed;
    }
    Span span = fromCommons(request, free -> suits(free, request), false);
    if (span != null) {
      return span;
    }
    boolean gathered = false;
    for (Lane other : lanes.streams()) {
      // Two busy streams would pass the same memory back and forth for ever.
      boolean spared = other.needsItsMemory && !request.isForTensor() && !Lanes.isSpent(other);
      if (other != lane && !spared && (other.hasFreeSpans() || other.cachedSpans() > 0)) {
        lanes.gather(other);
        other.wasRobbed = true;
        gathered = true;
      }
    }
    return gathered ? fromCommons(request, free -> suits(free, request), false) : null;
  }

  private @Nullable Span fromOwnLane(Request request) {
    Span free = request.lane.find(request.size, request.zone);
    return free != null && suits(free, request) ? take(free, free.offset, request) : null;
  }

  /** Takes the placement's choice if that needs no wait, and otherwise the oldest memory. */
  private @Nullable Span fromCommons(Request request, Predicate<Span> eligible, boolean mayWait) {
    Span chosen = lanes.commons.find(request.size, request.zone);
    if (chosen == null) {
      return null;
    }
    if (eligible.test(chosen)
        && lanes.pending.over(chosen.offset, request.size).isFreeFor(request.user)) {
      return take(chosen, chosen.offset, request);
    }
    Set<Timeline> polled = new HashSet<>();
    Span best = null;
    PendingUses.Window bestWindow = new PendingUses.Window(0, mayWait ? Long.MAX_VALUE : 0);
    for (Span free : lanes.commons.freeSpans()) {
      if (eligible.test(free)) {
        PendingUses.Window window =
            lanes.pending.oldestWindow(free.offset, free.size, request.size, request.user, polled);
        if (window.recency() < bestWindow.recency()
            || (window.recency() == bestWindow.recency()
                && (best == null || free.size < best.size))) {
          best = free;
          bestWindow = window;
        }
      }
    }
    return best == null ? null : take(best, bestWindow.offset(), request);
  }

  /** Takes part of a free span, of the request's lane or of the commons. */
  Span take(Span free, long offset, Request request) {
    if (request.isForTensor()) {
      request.earlierUse = lanes.pending.remove(offset, request.size);
    } else if (free.lane == lanes.commons) {
      return lanes.fromCommons(free, offset, request.size, request.lane, request.user);
    }
    return request.lane.take(free, offset, request.size);
  }

  private @Nullable Span fromGrowth(Request request) {
    Span fresh = segments.grow(request);
    if (fresh == null) {
      return null;
    }
    request.missed = true;
    return take(fresh, fresh.offset, request);
  }

  private @Nullable Span fromIdleMemory(Request request) {
    long needed = sizes.charge(request.size);
    // After a refusal by the driver, the budget's room says nothing.
    long shortfall = needed > supply.ledger.room() ? needed - supply.ledger.room() : Long.MAX_VALUE;
    if (request.size > sizes.largest || (shortfall < Long.MAX_VALUE && idleBytes() < shortfall)) {
      return null;
    }
    if (releaseIdle(shortfall, request::outlast) == 0) {
      return null;
    }
    Span span = fromGrowth(request);
    return span != null || supply.refusal == null ? span : fromIdleMemory(request);
  }

  private List<Span> idleSegments() {
    List<Span> idle = new ArrayList<>(lanes.commons.freeSpans());
    idle.removeIf(span -> !span.isWholeSegment());
    return idle;
  }

  /** What the commons could give back to the backend. */
  long idleBytes() {
    return idleSegments().stream().mapToLong(span -> sizes.charge(span.size)).sum();
  }

  /**
   * Gives the commons' idle memory back to the backend, until enough has gone or none is left.
   *
   * @param isOver tells whether some work has finished, perhaps by waiting for it
   * @return the bytes given back
   */
  long releaseIdle(long enough, Predicate<Fence> isOver) {
    List<Span> idle = idleSegments();
    idle.sort(Comparator.comparingLong(span -> span.size));
    long released = 0;
    while (released < enough && !idle.isEmpty()) {
      // The smallest that is enough, or else the largest.
      int at = 0;
      while (at < idle.size() - 1 && idle.get(at).size < enough - released) {
        at++;
      }
      Span span = idle.remove(at);
      if (isOver.test(lanes.pending.over(span.offset, span.size))) {
        released += sizes.charge(span.size);
        segments.release(span);
      }
    }
    return released;
  }
}
