package dev.headroom.store.admit;

import dev.headroom.api.DeviceMemory;
import dev.headroom.api.OutOfBudgetException;
import dev.headroom.order.Fence;
import dev.headroom.order.Timeline;
import dev.headroom.pool.internal.FixedRange;
import dev.headroom.space.Heap;
import dev.headroom.space.Span;
import dev.headroom.store.Region;
import dev.headroom.store.move.Filler;
import dev.headroom.store.plan.Demand;
import dev.headroom.store.table.Block;
import dev.headroom.store.table.Entry;
import dev.headroom.store.table.Extent;
import dev.headroom.store.table.Frame;
import dev.headroom.store.table.Table;
import dev.headroom.telemetry.internal.DeferredLog;
import java.util.ArrayList;
import java.util.HashSet;
import java.util.List;
import java.util.Objects;
import java.util.OptionalLong;
import java.util.Set;
import org.jspecify.annotations.Nullable;

/**
 * What a library has allocated in a region, and the leases under which it does so.
 *
 * <p>Allocating and freeing touch only a {@link Heap}, as long as the granules have frames. The
 * table learns of an allocation when a lease closes, so memory that comes and goes within one costs
 * it nothing. From then on the allocation's bytes are blocks like a tensor's, which the rest of the
 * store writes back, spills and loads. Free bytes are backed, and never move.
 */
public final class RegionMemory {
  private static final System.Logger LOG = DeferredLog.of(RegionMemory.class);

  /** No device has more, and sums of such sizes do not overflow. */
  private static final long LARGEST_BYTES = 1L << 56;

  final RegionFrames frames;
  private final Core core;
  private final Table table;
  private final View view;
  private final Entry entry;
  private final FixedRange range;
  private final Heap<Piece> heap;
  private final Overflow overflow;
  private final List<RegionLease> leases = new ArrayList<>();

  /** The starts of what was allocated under read leases. */
  private final Set<Long> working = new HashSet<>();

  /** What was freed in a capture that may still be going on. */
  private final List<Span> captured = new ArrayList<>();

  /** The stream and the id of that capture, which alone may use it again. */
  private @Nullable Timeline capturer;

  private OptionalLong captureId = OptionalLong.empty();

  /** The addresses of overflow that was freed in a capture. */
  private final Set<Long> overflowOfGraphs = new HashSet<>();

  /** The granules that a lease needs; null if that must be worked out again. */
  private @Nullable List<Span> needed;

  private volatile long neededBytes;
  private long chargedBytes;

  /** What has overflowed, and has no place in the heap either. */
  private long homelessBytes;

  /** What the heap's granules came to when idle ones were last freed. */
  private long trimmedAtBytes;

  /** The work of the leases that have closed, and of those among them that wrote working memory. */
  private Fence closedUses = Fence.NONE;

  private Fence workingWrites = Fence.NONE;

  /** The work that may still use freed memory. */
  private Fence freedUses = Fence.NONE;

  private boolean hasWarned;

  private enum State {
    /** Its frames are being found, or it has overflowed. */
    UNPLACED,
    /** The table does not know of it. */
    FRESH,
    IN_TABLE,
    /** It was freed in a capture, and needs memory but has no contents. */
    OF_GRAPH
  }

  /** What is known of an allocation. */
  static final class Piece {
    private State state;
    private @Nullable RegionLease maker;
    private @Nullable DeviceMemory view;

    private Piece(State state, @Nullable RegionLease maker) {
      this.state = state;
      this.maker = maker;
    }
  }

