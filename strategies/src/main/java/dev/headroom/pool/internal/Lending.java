package dev.headroom.pool.internal;

import dev.headroom.api.DeviceMemory;
import dev.headroom.order.Fence;
import dev.headroom.order.Timeline;
import dev.headroom.space.Slot;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.NavigableMap;
import java.util.Objects;
import java.util.TreeMap;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/**
 * Lends large spans of the commons to one borrower, which cuts them up itself and gives back any
 * part. The borrower tells what it occupies, so that the pool's figures, log and debug mode cover
 * that too.
 *
 * <p>Lending and taking back may wait for the pool's locks and for the driver. The other methods
 * wait at most for a buffer's fast path, and are called under the borrower's lock.
 */
public final class Lending {
  private final DevicePool pool;
  private final Lanes lanes;
  private final Sizes sizes;
  private final Tap tap;

  /** What is out, by offset. Needs every lock. */
  private final NavigableMap<Long, Span> lent = new TreeMap<>();

  private volatile long lentBytes;

  /**
   * The largest buffer that was lately taken beside leases, for which room is left in one piece.
   */
  private volatile long workspaceBytes;

  /** The largest buffer since the last review. A race loses one, which costs only an eviction. */
  private volatile long largestBufferBytes;

  private long reviewedAllocations;

  // Written by the borrower alone. The pool reads them without its lock, as figures.
  private final long[] occupiedByClass = new long[Long.SIZE];
  private long compactedBytes;
  private long lastOccupiedAt;
  private long bufferBytes;
  private long bufferAllocations;

  /** Memory that is now the borrower's. */
  public record Loan(Object arena, long offset, long size, Fence earlierUse) {}

  Lending(DevicePool pool) {
    this.pool = pool;
    lanes = pool.lanes;
    sizes = pool.sizes;
    tap = pool.tap;
  }

  /** What the offsets and sizes of slots are multiples of. */
  public long unit() {
    return sizes.unit;
  }

  public long guardBytes() {
    return sizes.guard;
  }

  /** Whether the debug mode watches the bytes behind each block. */
  public boolean isInspected() {
    return pool.inspector() != null;
  }

  public boolean canSlice() {
    return sizes.canSplit;
  }

  /** Whether memory that is given back can serve a request of any shape. */
  public boolean canRemap() {
    return pool.virtual;
  }

  /** The least that can be mapped. */
  public long granuleBytes() {
    return pool.granules.smallestBytes();
  }

  /** The offsets of the granules that a slot lies in; empty if memory cannot be remapped. */
  public dev.headroom.space.Span granulesOver(Slot slot) {
    Segment segment = (Segment) slot.arena();
    if (!segment.isVirtual) {
      return new dev.headroom.space.Span(slot.offset(), slot.offset());
    }
    long start = slot.offset() - (slot.offset() - segment.base) % granuleBytes();
    return new dev.headroom.space.Span(
        start, start + Sizes.roundUp(slot.end() - start, granuleBytes()));
  }

  /** The most that one loan can be. */
  public long largestBytes() {
    return pool.virtual ? Long.MAX_VALUE : sizes.largest;
  }

  /** Whether a slot lies at the start of a range from {@link #lendRange} with so many addresses. */
  public boolean startsRange(Slot slot, long byteSize) {
    Segment segment = (Segment) slot.arena();
    return pool.virtual
        && Granules.isPrivate(segment)
        && slot.offset() == segment.base
        && segment.size >= Math.min(byteSize, pool.supply.ledger.limit() & -granuleBytes());
  }

  /** Lends whole granules at the start of new addresses, where no other loan gets mapped. */
  public @Nullable Loan lendRange(long size, long mostBytes, Timeline user) {
    return lanes.<@Nullable Loan>withAll(
        () -> {
          pool.requireOpen();
          Segment range =
              pool.granules.reservePrivate(
                  Math.max(size, Math.min(mostBytes, pool.supply.ledger.limit())));
          return range == null ? null : lendAt(range, range.base, size, user);
        });
  }

