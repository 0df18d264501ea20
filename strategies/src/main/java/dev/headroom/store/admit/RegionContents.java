package dev.headroom.store.admit;

import dev.headroom.api.DeviceException;
import dev.headroom.order.Fence;
import dev.headroom.order.Timeline;
import dev.headroom.space.Heap;
import dev.headroom.space.Span;
import dev.headroom.store.move.Filler;
import dev.headroom.store.plan.Demand;
import dev.headroom.store.table.Block;
import dev.headroom.store.table.Entry;
import dev.headroom.store.table.Frame;
import dev.headroom.store.table.Table;
import java.util.ArrayList;
import java.util.List;
import java.util.NavigableMap;
import java.util.TreeMap;
import org.jspecify.annotations.Nullable;

/**
 * A region's allocations as blocks of the table, which the rest of the store writes back, spills
 * and loads like a tensor's. Free bytes are backed, and never move. An allocation enters the table
 * when a lease closes, so memory that comes and goes within one costs it nothing.
 */
final class RegionContents {
  private final Core core;
  private final Table table;
  private final Entry entry;
  private final Heap<Piece> heap;
  private final RegionFrames frames;

  /** What was allocated under read leases, by its start. */
  private final NavigableMap<Long, Heap.Allocation<Piece>> working = new TreeMap<>();

  /** The closed leases that may have written that. They overlap, so the last is not enough. */
  private Fence workingWrites = Fence.NONE;

  /** The granules that a lease needs; null if that must be worked out again. */
  private @Nullable List<Span> needed;

  RegionContents(Core core, Entry entry, Heap<Piece> heap, RegionFrames frames) {
    this.core = core;
    this.entry = entry;
    this.heap = heap;
    this.frames = frames;
    table = core.table;
  }

  void add(Heap.Allocation<Piece> allocation, boolean isWorking) {
    allocation.note().state = Piece.State.FRESH;
    if (isWorking) {
      working.put(allocation.span().start(), allocation);
    }
  }

  /** Takes an allocation that was freed, and all the free bytes around it. */
  void remove(Heap.Allocation<Piece> allocation, Span gap) {
    Piece.State state = allocation.note().state;
    working.remove(allocation.span().start());
    if (state == Piece.State.IN_TABLE) {
      table.revert(entry, gap.intersection(entry.body().whole()));
    }
    if (state == Piece.State.IN_TABLE || state == Piece.State.OF_GRAPH) {
      noteLayoutChanged();
    }
  }

  void noteLayoutChanged() {
    needed = null;
  }

  /** Refuses what cannot be read, before anything is evicted for it. */
  void prepare(Claim claim) {
    if (claim.needsContents()) {
      DeviceException failure = workingWrites.failure();
      if (failure != null && hasLastingWorkingMemory()) {
        throw new DeviceException(
            "Region '%s' was lost when work on the device failed (%s); write it again"
                .formatted(entry.name(), failure.getMessage()),
            failure);
      }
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
        if (one.note().state == Piece.State.IN_TABLE || one.note().state == Piece.State.OF_GRAPH) {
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

  /** Makes a lease's stream wait for the contents, unless it replaces them. */
  void feed(RegionLease lease) {
    if (!lease.claim.needsContents()) {
      table.cancelLoads(entry.body(), entry.body().whole());
      return;
    }
    prepare(lease.claim);
    for (Block block : blocks()) {
      if (block.frame() != null) {
        block.feed(lease.timeline());
      }
    }
    if (hasLastingWorkingMemory()) {
      workingWrites.feed(lease.timeline());
    }
  }

  private boolean hasLastingWorkingMemory() {
    return working.values().stream()
        .anyMatch(one -> one.note().state == Piece.State.IN_TABLE && one.note().maker == null);
  }

  /** Tells the table what a lease that has closed may have changed. */
  void commit(RegionLease lease, long lastUse) {
    boolean isExclusive = lease.claim.isExclusive();
    Fence others = isExclusive || !hasLastingWorkingMemory() ? Fence.NONE : workingWrites;
    List<Span> changed = new ArrayList<>();
    for (Heap.Allocation<Piece> one : isExclusive ? heap.all() : working.values()) {
      Piece piece = one.note();
      if (piece.state == Piece.State.FRESH) {
        piece.state = Piece.State.IN_TABLE;
        noteLayoutChanged();
      }
      if (piece.state == Piece.State.IN_TABLE) {
        one.span().joinTo(changed);
      }
      piece.maker = piece.maker == lease ? null : piece.maker;
    }
    for (Span run : changed) {
      for (Frame frame : frames.over(run)) {
        Block block = table.write(entry.body(), frame.span().intersection(run), frame);
        table.noteWriter(block, lease.timeline(), lastUse);
      }
    }
    workingWrites = others.and(Fence.at(lease.timeline(), lastUse));
  }
}
