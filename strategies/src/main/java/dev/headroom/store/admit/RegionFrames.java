package dev.headroom.store.admit;

import dev.headroom.api.Tier;
import dev.headroom.order.Fence;
import dev.headroom.order.Timeline;
import dev.headroom.pool.internal.FixedRange;
import dev.headroom.pool.internal.Lending;
import dev.headroom.space.Slot;
import dev.headroom.space.Span;
import dev.headroom.store.table.Entry;
import dev.headroom.store.table.Frame;
import dev.headroom.store.table.Frames;
import dev.headroom.store.table.Owner;
import java.util.Collection;
import java.util.List;
import java.util.Map;
import java.util.NavigableMap;
import java.util.TreeMap;
import java.util.function.Supplier;
import org.jspecify.annotations.Nullable;

/**
 * The device memory behind a region: frames of whole granules, each at its own addresses. All are
 * pinned while anyone holds the region.
 */
final class RegionFrames {
  /** A frame is at most this part of the memory, so that a little room costs a little eviction. */
  private static final int FRAMES_PER_BUDGET = 16;

  private final Core core;
  private final Frames frames;
  private final View view;
  private final Entry entry;
  private final FixedRange range;
  private final long granule;

  /** By their starts. */
  private final NavigableMap<Long, Frame> held = new TreeMap<>();

  private long heldBytes;
  private int holders;
  private boolean isBorrowing;

  /** Whether a library may be using it, so that a new frame is scrubbed at once. */
  private boolean isInUse;

  /** What must end before a library may touch the newest frames. */
  private Fence unsettled = Fence.NONE;

  RegionFrames(Core core, View view, FixedRange range) {
    this.core = core;
    this.view = view;
    this.range = range;
    frames = core.frames;
    entry = view.entry();
    granule = entry.rowBytes();
  }

  void hold() {
    if (holders++ == 0) {
      for (Frame frame : entry.body().frames()) {
        frames.pin(frame);
        add(frame);
      }
    }
  }

  void letGo() {
    if (--holders == 0) {
      held.values().forEach(frames::unpin);
      held.clear();
      heldBytes = 0;
    }
  }

  private void add(Frame frame) {
    held.put(frame.span().start(), frame);
    heldBytes += frame.span().length();
  }

  long heldBytes() {
    return heldBytes;
  }

  Collection<Frame> all() {
    return held.values();
  }

  /** The frames that overlap a span. */
  Collection<Frame> over(Span span) {
    Map.Entry<Long, Frame> first = held.floorEntry(span.start());
    boolean overlaps = first != null && first.getValue().span().overlaps(span);
    return held.subMap(first != null && overlaps ? first.getKey() : span.start(), span.end())
        .values();
  }

  long lackingBytes(Span granules) {
    long lacking = granules.length();
    for (Frame frame : over(granules)) {
      lacking -= frame.span().intersection(granules).length();
    }
    return lacking;
  }

  /** The first run of some granules that has no frame; empty if there is none. */
  private Span firstLacking(Span granules) {
    long at = granules.start();
    while (at < granules.end()) {
      Map.Entry<Long, Frame> below = held.floorEntry(at);
      if (below == null || below.getValue().span().end() <= at) {
        Long next = held.higherKey(at);
        return new Span(at, next == null ? granules.end() : Math.min(next, granules.end()));
      }
      at = below.getValue().span().end();
    }
    return new Span(at, at);
  }

  /** Gives granules frames if they have only lately been vacated. It keeps the lock. */
  boolean retake(Span granules, Timeline stream) {
    for (Span run = firstLacking(granules); !run.isEmpty(); run = firstLacking(granules)) {
      Slot free = frames.fixedSpace().at(range.base() + run.start());
      Owner owner = entry.owner();
      Span span =
          free == null ? run : piece(run).intersection(new Span(0, free.end() - range.base()));
      if (free == null || span.length() > owner.deviceLimit() - owner.residentBytes()) {
        return false;
      }
      place(span, free, stream);
    }
    return true;
  }