  /**
   * Lends whole granules at addresses of a slot's range, unless those are taken. It never blocks.
   */
  public @Nullable Loan lendAt(Slot slot, long offset, long size, Timeline user) {
    return lanes.<@Nullable Loan>withAll(() -> lendAt((Segment) slot.arena(), offset, size, user));
  }

  private @Nullable Loan lendAt(Segment range, long offset, long size, Timeline user) {
    pool.requireOpen();
    Request request = pool.slowPath.request(lanes.commons, user, size);
    Spot spot = pool.granules.mapAt(range, offset, request, granuleBytes());
    if (spot == null) {
      return null;
    }
    Fence earlierUse = lanes.pending.over(offset, size);
    lanes.pending.remove(offset, size);
    lanes.commons.tally.missed();
    return takeOver(lanes.commons.take(spot.free(), offset, size), earlierUse);
  }

  /** What the budget leaves beside buffers. It may be a little out of date, unless it may wait. */
  public long capacityBytes(boolean mayWait) {
    if (mayWait) {
      lanes.runWithAll(this::lookAtBuffers);
    } else {
      lanes.runIfFree(this::lookAtBuffers);
    }
    return pool.supply.ledger.limit() - bufferBytes;
  }

  private void lookAtBuffers() {
    Tally buffers = lanes.buffers();
    bufferBytes = buffers.liveBytes;
    bufferAllocations = buffers.allocations;
  }

  /** About how much more could be lent, as of the last {@link #capacityBytes}. */
  public long lendableBytes() {
    return pool.supply.ledger.limit() - sizes.charge(0) - bufferBytes - lentBytes - workspaceBytes;
  }

  /** Leaves room for a buffer of this size from now on, as it keeps taking memory back. */
  public void leaveRoomFor(long size) {
    lanes.runWithAll(
        () -> workspaceBytes = Math.max(workspaceBytes, Sizes.roundUp(size, sizes.unit)));
  }

  void noteBuffer(long size) {
    if (size > largestBufferBytes) {
      largestBufferBytes = size;
    }
  }

  /**
   * Leaves room only for such buffers as were taken between the last review and {@link
   * #capacityBytes}.
   */
  public void reviewRoom() {
    if (bufferAllocations == reviewedAllocations) {
      workspaceBytes = 0;
    } else if (pool.virtual) {
      // Elsewhere, leased tensors could keep a rare large one from ever fitting again.
      workspaceBytes = Math.min(workspaceBytes, largestBufferBytes);
    }
    reviewedAllocations = bufferAllocations;
    largestBufferBytes = 0;
  }

  /** Called before a buffer takes the slow path, with no lock held. */
  void beforeBuffer(long size) {
    if (lentBytes > 0) {
      if (size > workspaceBytes && pool.reclaimer().hasLeases()) {
        leaveRoomFor(size);
      }
      // Or an empty pool would have to place around arenas that hold nothing.
      if (lanes.commons.tally.liveBytes == 0) {
        pool.reclaimer().returnIdle();
      }
    }
  }

  /** Asks for what is unused, if the borrower has occupied nothing for a time. Needs no lock. */
  void recallIfIdleFor(long nanos) {
    if (lentBytes > 0 && lanes.activity.advance() - lastOccupiedAt >= nanos) {
      pool.reclaimer().returnIdle();
    }
  }

  /**
   * Lends about as much as is wanted in one piece, but at least a size, and leaves buffers the room
   * that they have lately needed.
   *
   * @param mayBlock whether the caller may be made to wait for the device
   * @return null if only giving something back can help
   */
  public @Nullable Loan lend(long least, long wanted, Timeline firstUser, boolean mayBlock) {
    Loan workspace =
        workspaceBytes > 0 && sizes.canSplit ? take(workspaceBytes, firstUser, false) : null;
    try {
      long size = largestCosting(Math.min(wanted, sizes.largest));
      for (; size > least && sizes.canSplit; size = largestCosting(size - size / 4)) {
        Loan loan = take(size, firstUser, false);
        if (loan != null) {
          return loan;
        }
      }
      return take(least, firstUser, mayBlock);
    } finally {
      if (workspace != null) {
        takeBack(workspace.offset, workspace.size, workspace.earlierUse);
      }
    }
  }

