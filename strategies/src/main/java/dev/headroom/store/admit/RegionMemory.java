package dev.headroom.store.admit;

import dev.headroom.api.DeviceMemory;
import dev.headroom.api.OutOfBudgetException;
import dev.headroom.order.Fence;
import dev.headroom.order.Timeline;
import dev.headroom.pool.internal.FixedRange;
import dev.headroom.space.Heap;
import dev.headroom.space.Span;
import dev.headroom.store.Region;
import dev.headroom.store.table.Entry;
import dev.headroom.store.table.Extent;
import dev.headroom.store.table.Frame;
import dev.headroom.telemetry.internal.DeferredLog;
import java.util.ArrayList;
import java.util.List;
import org.jspecify.annotations.Nullable;

/**
 * What a library has allocated in a region, and the leases under which it does so.
 *
 * <p>Allocating and freeing touch only a {@link Heap}, as long as the granules have {@link
 * RegionFrames frames}. The table learns of {@link RegionContents contents} when a lease closes.
 */
public final class RegionMemory {
  private static final System.Logger LOG = DeferredLog.of(RegionMemory.class);

  /** No device has more, and sums of such sizes do not overflow. */
  private static final long LARGEST_BYTES = 1L << 56;

  final RegionFrames frames;
  final RegionContents contents;
  private final Core core;
  private final View view;
  private final Entry entry;
  private final FixedRange range;
  private final long alignment;
  private final Heap<Piece> heap;
  private final Overflow overflow;
  private final GraphMemory graphs = new GraphMemory();
  private final List<RegionLease> leases = new ArrayList<>();

  private volatile long neededBytes;
  private long chargedBytes;

  /** What has overflowed, and has no place in the heap either. */
  private long homelessBytes;

  /** What the heap's granules came to when idle ones were last freed. */
  private long trimmedAtBytes;

  /** The work of the leases that have closed. */
  private Fence closedUses = Fence.NONE;

  /** The work that may still use freed memory. */
  private Fence freedUses = Fence.NONE;

  private boolean hasWarned;

  /** Makes a view of an entry with no rows stand for a region. */
  public RegionMemory(Core core, View view, FixedRange range) {
    this.core = core;
    this.view = view;
    this.range = range;
    entry = view.entry();
    alignment = Math.max(Region.ALIGNMENT, range.alignment());
    heap = new Heap<>(range.byteSize(), entry.rowBytes());
    frames = new RegionFrames(core, view, range);
    contents = new RegionContents(core, entry, heap, frames);
    overflow = new Overflow(core, entry);
    view.region = this;
  }

  public long liveBytes() {
    return heap.liveBytes() + homelessBytes;
  }

  public long overflowBytes() {
    return overflow.liveBytes();
  }

  /** The granules of its allocations, as of the last change. It needs no lock. */
  long neededBytes() {
    return neededBytes;
  }

  public long allocate(long byteSize) {
    RegionLease lease = leaseOfCaller();
    if (lease == null) {
      throw new IllegalStateException(
          "No lease is open on the %s; allocate under one".formatted(view));
    }
    long size = rounded(byteSize);
    Heap.Allocation<Piece> allocation = reserve(size, lease);
    try {
      return place(allocation, size, lease, false);
    } catch (RuntimeException e) {
      release(allocation);
      throw e;
    }
  }

  public long allocateOrOverflow(long byteSize) {
    RegionLease lease = leaseOfCaller();
    long size = rounded(byteSize);
    if (lease == null) {
      if (!hasWarned) {
        hasWarned = true;
        LOG.log(
            System.Logger.Level.WARNING,
            "A library allocates in the %s with no lease open, and so gets host memory"
                .formatted(view));
      }
      return overflow(null, size);
    }
    Heap.Allocation<Piece> allocation = reserve(size, lease);
    long unplaced = allocation == null ? size : 0;
    for (RegionLease open : leases) {
      open.notePeak(heap.touchedBytes() + homelessBytes + unplaced, liveBytes() + unplaced);
    }
    try {
      return place(allocation, size, lease, true);
    } catch (RuntimeException _) {
      // The lease has it, and throws it when it closes.
      long address = overflow(allocation, size);
      if (address == 0) {
        actingFor(lease).forEach(one -> one.noteUnserved(Span.alignUp(size, entry.rowBytes())));
      }
      return address;
    }
  }

  private long rounded(long byteSize) {
    return Span.alignUp(Math.clamp(byteSize, 1, LARGEST_BYTES), alignment);
  }

  /** The lease that this thread acquired, or else any. */
  private @Nullable RegionLease leaseOfCaller() {
    for (int i = leases.size() - 1; i > 0; i--) {
      if (isCallers(leases.get(i))) {
        return leases.get(i);
      }
    }
    return leases.isEmpty() ? null : leases.getFirst();
  }

  private static boolean isCallers(RegionLease lease) {
    return lease.grant.holder == Thread.currentThread();
  }

  /** The leases for which a thread may be acting: a library's own threads do not say. */
  private List<RegionLease> actingFor(RegionLease lease) {
    return isCallers(lease) ? List.of(lease) : leases;
  }

