package dev.headroom.store.admit;

import dev.headroom.api.Tier;
import dev.headroom.order.Clearance;
import dev.headroom.order.Fence;
import dev.headroom.order.Timeline;
import dev.headroom.pool.internal.Lending;
import dev.headroom.space.Slot;
import dev.headroom.space.Space;
import dev.headroom.space.Span;
import dev.headroom.store.forecast.Outlook;
import dev.headroom.store.move.HostRoom;
import dev.headroom.store.move.Machinery;
import dev.headroom.store.move.Progress;
import dev.headroom.store.plan.Demand;
import dev.headroom.store.plan.DevicePlanner;
import dev.headroom.store.plan.Need;
import dev.headroom.store.plan.Operation;
import dev.headroom.store.plan.Verdict;
import dev.headroom.store.table.Body;
import dev.headroom.store.table.Entry;
import dev.headroom.store.table.Frame;
import dev.headroom.store.table.Frames;
import dev.headroom.store.table.Owner;
import java.util.Collection;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.function.Predicate;
import java.util.function.Supplier;
import org.jspecify.annotations.Nullable;

/**
 * Gets device memory: it asks the planner, has the operations carried out, and waits for the pool
 * and the host. It never waits for leases.
 */
final class DeviceRoom {

  /** A view that outgrows its frame gets this part of its size again, so that few steps copy it. */
  private static final int GROWTH_DIVISOR = 4;

  /** Under pressure, tensors move only once the gaps between them waste more than this part. */
  private static final int TOLERATED_GAPS_DIVISOR = 32;

  private final Machinery with;
  private final Monitor monitor;
  private final Frames frames;
  private final Frames.Geometry geometry;
  private final DevicePlanner planner;
  private final Arenas arenas;
  private final Growth growth;
  private final Trading trading;
  private final Evictions evictions;
  private final Slack slack;
  private final Outlook outlook;

  DeviceRoom(
      Machinery with,
      Monitor monitor,
      DevicePlanner planner,
      Arenas arenas,
      Growth growth,
      Trading trading,
      Evictions evictions,
      Slack slack,
      Outlook outlook) {
    this.outlook = outlook;
    this.with = with;
    this.monitor = monitor;
    this.planner = planner;
    this.arenas = arenas;
    this.growth = growth;
    this.trading = trading;
    this.evictions = evictions;
    this.slack = slack;
    frames = with.table.frames();
    geometry = frames.geometry();
  }

  /** Whether a demand fits now, later or never. */
  Verdict verdictOn(Demand demand) {
    Verdict verdict = demand.against(with.lending.capacityBytes(false));
    // A refusal must not rest on an old figure.
    return verdict instanceof Verdict.Refuse
        ? demand.against(with.lending.capacityBytes(true))
        : verdict;
  }

  @Nullable Frame pinServing(Entry entry, Span span) {
    with.duplicates.prepareToLoad(entry, span);
    Frame frame = frames.serving(entry.body(), span);
    if (frame != null) {
      frames.pin(frame);
    }
    return frame;
  }

  /** Makes a pinned frame at a planned offset, if what is there can leave at once. */
  @Nullable Frame placeAt(Entry entry, Span span, long offset) {
    if (entry.owner().isLimited() || entry.body().marks().keepResident()) {
      return null;
    }
    long size = geometry.slotBytes(span.length());
    Slot slot = frames.space().at(offset);
    if (slot != null && slot.isFree() && slot.end() >= offset + size) {
      return frames.place(entry, span, slot, offset);
    }
    return clearAt(offset, size) ? take(entry, span, offset) : null;
  }

  /** Frees the memory at an offset, if what is there can leave at once. */
  boolean clearAt(long offset, long size) {
    return planner.at(offset, size) instanceof Verdict.Ready(List<Operation> operations)
        && evictions.carryOut(operations, false, _ -> false) == Progress.MADE;
  }

  Frame take(Entry entry, Span span, long offset) {
    return take(entry, span, offset, geometry.slotBytes(span.length()));
  }

  Frame take(Entry entry, Span span, long offset, long size) {
    return frames.place(
        entry, span, Objects.requireNonNull(frames.space().at(offset)), offset, size);
  }

