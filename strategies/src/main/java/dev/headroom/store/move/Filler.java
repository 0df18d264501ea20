package dev.headroom.store.move;

import dev.headroom.api.DeviceException;
import dev.headroom.api.OutOfBudgetException;
import dev.headroom.api.Tier;
import dev.headroom.order.Fence;
import dev.headroom.order.Timeline;
import dev.headroom.pool.internal.Lending;
import dev.headroom.space.Slot;
import dev.headroom.space.Space;
import dev.headroom.space.Span;
import dev.headroom.store.table.Block;
import dev.headroom.store.table.Body;
import dev.headroom.store.table.Entry;
import dev.headroom.store.table.Frame;
import dev.headroom.store.table.Load;
import dev.headroom.store.table.Page;
import dev.headroom.store.table.Table;
import dev.headroom.telemetry.log.LogEvent;
import java.util.ArrayList;
import java.util.List;
import java.util.Objects;
import org.jspecify.annotations.Nullable;

/** Brings blocks into frames, from wherever they are, and moves frames within the device. */
public final class Filler {
  private static final int TRIES_OF_A_SLIDE = 16;

  private final Table table;
  private final Link link;
  private final Loader loader;
  private final DeviceGather gather;
  private final Lending lending;
  private final Journal journal;
  private int otherFills;

  Filler(Table table, Link link, Loader loader, Lending lending, Journal journal) {
    this.table = table;
    this.link = link;
    this.loader = loader;
    gather = new DeviceGather(link, journal);
    this.lending = lending;
    this.journal = journal;
  }

  /** Whether loads are under way, whose pins will go by themselves. */
  public boolean isLoading() {
    return loader.isRunning() || otherFills > 0;
  }

  /** Counts workers that pin a frame while they fill it themselves. */
  public void countFills(int change) {
    otherFills += change;
  }

  /** Starts filling frames for one user. The lock is held until the batch is finished. */
  public Batch batch(Object family, boolean isHint) {
    return new Batch(family, isHint);
  }

  /** Fills that share their events. */
  public final class Batch {
    private final Object family;
    private final boolean isHint;
    private @Nullable Uploads uploads;
    private List<Load> loads = List.of();
    private Fence ready = Fence.NONE;

    private Batch(Object family, boolean isHint) {
      this.family = family;
      this.isHint = isHint;
    }

    /** The loads that some span still waits for. */
    public List<Load> loads() {
      return loads;
    }

    /**
     * Starts filling a span of a pinned frame of a tensor's own body.
     *
     * @return false if that takes workers, after whose loads it is to be asked again
     */
    public boolean fill(Entry entry, Frame frame, Span span) {
      if (frame.isFull() && frame.isExactly(span) && frame.readiness().failure() == null) {
        ready = ready.and(frame.readiness());
        return true;
      }
      table.recall(frame, span);
      Body body = frame.body();
      List<Block> blocks = body.blocksIn(span);
      if (!holdsAll(frame, blocks)) {
        blocks = table.blocks(body, span);
      }
      for (Block block : blocks) {
        Frame holder = block.frame();
        if (holder != null && block.arrival().failure() != null) {
          table.evict(holder, List.of(block));
        }
        block.requireValue(entry.name());
        ready = ready.and(block.origin());
      }
      int awaited = loads.size();
      for (int from = 0, to = 1; from < blocks.size(); from = to++) {
        while (to < blocks.size() && isAlike(blocks.get(from), blocks.get(to))) {
          to++;
        }
        fill(entry, frame, blocks.subList(from, to), span);
      }
      return loads.size() == awaited;
    }

    private void fill(Entry entry, Frame frame, List<Block> run, Span all) {
      Block first = run.getFirst();
      Span span = new Span(first.start(), run.getLast().end());
      Frame holder = first.frame();
      Page page = first.page();
      Load load = first.load();
      if (holder == frame) {
        run.forEach(block -> ready = ready.and(block.arrival()));
      } else if (load != null) {
        awaited().add(load);
      } else if (holder == null && page != null && page.isTransferable()) {
        uploads = uploads != null ? uploads : new Uploads(table, link, family);
        for (Block block : run) {
          uploads.add(block, frame);
        }
        journal.found(frame.body(), LogEvent.Place.HOST, 1);
      } else if (holder == null && page == null && entry.isTile()) {
        DeviceGather.Result begun = gather.fill(entry, frame, span, family);
        if (begun.lacking().isEmpty()) {
          run.forEach(block -> table.arrive(block, frame, begun.work()));
          ready = ready.and(begun.work());
        } else {
          load(entry, frame, span, all, begun);
        }
      } else if (holder != null || (page == null && entry.source() == null)) {
        ready = ready.and(fillOnDevice(run, span, frame, link.lane(family).uploads()));
      } else {
        load(entry, frame, span, all, null);
      }
    }

    private void load(
        Entry entry, Frame frame, Span span, Span all, DeviceGather.@Nullable Result begun) {
      loader.start(
          new Loader.Order(entry, family, isHint, all.end() - span.start(), begun),
          frame,
          span,
          awaited());
    }

    private List<Load> awaited() {
      loads = loads.isEmpty() ? new ArrayList<>() : loads;
      return loads;
    }

    /**
     * Enqueues what is left, and returns the work after which the filled spans have their values.
     */
    public Fence finish() {
      return uploads == null ? ready : ready.and(uploads.finish());
    }
  }