  /** Makes a view of an entry with no rows stand for a region. */
  public RegionMemory(Core core, View view, FixedRange range) {
    this.core = core;
    this.view = view;
    this.range = range;
    table = core.table;
    entry = view.entry();
    heap = new Heap<>(range.byteSize(), entry.rowBytes());
    frames = new RegionFrames(core, view, range);
    overflow = new Overflow(core.with, entry.owner());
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
      return overflow(allocation, size);
    }
  }

  private static long rounded(long byteSize) {
    return Span.alignUp(Math.clamp(byteSize, 1, LARGEST_BYTES), Region.ALIGNMENT);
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
    if (!captured.isEmpty() && !continuesCapture(capturerOf(lease))) {
      keepCaptured();
    }
    Heap.Allocation<Piece> allocation = heap.allocate(size, new Piece(State.UNPLACED, lease));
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

  private boolean continuesCapture(@Nullable Timeline capturing) {
    return capturing != null
        && capturing.equals(capturer)
        && captureId.isPresent()
        && captureId.equals(capturing.stream().captureId());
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
      allocation.note().state = State.FRESH;
      chargedBytes += size;
      neededBytes = heap.touchedBytes();
      if (!leases.getFirst().claim.isExclusive()) {
        working.add(allocation.span().start());
      }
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
        if (!captured.isEmpty() && !continuesCapture(capturing)) {
          keepCaptured();
        }
        capturer = capturing;
        captureId = capturing.stream().captureId();
        captured.add(allocation.span());
      }
      freedUses = freedUses.and(uses);
      release(allocation);
      if (lease == null) {
        trimWhileIdle();
      }
      return;
    }
    if (overflowOfGraphs.contains(address)) {
      throw unknown(address);
    }
    if (capturing != null && overflow.isLent(address)) {
      overflowOfGraphs.add(address);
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

    release(loan.shadow());
  }

  private Heap.@Nullable Allocation<Piece> placedAt(long address) {
    Heap.Allocation<Piece> allocation = heap.at(address - range.address());
    State state = allocation == null ? null : allocation.note().state;
    return state == State.FRESH || state == State.IN_TABLE ? allocation : null;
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
    if (piece.state != State.UNPLACED) {
      chargedBytes -= piece.state == State.OF_GRAPH ? 0 : size;
      view.charge(piece.state == State.OF_GRAPH ? 0 : -size);
      working.remove(allocation.span().start());
      core.with.lending.closeView(piece.view);
    }
    if (piece.state == State.IN_TABLE) {
      table.revert(entry, gap.intersection(entry.body().whole()));
    }
    if (piece.state == State.IN_TABLE || piece.state == State.OF_GRAPH) {
      needed = null;
    }
  }

  /** A graph will use what was freed in its capture each time that it is launched. */
  private void keepCaptured() {
    captured.forEach(span -> heap.takeFreeParts(span, new Piece(State.OF_GRAPH, null)));
    captured.clear();
    needed = null;
    neededBytes = heap.touchedBytes();
  }

  public void forgetGraphs() {
    captured.clear();
    for (RegionLease lease : leases) {
      freedUses = freedUses.and(lease.timeline().soFar());
    }
    freedUses = freedUses.and(closedUses);
    overflowOfGraphs.forEach(address -> freeOverflow(address, freedUses));
    overflowOfGraphs.clear();
    heap.all().stream()
        .filter(one -> one.note().state == State.OF_GRAPH)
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

  /** Its live bytes but for what other open leases have allocated. */
  long bytesWithoutOthers(RegionLease lease) {
    long bytes = liveBytes();
    for (RegionLease other : leases) {
      bytes -= other == lease ? 0 : other.ownBytes;
    }
    return bytes;
  }

  /** Frees the granules that hold nothing while leases are open, and tells if there were any. */
  boolean trim() {
    if (!captured.isEmpty() || isAnyCapturing()) {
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

  /** Refuses what cannot be read, before anything is evicted for it. */
  void prepare(Claim claim) {
    if (claim.needsContents()) {
      blocks().forEach(block -> block.requireValue(entry.name()));
    }
  }

  private List<Block> blocks() {
    return entry.body().blocksIn(entry.body().whole());
  }

  private List<Span> needed() {
    if (needed == null) {
      needed = new ArrayList<>();
      for (Heap.Allocation<Piece> one : heap.all()) {
        if (one.note().state == State.IN_TABLE || one.note().state == State.OF_GRAPH) {
          heap.granulesOver(one.span()).joinTo(needed);
        }
      }
    }
    return needed;
  }

  /** Whether a holder has all the frames that it needs. */
  boolean isCovered() {
    return needed().stream().allMatch(run -> frames.lackingBytes(run) == 0);
  }

  void addTo(Demand demand) {
    long all = needed().stream().mapToLong(Span::length).sum();
    demand.add(entry.owner(), all, needed().stream().mapToLong(frames::lackingBytes).sum());
  }

  boolean place(Timeline stream) {
    for (Span run : needed()) {
      if (!frames.cover(run, stream)) {
        return false;
      }
    }
    return true;
  }

  /** Returns once all contents are on their way, with the work after which they are there. */
  Fence fill(RegionLease lease) {
    Fence ready = Fence.NONE;
    while (lease.claim.needsContents()) {
      List<Span> absent = new ArrayList<>();
      for (Block block : blocks()) {
        if (block.frame() == null ? !block.isBacked() : block.arrival().failure() != null) {
          block.span().joinTo(absent);
        }
      }
      if (absent.isEmpty()) {
        break;
      }
      Filler.Batch batch = core.with.filler.batch(lease.timeline(), false);
      for (Span run : absent) {
        for (Frame frame : frames.over(run)) {
          var _ = batch.fill(entry, frame, frame.span().intersection(run));
        }
      }
      ready = ready.and(batch.finish());
      if (batch.loads().isEmpty()) {
        break;
      }
      core.awaitLoads(batch.loads(), lease.grant::requireWanted);
    }
    return ready;
  }

  void order(RegionLease lease) {
    if (lease.claim.needsContents()) {
      prepare(lease.claim);
      for (Block block : blocks()) {
        if (block.frame() != null) {
          block.feed(lease.timeline());
        }
      }
    } else {
      table.cancelLoads(entry.body(), entry.body().whole());
    }
    frames.order(lease.timeline());
    // It may have overflowed, and so be in no frame.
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

  /** Tells the table what a lease may have changed. */
  void closed(RegionLease lease, long lastUse) {
    Timeline stream = lease.timeline();
    leases.remove(lease);
    frames.setInUse(!leases.isEmpty());
    frames.all().forEach(frame -> frame.noteUse(stream, lastUse));
    closedUses = closedUses.unfinished().and(Fence.at(stream, lastUse));
    freedUses = freedUses.unfinished();
    if (!captured.isEmpty()) {
      keepCaptured();
    }
    boolean isExclusive = lease.claim.isExclusive();
    Fence others = Fence.NONE;
    List<Span> changed = new ArrayList<>();
    for (Heap.Allocation<Piece> one : isExclusive ? heap.all() : workingInOrder()) {
      Piece piece = one.note();
      if (piece.state == State.FRESH) {
        piece.state = State.IN_TABLE;
        needed = null;
      } else if (piece.state == State.IN_TABLE && !isExclusive) {
        // Read leases overlap, so the last to close need not be the last to write.
        others = workingWrites;
      }
      if (piece.state == State.IN_TABLE) {
        one.span().joinTo(changed);
      }
      piece.maker = piece.maker == lease ? null : piece.maker;
    }
    for (Span run : changed) {
      for (Frame frame : frames.over(run)) {
        Block block = table.write(entry.body(), frame.span().intersection(run), frame);
        table.noteWriter(block, stream, lastUse);
        table.noteOtherWriters(block, others);
      }
    }
    workingWrites = others.and(Fence.at(stream, lastUse));
    tidy();
  }

  private List<Heap.Allocation<Piece>> workingInOrder() {
    List<Heap.Allocation<Piece>> sorted = new ArrayList<>();
    working.stream().sorted().forEach(start -> sorted.add(Objects.requireNonNull(heap.at(start))));
    return sorted;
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