  /**
   * What a new frame for a range should cover: all of a kept tensor, or room for a view to grow.
   */
  Span spanFor(Entry entry, Span span) {
    Body body = entry.body();
    if (span.length() == body.byteSize() || !geometry.canSlice()) {
      return span;
    }
    Span wider = span;
    Frame outgrown = body.blockAt(span.start()).frame();
    boolean isKept = body.marks().keepResident();
    if (isKept && !body.hasHome() && span.start() % geometry.unit() == 0) {
      wider = body.whole();
    } else if (!isKept
        && geometry.isElastic()
        && outgrown != null
        && outgrown.span().start() == span.start()
        && outgrown.span().end() < span.end()) {
      wider =
          new Span(
              span.start(), Math.min(body.byteSize(), span.end() + span.length() / GROWTH_DIVISOR));
    } else {
      return span;
    }
    Owner owner = entry.owner();
    long room =
        Math.min(
            with.lending.capacityBytes(false) - frames.keptBytes() - frames.pinnedBytes(),
            owner.deviceLimit() - owner.keptBytes() - owner.pinnedBytes());
    return wider.length() <= (isKept ? room : room / GROWTH_DIVISOR) ? wider : span;
  }

  /**
   * A pinned frame that serves a range, for which it evicts and waits. Null if there is no place.
   */
  @Nullable Frame frameFor(Entry entry, Span span, Timeline stream, Predicate<Frame> mayLeave) {
    Frame frame = pinServing(entry, span);
    frame =
        frame != null || trading.isUnderWay() ? frame : growth.placeInRange(entry, span, stream);
    if (frame != null) {
      return frame;
    }
    Span wider = spanFor(entry, span);
    long least = geometry.slotBytes(span.length());
    long size = growth.slotBytes(entry, wider);
    size = entry.canGrow() && wider.equals(span) ? withoutDisplacing(size, least, stream) : size;
    long offset =
        makeRoom(
            List.of(Map.entry(entry.owner(), wider.length())),
            size,
            stream,
            true,
            mayLeave,
            entry.canGrow());
    if (offset < 0
        && size > least
        && (wider.equals(span) || !entry.body().marks().keepResident())) {
      wider = span;
      size = least;
      offset =
          makeRoom(
              List.of(Map.entry(entry.owner(), span.length())),
              size,
              stream,
              true,
              mayLeave,
              entry.canGrow());
    }
    frame = offset < 0 ? null : pinServing(entry, span);
    return offset < 0 || frame != null ? frame : take(entry, wider, offset, size);
  }

  /** While all tensors fit, less room to spare is better than pushing one out. */
  private long withoutDisplacing(long size, long least, Timeline stream) {
    boolean isShort =
        size > least
            && with.table.usedBytes() <= with.lending.capacityBytes(false)
            && planner.free(size, Clearance.of(stream)) == null
            && !arenas.mayBorrow(size);
    Space.Spot spot = isShort ? planner.free(least, Clearance.of(stream)) : null;
    return spot == null ? size : Math.min(size, spot.free().end() - spot.offset());
  }

  /** A new pinned frame of exactly a range, at whatever cost. Null if there is no room. */
  @Nullable Frame freshFrame(Entry entry, Span span, Timeline stream) {
    List<Map.Entry<Owner, Long>> bytes = List.of(Map.entry(entry.owner(), span.length()));
    long offset = makeRoom(bytes, geometry.slotBytes(span.length()), stream, true);
    if (offset >= 0) {
      return take(entry, span, offset);
    }
    List<Lending.Loan> loans =
        trading.trade(() -> () -> with.lending.lendTogether(new long[] {span.length()}, stream));
    if (loans != null) {
      arenas.add(loans.getFirst());
    }
    return loans == null || planner.withinLimit(entry.owner(), span.length(), _ -> true) != null
        ? null
        : take(entry, span, loans.getFirst().offset());
  }

  /**
   * Frees a run of memory, and room under some scopes' limits.
   *
   * @return its offset, with the lock held since; or -1
   */
  long makeRoom(
      Collection<Map.Entry<Owner, Long>> bytes, long size, Object family, boolean mayBorrow) {
    return makeRoom(bytes, size, family, mayBorrow, _ -> true, false);
  }

