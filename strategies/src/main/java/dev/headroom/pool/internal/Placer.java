package dev.headroom.pool.internal;

import dev.headroom.api.OutOfBudgetException.Step;
import dev.headroom.order.Fence;
import dev.headroom.order.Timeline;
import dev.headroom.telemetry.internal.Efforts;
import java.util.Comparator;
import java.util.HashSet;
import java.util.Set;
import java.util.function.Predicate;
import org.jspecify.annotations.Nullable;

/** The slow path, which finds room for a request, cheapest first. Needs every lock. */
final class Placer {
  /** Leftovers up to this part of the budget stay in use, so that light use stays fast. */
  private static final int LEFTOVER_DIVISOR = 64;

  private final Lanes lanes;
  private final Sizes sizes;
  private final Supply supply;
  private final Segments segments;
  private final Granules granules;
  private final IdleMemory idle;
  private Waste waste = new Waste();

  Placer(
      Lanes lanes,
      Sizes sizes,
      Supply supply,
      Segments segments,
      Granules granules,
      IdleMemory idle) {
    this.lanes = lanes;
    this.sizes = sizes;
    this.supply = supply;
    this.segments = segments;
    this.granules = granules;
    this.idle = idle;
  }

  /** Takes a span in the request's lane, or returns null if free memory alone cannot do. */
  @Nullable Span place(Request request) {
    if (!request.isLoan() && !startAfreshIfEmpty(request)) {
      return null;
    }
    long added = segments.addedBytes;
    long fetched = supply.fetchedBytes;
    long reclaimed = supply.reclaimedBytes;
    try {
      Span span = findRoom(request);
      request.missed = supply.fetchedBytes > fetched;
      if (span != null && lanes.isAlone(request.lane)) {
        lanes.adopt(request.lane, request.user);
      }
      return span;
    } finally {
      noteLeftovers(request, added, reclaimed);
    }
  }

  /**
   * Makes an empty pool place as a new one does, so that what fitted once fits again. Returns false
   * if that has to wait for the request's obstacle.
   */
  private boolean startAfreshIfEmpty(Request request) {
    if (request.lane.tally.liveBytes > 0) {
      return true;
    }
    request.lane.startOver(request.size);
    if (lanes.liveBytes() > 0) {
      lanes.leftovers.excuse(request.lane);
    } else if (lanes.leftovers.areInTheWayOf(request.size)) {
      lanes.gatherAll();
      if (granules.isInUse()) {
        idle.release(Long.MAX_VALUE, _ -> true, request::outlast);
        if (request.obstacle != Fence.NONE) {
          return false;
        }
        granules.dropEmptyRanges();
      }
      segments.shelveAll();
      waste = new Waste();
      lanes.leftovers.doNotMatter();
    }
    return true;
  }

  /** Takes the counters from before the request. */
  private void noteLeftovers(Request request, long added, long reclaimed) {
    if (granules.isInUse()) {
      // Until granules move, buffers lie where they would whatever is mapped.
      if (supply.reclaimedBytes > reclaimed) {
        lanes.leftovers.matter();
      }
    } else if (segments.addedBytes > added
        && sizes.canSplit
        && segments.held() > supply.ledger.limit() / LEFTOVER_DIVISOR) {
      if (added == 0 && !request.isLoan()) {
        // Or a loop over one scratch buffer would call the backend for each new size.
        boolean isShared = segments.isShared(segments.addedBytes, request.zone);
        lanes.leftovers.suitOnly(request.size, isShared ? segments.addedBytes / 2 : 0);
      } else {
        lanes.leftovers.matter();
      }
    }
  }

  private @Nullable Span findRoom(Request request) {
    request.tolerableWaste =
        waste.tolerableFor(request, lanes, segments, supply.ledger.limit(), sizes);
    Span span = fromFinishedFrees(request);
    if (span == null) {
      span = fromGrowth(request);
    }
    if (span == null
        && request.obstacle == Fence.NONE
        && !granules.isInUse()
        && lanes.isAlone(request.lane)) {
      // The usual case under a tight budget, which need not disturb partly used segments.
      lanes.gather(request.lane, Span::isWholeSegment);
      span = fromCommons(request, free -> suits(free, request), true);
      span = span != null ? span : fromIdleMemory(request);
    }
    if (span == null && request.obstacle == Fence.NONE) {
      lanes.gatherAll();
      span = fromCommons(request, free -> suits(free, request), true);
    }
    if (span == null && request.obstacle == Fence.NONE && !request.keepsToItsZone) {
      span = fromAnythingFree(request);
    }
    if (span == null) {
      noteFailure();
    }
    return span;
  }