  private Heap.@Nullable Allocation<Piece> reserve(long size, RegionLease lease) {
    if (graphs.isOpen() && !graphs.continues(capturerOf(lease))) {
      keepCaptured();
    }
    Heap.Allocation<Piece> allocation = heap.allocate(size, new Piece(Piece.State.UNPLACED, lease));
    lease.ownBytes += allocation == null ? 0 : size;
    return allocation;
  }

  private @Nullable Timeline capturerOf(RegionLease lease) {
    for (RegionLease one : actingFor(lease)) {
      if (one.grant.stream().isCapturing()) {
        return one.timeline();
      }
    }
    return null;
  }

  private boolean isAnyCapturing() {
    return leases.stream().anyMatch(one -> one.grant.stream().isCapturing());
  }

  /** Finds memory for an allocation, and returns its address. */
  private long place(
      Heap.@Nullable Allocation<Piece> allocation,
      long size,
      RegionLease lease,
      boolean notesFailure) {
    Span granules = allocation == null ? new Span(0, 0) : heap.granulesOver(allocation.span());
    Fence earlierUses = freedUses;
    boolean isCharged = false;
    frames.hold();
    try {
      view.charge(size);
      isCharged = true;
      if (allocation == null) {
        throw beyondAddresses(size);
      }
      if (!frames.retake(granules, lease.timeline())) {
        core.explaining(new RegionGrowth(core, this, lease, granules)::serve);
      }
      frames.settle();
      if (!earlierUses.isFreeFor(lease.timeline()) && isAnyCapturing()) {
        // A capture can neither wait for another stream nor be waited for, so the host waits.
        core.monitor.unlocked(earlierUses.without(lease.timeline())::stall);
      }
      view.requireOpen();
      if (leases.isEmpty()) {
        throw new IllegalStateException("The lease on the %s was closed meanwhile".formatted(view));
      }
      for (RegionLease one : actingFor(lease)) {
        earlierUses.hold(one.timeline());
      }
      chargedBytes += size;
      neededBytes = heap.touchedBytes();
      contents.add(allocation, !leases.getFirst().claim.isExclusive());
      return range.address() + allocation.span().start();
    } catch (RuntimeException e) {
      long lacking = allocation == null ? size : frames.lackingBytes(granules);
      long own = isCharged ? frames.heldBytes() + lacking : chargedBytes + size;
      view.charge(isCharged ? -size : 0);
      for (RegionLease one : notesFailure ? actingFor(lease) : List.<RegionLease>of()) {
        one.noteFailure(e, own, !isCharged);
      }
      throw e;
    } finally {
      frames.letGo();
    }
  }

  private OutOfBudgetException beyondAddresses(long size) {
    return core.pool.shortages.onDevice("an allocation in the " + view, new long[] {size});
  }

  private long overflow(Heap.@Nullable Allocation<Piece> shadow, long size) {
    Extent extent = null;
    try {
      extent = range.canAddressPinnedMemory() && !view.isClosed() ? overflow.take(size) : null;
    } catch (RuntimeException e) {
      LOG.log(System.Logger.Level.WARNING, "The host could not serve the " + view, e);
    }
    if (extent != null && view.isClosed()) {
      extent.free(Fence.NONE);
      return 0;
    }
    if (extent == null) {
      release(shadow);
      return 0;
    }
    homelessBytes += shadow == null ? size : 0;
    countOverflow(shadow, size);
    return overflow.add(new Overflow.Loan(extent, size, shadow));
  }

  public void free(long address) {
    RegionLease lease = leaseOfCaller();
    Timeline capturing = lease == null ? null : capturerOf(lease);
    Fence uses = closedUses;
    if (lease != null) {
      for (RegionLease one : actingFor(lease)) {
        // What a capture frees goes to no other stream before the graphs are forgotten.
        uses = one.timeline().equals(capturing) ? uses : uses.and(one.timeline().soFar());
      }
    }
    Heap.Allocation<Piece> allocation = placedAt(address);
    if (allocation != null) {
      if (capturing != null) {
        if (graphs.isOpen() && !graphs.continues(capturing)) {
          keepCaptured();
        }
        graphs.noteFreed(allocation.span(), capturing);
      }
      freedUses = freedUses.and(uses);
      release(allocation);
      if (lease == null) {
        trimWhileIdle();
      }
      return;
    }
    if (graphs.hasOverflow(address)) {
      throw unknown(address);
    }
    if (capturing != null && overflow.isLent(address)) {
      graphs.keepOverflow(address);
    } else {
      freeOverflow(address, uses);
    }
  }

  private void freeOverflow(long address, Fence uses) {
    Overflow.Loan loan = overflow.free(address, uses);
    if (loan == null) {
      throw unknown(address);
    }
    homelessBytes -= loan.shadow() == null ? loan.byteSize() : 0;
    countOverflow(loan.shadow(), -loan.byteSize());
    release(loan.shadow());
  }