  /** The same among some victims. No plan will come for a step in which a tensor grows. */
  private long makeRoom(
      Collection<Map.Entry<Owner, Long>> bytes,
      long size,
      Object family,
      boolean mayBorrow,
      Predicate<Frame> eligible,
      boolean isForGrowth) {
    Predicate<Frame> mayLeave = eligible;
    HostRoom.Full full = null;
    boolean borrows = mayBorrow;
    boolean triesRest = true;
    long vacatedAtBorrow = 0;
    while (true) {
      Verdict verdict = withinLimits(bytes, mayLeave);
      if (verdict == null) {
        Predicate<Fence> isClear = Clearance.of(family);
        Space.Spot spot = planner.free(size, isClear);
        if (spot != null) {
          return spot.offset();
        }
        long vacated = frames.fixedSpace().freeBytes();
        borrows |= mayBorrow && vacated > vacatedAtBorrow;
        boolean canBorrow = borrows && !trading.isUnderWay() && arenas.mayBorrow(size);
        if (!canBorrow && triesRest && !trading.isUnderWay()) {
          triesRest = false;
          if (arenas.borrowRest(size, with.link.anyStream(family))) {
            continue;
          }
        }
        boolean shouldMove =
            full != null
                || (isForGrowth && with.table.usedBytes() <= frames.space().totalBytes())
                || isWorthCompacting(size, family);
        verdict =
            planner.place(
                new Need(size, isClear, mayLeave, false, canBorrow, shouldMove, slack.bytes()));
      }
      switch (verdict) {
        case Verdict.Ready(List<Operation> operations) -> {
          Progress progress = evictions.carryOut(operations, true, mayLeave);
          if (progress == Progress.MADE
              && operations.getLast() instanceof Operation.Take(long offset)) {
            return offset;
          }
          if (progress == Progress.FULL) {
            full = new HostRoom.Full(evictions.stuckBytes());
            mayLeave = eligible.and(Frame::leavesForFree);
          } else if (progress != Progress.MADE) {
            evictions.await(progress);
          }
        }
        case Verdict.Wait _ -> {
          borrows =
              arenas.borrow(size, with.link.anyStream(family), true) && clearBehind(size, family);
          vacatedAtBorrow = frames.fixedSpace().freeBytes();
        }
        case Verdict.Refuse _ -> {
          if (!with.filler.isLoading()) {
            if (full != null && arenas.freeBytes() + with.lending.lendableBytes() < size) {
              throw full;
            }
            return -1;
          }
          with.await(Tier.DISK);
        }
      }
    }
  }

  /** Not in a step that repeats, which would need it every time, and is better planned. */
  private boolean isWorthCompacting(long size, Object family) {
    Space space = frames.space();
    boolean allFits = with.table.usedBytes() + size <= space.totalBytes();
    return (allFits || space.freeBytes() - size > space.totalBytes() / TOLERATED_GAPS_DIVISOR)
        && !(family instanceof Timeline stream && outlook.period(stream) > 0);
  }

  /** Whether borrowing again could help: not if what was lent is there, but behind a stranger. */
  private boolean clearBehind(long size, Object family) {
    return planner.free(size, Space.ANY_USE) == null
        || planner.free(size, Clearance.of(family)) != null;
  }

  private @Nullable Verdict withinLimits(
      Collection<Map.Entry<Owner, Long>> bytes, Predicate<Frame> mayLeave) {
    for (Map.Entry<Owner, Long> own : bytes) {
      Verdict verdict = planner.withinLimit(own.getKey(), own.getValue(), mayLeave);
      if (verdict != null) {
        return verdict;
      }
    }
    return null;
  }

  /** Evicts until some scopes' limits have room for more bytes. False if pins are in the way. */
  boolean evictWithinLimits(Collection<Map.Entry<Owner, Long>> bytes) {
    for (Verdict verdict = withinLimits(bytes, _ -> true);
        verdict != null;
        verdict = withinLimits(bytes, _ -> true)) {
      if (!carryOut(verdict)) {
        return false;
      }
    }
    return true;
  }

  /** Evicts an owner's best victim, waiting for the host if need be. False if there is none. */
  boolean evictOne(Owner owner) {
    return carryOut(planner.evictOne(owner, _ -> true));
  }

  private boolean carryOut(Verdict verdict) {
    if (verdict instanceof Verdict.Ready(List<Operation> operations)) {
      Progress progress = evictions.carryOut(operations, true, _ -> true);
      if (progress != Progress.MADE) {
        evictions.await(progress);
      }
    } else if (with.filler.isLoading()) {
      with.await(Tier.DISK);
    } else {
      return false;
    }
    return true;
  }