  /**
   * Lends the gaps between loans that are too small for a size, or for the room that buffers need.
   * Only the borrower can close them, by moving what lies around them.
   */
  public List<Loan> lendGaps(long size) {
    long limit = workspaceBytes > 0 ? Math.min(size, workspaceBytes) : size;
    return lanes.withAll(
        () -> {
          List<Loan> loans = new ArrayList<>();
          for (Span free : lanes.commons.freeSpans()) {
            if (free.size < limit && isBetweenLoans(free)) {
              Fence earlierUse = lanes.pending.remove(free.offset, free.size);
              loans.add(takeOver(lanes.commons.take(free, free.offset, free.size), earlierUse));
            }
          }
          return loans;
        });
  }

  private boolean isBetweenLoans(Span free) {
    return free.segment.zone != Zone.SMALL
        && !Granules.isPrivate(free.segment)
        && equals(free.previous.holder)
        && equals(free.next.holder);
  }

  /** Lends all that it can in one piece, and waits for the device if that takes new memory. */
  public @Nullable Loan lendAll(Timeline firstUser) {
    long size = largestCosting(Math.min(Math.max(0, lendableBytes()), sizes.largest));
    return size == 0 ? null : take(size, firstUser, true);
  }

  /** The largest size in whole units that takes no more than so much of the budget. */
  private long largestCosting(long bytes) {
    long low = 0;
    long high = bytes / sizes.unit;
    while (low < high) {
      long middle = (low + high + 1) >>> 1;
      if (sizes.charge(middle * sizes.unit) <= bytes) {
        low = middle;
      } else {
        high = middle - 1;
      }
    }
    return low * sizes.unit;
  }

  private @Nullable Loan take(long size, Timeline user, boolean mayBlock) {
    return pool.slowPath.attempt(
        () -> pool.slowPath.request(lanes.commons, user, size), mayBlock, this::issue);
  }

  /**
   * Lends memory for each of several blocks, or for none, at whatever cost. It succeeds whenever
   * nothing is live or lent, and the budget is at least {@link DevicePool#sufficientBudget}.
   */
  public @Nullable List<Loan> lendTogether(long[] byteSizes, Timeline firstUser) {
    List<Loan> loans = new ArrayList<>();
    try {
      for (long byteSize : byteSizes) {
        Loan loan = take(sizes.block(byteSize), firstUser, true);
        if (loan == null) {
          break;
        }
        loans.add(loan);
      }
    } finally {
      if (loans.size() < byteSizes.length) {
        loans.forEach(loan -> takeBack(loan.offset, loan.size, loan.earlierUse));
      }
    }
    if (loans.size() == byteSizes.length || byteSizes.length == 1) {
      return loans.size() == byteSizes.length ? loans : null;
    }
    return lanes.<@Nullable List<Loan>>withAll(
        () -> {
          List<Together.Placed> placed = pool.slowPath.takeTogether(byteSizes, firstUser);
          return placed == null
              ? null
              : placed.stream().map(one -> issue(one.span(), one.request())).toList();
        });
  }

  private Loan issue(Span span, Request request) {
    return takeOver(span, request.earlierUse);
  }

  /** Lends a taken span of the commons. Needs every lock. */
  Loan takeOver(Span span, Fence earlierUse) {
    span.holder = this;
    span.territory = null;
    lent.put(span.offset, span);
    addLent(span.size);
    lanes.activity.note();
    return new Loan(span.segment, span.offset, span.size, earlierUse);
  }

  @SuppressWarnings("NonAtomicVolatileUpdate") // Under every lock.
  private void addLent(long bytes) {
    lentBytes += bytes;
    // It stays set while the borrower trades nearly all of its memory.
    lanes.isMostlyLent =
        pool.virtual && lentBytes > (lanes.isMostlyLent ? 0 : pool.supply.ledger.limit() / 2);
  }

  /** Whether a buffer of a size belongs in the granules of other small ones. */
  public boolean keepsApart(long size) {
    return lanes.isMostlyLent && size <= Zone.LARGEST_KEPT_APART_BYTES;
  }

  /** The offsets of those granules; empty if there are none yet. */
  public dev.headroom.space.Span offsetsOfSmallBuffers() {
    return pool.granules.smallOffsets;
  }