  private void noteFailure() {
    Efforts efforts = supply.tap.recorder.efforts;
    efforts.tried(Step.FREE_MEMORY, 0);
    efforts.tried(Step.IDLE_MEMORY, 0);
  }

  private @Nullable Span fromAnythingFree(Request request) {
    Span span = request.isLoan() ? fromCommons(request, free -> fits(free, request), true) : null;
    if (span == null) {
      span = fromIdleMemory(request);
    }
    if (span == null && request.obstacle == Fence.NONE) {
      span = fromCommons(request, free -> fits(free, request), true);
    }
    return span;
  }

  private boolean fits(Span free, Request request) {
    return !free.segment.isFixed
        && (sizes.canSplit ? free.size >= request.size : free.size == request.size);
  }

  /** Whether taking from a free span keeps the zones apart, and pins no large allocation. */
  private boolean suits(Span free, Request request) {
    if (!fits(free, request)) {
      return false;
    }
    if (request.isLoan() || !sizes.canSplit) {
      return true;
    }
    if (free.segment.zone != request.zone) {
      return false;
    }
    return free.segment.size - request.size <= request.tolerableWaste;
  }

  private @Nullable Span fromFinishedFrees(Request request) {
    Lane lane = request.lane;
    if (!request.isLoan()) {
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
    // Two busy streams would pass the same memory back and forth for ever, so some are spared.
    boolean gathered = false;
    for (Lane other : lanes.withUnusedSpans(request.isLoan())) {
      if (other != lane) {
        lanes.gather(other);
        other.wasRobbed = true;
        gathered = true;
      }
    }
    return gathered ? fromCommons(request, free -> suits(free, request), false) : null;
  }

  private @Nullable Span fromOwnLane(Request request) {
    Span free = request.lane.find(request.size, request.zone);
    if (free != null && request.zone == Zone.LARGE && !suits(free, request)) {
      free =
          request.lane.freeSpans().stream()
              .filter(span -> suits(span, request))
              .min(Comparator.comparingLong(span -> span.size))
              .orElse(null);
    }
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
    if (request.isLoan()) {
      request.earlierUse = lanes.pending.remove(offset, request.size);
    } else if (free.lane == lanes.commons) {
      return lanes.fromCommons(free, offset, request.size, request.lane, request.user);
    }
    return request.lane.take(free, offset, request.size);
  }

  private @Nullable Span fromGrowth(Request request) {
    if (request.size > sizes.largest) {
      return null;
    }
    if (!granules.isInUse()) {
      return fromNewSegment(request);
    }
    boolean gotRemainder =
        lanes.isCramped
            && !request.isLoan()
            && segments.addRemainder(request, granules.smallestBytes());
    Span span = gotRemainder ? fromOwnLane(request) : null;
    return span != null ? span : fetched(granules.grow(request), request);
  }

  private @Nullable Span fromNewSegment(Request request) {
    Span fresh = segments.grow(request);
    return fresh == null ? null : fetched(new Spot(fresh, fresh.offset), request);
  }

  private @Nullable Span fetched(@Nullable Spot spot, Request request) {
    return spot == null ? null : take(spot.free(), spot.offset(), request);
  }

  private @Nullable Span fromIdleMemory(Request request) {
    if (request.size > sizes.largest) {
      return null;
    }
    if (granules.isInUse()) {
      if (request.mayRemap) {
        // Plain allocations cannot move, but their share of the budget can become granules.
        idle.release(Long.MAX_VALUE, free -> !free.segment.isVirtual, Fence::isPassed);
      }
      Span span = request.mayRemap ? fetched(granules.remap(request), request) : null;
      if (span != null || !request.mayRemap || request.obstacle != Fence.NONE) {
        return span;
      }
    }
    // Even with virtual memory, since a plain allocation can use less than a granule.
    while (true) {
      long shortfall = sizes.charge(request.size) - supply.ledger.room();
      if (shortfall <= 0) {
        Span span = fromNewSegment(request);
        if (span != null) {
          if (granules.isInUse()) {
            // It comes last now, but would be there from the start next time.
            lanes.leftovers.matter();
          }
          return span;
        }
        // The driver refused, so the budget's room says nothing about how much must go.
        shortfall = Long.MAX_VALUE;
      } else if (idle.bytes() < shortfall) {
        return null;
      }
      if (idle.release(shortfall, _ -> true, request::outlast) == 0) {
        return null;
      }
    }
  }
}