  /**
   * Gives the pool memory beside its small buffers, or else a granule for them, if that is easy.
   */
  void makeRoomApart(long byteSize) {
    long size = Span.alignUp(Math.max(1, byteSize), geometry.unit());
    Collection<Slot> beside = frames.space().slotsIn(with.lending.offsetsOfSmallBuffers());
    Verdict verdict = planner.firstAmong(beside, size, Clearance.of(this));
    if (beside.stream().mapToLong(Slot::size).sum() < with.lending.granuleBytes() / 2
        && !(verdict instanceof Verdict.Ready)) {
      // So much is sure to hold a whole one.
      size = 2 * with.lending.granuleBytes();
      verdict = planner.place(new Need(size, Clearance.of(this), _ -> true, true, false, false, 0));
    }
    if (verdict instanceof Verdict.Ready(List<Operation> operations)
        && evictions.carryOut(operations, false, _ -> false) == Progress.MADE
        && operations.getLast() instanceof Operation.Take(long offset)) {
      arenas.giveBack(offset, size);
    }
  }

  /**
   * Gives the pool memory until an attempt of its own succeeds. Null if there is no more to give.
   */
  <T> @Nullable T reclaim(long byteSize, Supplier<@Nullable T> attempt) {
    long size = Span.alignUp(Math.max(1, byteSize), geometry.unit());
    var _ = with.lending.capacityBytes(false);
    // Only trading weighs regions against tensors here.
    if (geometry.canSlice()
        && (planner.free(size, Space.ANY_USE) != null
            || (tradableBytes() < size && frames.fixedSpace().totalBytes() == 0))) {
      long offset = makeRoom(List.of(), size, this, false);
      if (offset >= 0) {
        arenas.giveBack(offset, size);
        T result = monitor.unlockedGet(attempt);
        if (result != null) {
          return result;
        }
      }
    }
    return trading.trade(() -> attempt);
  }

  /** About how much idle memory could become one piece. Gaps within granules cannot. */
  private long tradableBytes() {
    long lendable = with.lending.lendableBytes();
    if (!with.lending.canRemap()) {
      return frames.space().idleArenaBytes() + lendable;
    }
    long wholeGranules = -with.lending.granuleBytes();
    return frames.space().largestFree(Integer.MAX_VALUE).stream()
            .mapToLong(free -> free.size() & wholeGranules)
            .sum()
        + (Math.max(0, lendable) & wholeGranules);
  }

  /**
   * Makes a pinned frame for a hint, if that costs no wait for the device or the host.
   *
   * @return null if there is no room, or if a frame serves the range by now
   */
  @Nullable Frame tryPlace(Entry entry, Span span, Object family, Predicate<Frame> mayLeave) {
    boolean borrows = true;
    while (Lookahead.canFetch(entry, span) && frames.serving(entry.body(), span) == null) {
      Span wider = entry.body().marks().keepResident() ? spanFor(entry, span) : span;
      long size = growth.slotBytes(entry, wider);
      Owner owner = entry.owner();
      if (wider.length() > owner.deviceLimit() - owner.keptBytes() - owner.pinnedBytes()) {
        return null;
      }
      Verdict verdict = planner.withinLimit(owner, wider.length(), mayLeave);
      if (verdict == null) {
        boolean mayBorrow = borrows && !trading.isUnderWay() && arenas.mayBorrow(size);
        verdict =
            planner.place(
                new Need(
                    size, Clearance.of(family), mayLeave, true, mayBorrow, false, slack.bytes()));
      }
      if (verdict instanceof Verdict.Ready(List<Operation> operations)) {
        Progress progress = evictions.carryOut(operations, false, mayLeave);
        if (progress == Progress.GROWING) {
          evictions.await(progress);
        } else if (progress != Progress.MADE) {
          return null;
        } else if (operations.getLast() instanceof Operation.Take(long offset)) {
          return take(entry, wider, offset, size);
        }
      } else if (verdict instanceof Verdict.Wait) {
        borrows =
            arenas.borrow(size, with.link.anyStream(family), false) && clearBehind(size, family);
      } else {
        return null;
      }
    }
    return null;
  }
}