  /** Gives granules frames, for which it evicts and waits. False if only leases are in the way. */
  boolean cover(Span granules, Timeline stream) {
    while (!retake(granules, stream)) {
      view.requireOpen();
      Span run = piece(firstLacking(granules));
      Owner owner = entry.owner();
      if (isBorrowing || core.arenas.isReturning()) {
        core.with.await(Tier.DEVICE);
      } else if (run.length() > owner.deviceLimit() - owner.residentBytes()
          ? !core.room.evictWithinLimits(List.of(Map.entry(owner, run.length())))
          : !borrow(run, stream)) {
        return false;
      }
      view.requireOpen();
    }
    return true;
  }

  private Span piece(Span run) {
    long share = core.pool.usableBudgetBytes() / FRAMES_PER_BUDGET;
    long most = Math.max(granule, share & -granule);
    return run.length() <= most ? run : new Span(run.start(), run.start() + most);
  }

  /** Borrows the start of a run, as far as the store does not have that. */
  private boolean borrow(Span run, Timeline stream) {
    long end = run.start() + granule;
    while (end < run.end() && frames.fixedSpace().at(range.base() + end) == null) {
      end += granule;
    }
    long size = end - run.start();
    boolean isLasting = !isInUse;
    Supplier<Lending.@Nullable Loan> lend = () -> range.lend(run.start(), size, isLasting, stream);
    isBorrowing = true;
    try {
      Lending.Loan loan = core.trading.isUnderWay() ? null : core.monitor.unlockedGet(lend);
      loan = loan != null ? loan : core.trading.trade(() -> lend);
      if (loan != null) {
        frames.fixedSpace().add(loan.arena(), loan.offset(), loan.size(), loan.earlierUse());
      }
      return loan != null;
    } finally {
      isBorrowing = false;
      core.monitor.signal();
    }
  }

  private void place(Span span, Slot free, Timeline stream) {
    if (span.end() > entry.byteSize()) {
      core.table.resize(entry, span.end() / granule, 0);
    }
    Frame frame = frames.place(entry, span, free, range.base() + span.start(), span.length());
    frames.noteLease(frame, view.item());
    if (isInUse) {
      try {
        Fence uses = frame.lastUse().and(core.with.filler.scrub(frame, stream));
        unsettled = uses.isFreeFor(stream) ? unsettled : unsettled.and(uses);
      } catch (RuntimeException e) {
        frames.unpin(frame);
        throw e;
      }
    }
    add(frame);
  }

  /** Waits until the host too may touch all frames, as after {@code cudaMalloc}. */
  void settle() {
    Fence awaited = unsettled;
    if (awaited != Fence.NONE) {
      core.monitor.unlocked(awaited::stall);
      unsettled = unsettled.unfinished();
    }
  }

  /** Zeroes what strangers have left, and holds a stream behind all work so far. */
  void order(Timeline stream) {
    for (Frame frame : held.values()) {
      var _ = core.with.filler.scrub(frame, stream);
      frame.holdBehindUses(stream);
    }
  }

  void setInUse(boolean inUse) {
    isInUse = inUse;
  }

  /** Frees the frames over granules that hold nothing. Their uses must have been noted. */
  void trim(Span idle) {
    for (Frame whole : List.copyOf(over(idle))) {
      if (!whole.isLoading()) {
        Frame frame = whole.span().start() < idle.start() ? split(whole, idle.start()) : whole;
        if (frame.span().end() > idle.end()) {
          var _ = split(frame, idle.end());
        }
        held.remove(frame.span().start());
        heldBytes -= frame.span().length();
        frames.unpin(frame);
      }
    }
  }

  private Frame split(Frame frame, long position) {
    Frame rest = frames.split(frame, position);
    held.put(position, rest);
    return rest;
  }

  /** Shortens its entry, so that the store's figures follow what is allocated. */
  void shorten(long liveEnd) {
    long end = Span.alignUp(liveEnd, granule);
    if (end < entry.byteSize()
        && !entry.hasWorkers()
        && !entry.isClosed()
        && (held.isEmpty() || held.lastEntry().getValue().span().end() <= end)) {
      core.table.revert(entry, new Span(end, entry.byteSize()));
      core.table.resize(entry, end / granule, 0);
    }
  }
}