  /** Takes back any part of what is lent. Its memory is reused only after the fence. */
  public void takeBack(long offset, long size, Fence lastUse) {
    lanes.runWithAll(
        () -> {
          for (long at = offset; at < offset + size && !pool.supply.closed; ) {
            Span span = Objects.requireNonNull(lent.floorEntry(at)).getValue();
            span = span.offset < at ? cut(span, at) : span;
            if (span.end() > offset + size) {
              var _ = cut(span, offset + size);
            }
            at = span.end();
            lent.remove(span.offset);
            addLent(-span.size);
            span.holder = null;
            span.freedAt = Math.min(lastOccupiedAt, lanes.activity.note());
            lanes.releaseToCommons(span, lastUse);
          }
        });
  }

  private Span cut(Span span, long offset) {
    Span tail = lanes.commons.splitOff(span, offset);
    tail.holder = this;
    lent.put(offset, tail);
    return tail;
  }

  /** Stand-ins for the ranges at some offsets, with their sizes. Needs every lock. */
  Stream<Span> spansAt(Map<Long, Long> sizesByOffset) {
    return sizesByOffset.entrySet().stream()
        .flatMap(
            range ->
                Stream.ofNullable(lent.floorEntry(range.getKey()))
                    .map(
                        loan ->
                            Span.gap(loan.getValue().segment, range.getKey(), range.getValue())));
  }

  /** A view of so many bytes of a slot, after its guard, for {@link #closeView}. */
  public DeviceMemory view(Slot slot, long byteSize) {
    Segment segment = (Segment) slot.arena();
    return sizes.canSplit
        ? segment.slice(slot.offset() + (segment.isFixed ? 0 : sizes.guard), byteSize)
        : segment.memory;
  }

  /** A view of any bytes of a slot's arena, counted from the slot's start, guard included. */
  public DeviceMemory view(Slot slot, long start, long byteSize) {
    Segment segment = (Segment) slot.arena();
    return sizes.canSplit ? segment.slice(slot.offset() + start, byteSize) : segment.memory;
  }

  public void closeView(@Nullable DeviceMemory view) {
    if (view != null) {
      sizes.closeView(view);
    }
  }

  /** Counts a slot as live. */
  public void occupied(Slot slot) {
    lanes.commons.tally.allocated(slot.size());
    count(slot, 1);
    notePeak();
  }

  /** The pool may be busy, so this is tried again before the bytes go. */
  private void notePeak() {
    if (!lanes.commons.tally.allows(0)) {
      lanes.runIfFree(lanes::settlePeak);
    }
  }

  public void vacated(Slot slot) {
    notePeak();
    lanes.commons.tally.freed(slot.size());
    count(slot, -1);
    if (tap.followsBlocks()) {
      tap.freed(standIn(slot));
    }
  }

  private void count(Slot slot, int change) {
    occupiedByClass[Long.numberOfTrailingZeros(Figures.sizeClassOf(slot.size()))] += change;
    lastOccupiedAt = lanes.activity.note();
  }

  /** Whether the log or the debug mode must be told what each slot holds. */
  public boolean followsBlocks() {
    return tap.followsBlocks();
  }

  public void describe(Slot slot, long streamId, Tenant tenant) {
    tap.allocated(standIn(slot), streamId, tenant);
  }

  /** Called before something is moved into a slot. */
  public void reusing(Slot slot) {
    tap.reusing(slot.offset(), slot.size());
  }

  /** Called once the copy is enqueued. */
  public void moved(long from, Slot to) {
    compactedBytes += to.size();
    tap.moved(from, standIn(to));
  }

  long compactedBytes() {
    return compactedBytes;
  }

  /** A bit for each size class that is occupied. */
  long sizeClasses() {
    long classes = 0;
    for (int bit = 0; bit < Long.SIZE; bit++) {
      classes |= occupiedByClass[bit] > 0 ? 1L << bit : 0;
    }
    return classes;
  }

  private static Span standIn(Slot slot) {
    return Span.gap((Segment) slot.arena(), slot.offset(), slot.size());
  }
}