  private static void countOverflow(Heap.@Nullable Allocation<Piece> shadow, long change) {
    RegionLease maker = shadow == null ? null : shadow.note().maker;
    if (maker != null) {
      maker.overflowBytes += change;
    }
  }

  private Heap.@Nullable Allocation<Piece> placedAt(long address) {
    Heap.Allocation<Piece> allocation = heap.at(address - range.address());
    Piece.State state = allocation == null ? null : allocation.note().state;
    return state == Piece.State.FRESH || state == Piece.State.IN_TABLE ? allocation : null;
  }

  private IllegalArgumentException unknown(long address) {
    return new IllegalArgumentException(
        "No allocation of the %s starts at 0x%x".formatted(view, address));
  }

  private void release(Heap.@Nullable Allocation<Piece> allocation) {
    if (allocation == null || view.isClosed()) {
      return;
    }
    Piece piece = allocation.note();
    long size = allocation.span().length();
    Span gap = heap.free(allocation);
    neededBytes = heap.touchedBytes();
    if (piece.maker != null) {
      piece.maker.ownBytes -= size;
    }
    if (piece.state != Piece.State.UNPLACED) {
      chargedBytes -= piece.state == Piece.State.OF_GRAPH ? 0 : size;
      view.charge(piece.state == Piece.State.OF_GRAPH ? 0 : -size);
      core.with.lending.closeView(piece.view);
    }
    contents.remove(allocation, gap);
  }

  private void keepCaptured() {
    if (graphs.keepIn(heap)) {
      contents.noteLayoutChanged();
      neededBytes = heap.touchedBytes();
    }
  }

  public void forgetGraphs() {
    keepCaptured();
    for (RegionLease lease : leases) {
      freedUses = freedUses.and(lease.timeline().soFar());
    }
    freedUses = freedUses.and(closedUses);
    graphs.forgetOverflow().forEach(address -> freeOverflow(address, freedUses));
    heap.all().stream()
        .filter(one -> one.note().state == Piece.State.OF_GRAPH)
        .toList()
        .forEach(this::release);
  }

  public DeviceMemory viewAt(long address) {
    Heap.Allocation<Piece> allocation = placedAt(address);
    if (allocation == null) {
      throw unknown(address);
    }
    Piece piece = allocation.note();
    Span span = allocation.span();
    piece.view = piece.view != null ? piece.view : range.view(span.start(), span.length());
    return piece.view;
  }

  /**
   * Its live bytes but for what other open leases have allocated, and for what overflowed before,
   * which will never need the device.
   */
  long bytesWithoutOthers(RegionLease lease) {
    long bytes = liveBytes() - overflowBytes();
    for (RegionLease open : leases) {
      bytes += open.overflowBytes - (open == lease ? 0 : open.ownBytes);
    }
    return bytes;
  }

  /** Frees the granules that hold nothing while leases are open, and tells if there were any. */
  boolean trim() {
    if (graphs.isOpen() || isAnyCapturing()) {
      return false;
    }
    long before = frames.heldBytes();
    for (Span idle : heap.idleGranules()) {
      for (Frame frame : frames.over(idle)) {
        leases.forEach(lease -> frame.noteUse(lease.timeline(), lease.timeline().nextPoint()));
      }
      frames.trim(idle);
    }
    return frames.heldBytes() < before;
  }

  /** Its frames are looked at only now and then, or freeing all would take quadratic time. */
  private void trimWhileIdle() {
    if (heap.touchedBytes() <= trimmedAtBytes - trimmedAtBytes / 8) {
      frames.hold();
      tidy();
      frames.letGo();
    }
  }

  private void tidy() {
    var _ = trim();
    frames.shorten(heap.end());
    trimmedAtBytes = heap.touchedBytes();
  }

  void order(RegionLease lease) {
    contents.feed(lease);
    frames.order(lease.timeline());
    // What has overflowed is in no frame.
    closedUses.hold(lease.timeline());
  }

  void granted(RegionLease lease) {
    if (!leases.isEmpty()) {
      leases.getFirst().hasShared = true;
      lease.hasShared = true;
    }
    leases.add(lease);
    frames.setInUse(true);
    frames.all().forEach(frame -> core.frames.noteLease(frame, view.item()));
    entry.owner().noteStream(lease.timeline());
    lease.notePeak(heap.touchedBytes(), liveBytes());
  }

  void closed(RegionLease lease, long lastUse) {
    Timeline stream = lease.timeline();
    leases.remove(lease);
    frames.setInUse(!leases.isEmpty());
    frames.all().forEach(frame -> frame.noteUse(stream, lastUse));
    closedUses = closedUses.unfinished().and(Fence.at(stream, lastUse));
    freedUses = freedUses.unfinished();
    keepCaptured();
    contents.commit(lease, lastUse);
    tidy();
  }

  /** Frees all that the table does not. No lease is open. */
  public void close() {
    heap.all().forEach(one -> core.with.lending.closeView(one.note().view));
    overflow.freeAll(closedUses);
    view.charge(-chargedBytes);
    chargedBytes = 0;
    range.close();
  }
}