  private static boolean holdsAll(Frame frame, List<Block> blocks) {
    for (Block block : blocks) {
      if (block.frame() != frame) {
        return false;
      }
    }
    return true;
  }

  private static boolean isAlike(Block one, Block other) {
    return one.frame() == other.frame()
        && one.load() == other.load()
        && (one.frame() != null || one.page() == other.page());
  }

  /**
   * Moves blocks over from another frame, so that no byte is on the device twice, or zeroes them.
   */
  private Fence fillOnDevice(List<Block> run, Span span, Frame frame, Timeline stream) {
    Frame holder = run.getFirst().frame();
    if (holder == null) {
      link.zero(stream, frame, span);
      Fence arrival = stream.mark();
      run.forEach(block -> table.arrive(block, frame, arrival));
      return arrival;
    }
    for (Block block : run) {
      block.origin().hold(stream);
      block.arrival().hold(stream);
    }
    link.copy(stream, holder, frame, span);
    Fence arrival = run.stream().map(Block::arrival).reduce(stream.mark(), Fence::and);
    table.frames().pin(holder);
    run.forEach(block -> table.arrive(block, frame, arrival));
    table.frames().unpin(holder);
    return arrival;
  }

  /** Zeroes what a write lease's span does not hold yet, if another scope's data may be there. */
  public void scrub(Frame frame, Span span, Timeline stream) {
    // The debug mode has poisoned it already.
    if (!frame.isSoiled() || (table.frames().geometry().guard() > 0 && !frame.isFixed())) {
      return;
    }
    if (frame.isEmpty() && frame.isExactly(span)) {
      link.zeroFrom(stream, frame, span.start());
      frame.noteZeroed();
      return;
    }
    long from = span.start();
    for (Block block : frame.body().blocksIn(span)) {
      if (block.frame() == frame) {
        if (block.start() > from) {
          link.zero(stream, frame, new Span(from, block.start()));
        }
        from = block.end();
      }
    }
    if (from < span.end()) {
      link.zero(stream, frame, new Span(from, span.end()));
    }
  }

  /** The same for all of a frame, beside a family's kernels, and returns when that is done. */
  public Fence scrub(Frame frame, Object family) {
    if (!frame.isSoiled()) {
      return Fence.NONE;
    }
    Timeline uploads = link.lane(family).uploads();
    scrub(frame, frame.span(), uploads);
    frame.noteZeroed();
    return uploads.soFar();
  }

  /**
   * The same from a position to the end of a frame that holds all before it, so once for many rows.
   */
  public void scrubFrom(Frame frame, long position, Timeline stream) {
    if (frame.isSoiled() && table.frames().geometry().guard() == 0) {
      link.zeroFrom(stream, frame, position);
      frame.noteZeroed();
    }
  }

  /** Copies an unpinned frame to a free offset, or down over the free memory before it. */
  public void move(Frame frame, long offset) {
    Slot from = frame.slot();
    long oldOffset = from.offset();
    if (offset > oldOffset || offset + from.size() <= oldOffset) {
      table.frames().move(frame, copy(frame, offset, from.size()));
    } else {
      table.frames().slide(frame, copy(frame, offset, oldOffset - offset));
    }
    moved(frame, oldOffset);
  }

  /** Takes free memory, and enqueues copying a frame to its start. */
  private Slot copy(Frame frame, long offset, long size) {
    Space space = table.frames().space();
    Timeline stream = link.lane(frame.owner().family()).uploads();
    Slot to = space.take(Objects.requireNonNull(space.at(offset)), offset, size);
    boolean isBroken = false;
    try {
      lending.reusing(to);

      link.prepareToMove(stream, frame, to);
      for (long done = 0; done < frame.slot().size(); done += size) {
        copyPiece(stream, frame, to, done, isBroken);
        isBroken = size < frame.slot().size();
      }
      table.frames().noteCopy(frame, stream.soFar());
      return to;
    } catch (RuntimeException e) {
      space.free(to, to.earlierUse().and(stream.soFar()), Space.ANYONE);
      if (isBroken) {
        table.lose(frame, new DeviceException("moving it failed: " + e.getMessage(), e));
      }
      throw e;
    }
  }

  /** A slide that has begun cannot be undone, so it insists. */
  private void copyPiece(Timeline stream, Frame frame, Slot to, long start, boolean insists) {
    for (int tries = insists ? TRIES_OF_A_SLIDE : 1; ; tries--) {
      try {
        link.movePiece(stream, frame, to, start);
        return;
      } catch (DeviceException e) {
        if (tries == 1) {
          throw e;
        }
      }
    }
  }

  private void moved(Frame frame, long from) {
    lending.closeView(frame.view());
    frame.setView(null);
    lending.moved(from, frame.slot());
    journal.tried(OutOfBudgetException.Step.COMPACTION, frame.slot().size());
  }

  /** Takes the clean, discardable or failed blocks of a span off the device. */
  public void drop(Frame frame, Span span) {
    Span part = frame.span().intersection(span);
    journal.evicted(Tier.DEVICE, frame.body(), part);
    table.evict(
        frame,
        frame.isExactly(part)
            ? frame.blocks()
            : table.blocks(frame.body(), part).stream()
                .filter(block -> block.frame() == frame)
                .toList());
    table.frames().releaseIfEmpty(frame);
  }
}
