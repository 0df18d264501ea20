package dev.headroom.store.move;

import dev.headroom.api.HeadroomException;
import dev.headroom.order.Fence;
import dev.headroom.order.Timeline;
import dev.headroom.space.Box;
import dev.headroom.space.Span;
import dev.headroom.store.table.Block;
import dev.headroom.store.table.Body;
import dev.headroom.store.table.Entry;
import dev.headroom.store.table.Extent;
import dev.headroom.store.table.Frame;
import dev.headroom.store.table.Load;
import dev.headroom.store.table.Page;
import dev.headroom.store.table.Table;
import dev.headroom.store.table.Tiles;
import java.lang.foreign.MemorySegment;
import java.util.List;
import java.util.Objects;
import org.jspecify.annotations.Nullable;

/** Has workers bring to the device what a transfer cannot take as it lies. */
final class Loader {
  private final Table table;
  private final HostMemory memory;
  private final Reader reader;
  private final Link link;
  private final Duplicates duplicates;
  private final Guard guard;
  private final Workers workers;
  private int running;

  /**
   * Whom a load is for.
   *
   * @param demand how much is being loaded in all
   * @param begun for backed blocks of a tile, what transfers have made of them
   */
  record Order(
      Entry entry,
      Object family,
      boolean isHint,
      long demand,
      DeviceGather.@Nullable Result begun) {}

  Loader(
      Table table,
      HostMemory memory,
      Reader reader,
      Link link,
      Duplicates duplicates,
      Guard guard,
      Workers workers) {
    this.table = table;
    this.memory = memory;
    this.reader = reader;
    this.link = link;
    this.duplicates = duplicates;
    this.guard = guard;
    this.workers = workers;
  }

  boolean isRunning() {
    return running > 0;
  }

  /** Starts the loads of a span whose blocks are all in one page, or all in the source. */
  void start(Order order, Frame frame, Span span, List<Load> started) {
    Page page = frame.body().blockAt(span.start()).page();
    for (long at = span.start(); at < span.end(); ) {
      long end =
          page != null && !page.isPlainOnHost() ? span.end() : reader.pageEnd(at, span.end());
      Load load = table.startLoad(order.entry, frame, new Span(at, end));
      long demand = Math.max(end - at, order.demand - (at - span.start()));
      running++;
      started.add(load);
      workers.submit(
          order.entry.owner(),
          order.isHint ? Workers.Kind.PREFETCH : Workers.Kind.LOAD,
          () -> run(order, load, demand));
      at = end;
    }
  }

  private void run(Order order, Load load, long demand) {
    try (var _ = guard.enter()) {
      RuntimeException failure = null;
      try {
        bring(order, load, demand);
        // A load ends with the search for a duplicate, so what the next lease needs is settled.
        duplicates.search(order.entry);
      } catch (RuntimeException e) {
        failure = e;
      } catch (Error e) {
        failure = new HeadroomException("Loading a tensor failed: " + e, e);
      }
      running--;
      table.endLoad(order.entry, load, failure);
      guard.signal();
    }
  }

  private void bring(Order order, Load load, long demand) {
    Body body = load.frame().body();
    for (List<Block> blocks = load.blocks(); !blocks.isEmpty(); blocks = load.blocks()) {
      Block first = blocks.getFirst();
      boolean mayReadSource = !body.isShared() && order.entry.body() == body;
      if ((first.page() == null && !mayReadSource)
          || (order.entry.isClosed() && !body.isShared())) {
        return;
      }
      try (Staging.Hold hold = reader.hold()) {
        if (first.page() == null && order.entry.isTile()) {
          gather(
              order,
              load,
              new Span(first.start(), reader.pageEnd(first.start(), first.end())),
              hold);
          continue;
        }
        reader.readPiece(
            order.entry,
            body,
            new Span(first.start(), load.span().end()),
            hold,
            demand,
            (piece, plain) -> upload(order.family, load, piece, plain, hold));
      }
    }
  }

  /** Collects what is lacking of a piece of a tile, and uploads that. */
  private void gather(Order order, Load load, Span piece, Staging.Hold hold) {
    Entry tile = order.entry;
    Span positions = tile.positionsOf(piece);
    DeviceGather.Result begun =
        Objects.requireNonNullElse(
            order.begun, new DeviceGather.Result(List.of(Tiles.boxOf(tile)), Fence.NONE));
    List<Box> lacking =
        begun.lacking().stream().flatMap(box -> box.within(positions).stream()).toList();
    if (lacking.stream().mapToLong(Box::byteSize).sum() == piece.length()
        && gatherOnHost(order, load, piece, lacking, hold)) {
      return;
    }
    HostGather.Target target = HostGather.targetFor(tile, piece, hold);
    if (!reader.gather.gather(tile, lacking, target, () -> isClaimed(tile))) {
      load.callOff();
      return;
    }
    MemorySegment staged = hold.scratch();
    if (staged.address() != target.bytes().address()) {
      guard.unlocked(() -> staged.copyFrom(target.bytes()));
    }
    Timeline stream = link.lane(order.family).uploads();
    Frame frame = load.frame();
    for (Block block : awaiting(load, piece)) {
      try {
        for (Box box : lacking) {
          box.copy(
              tile.positionsOf(block.span()),
              target.layout(),
              frame.layoutFor(tile),
              rows -> link.upload(stream, staged, frame, rows));
        }
      } finally {
        hold.usedBy(stream.soFar());
      }
      table.arrive(block, frame, begun.work().and(stream.mark()));
    }
  }

  /** Not so for a prefetch, or once the lease that started a load has given up. */
  private static boolean isClaimed(Entry tile) {
    return !tile.claims().isEmpty();
  }

  /** Keeps a piece of a tile in a page, if the host has idle room, since collecting it is slow. */
  private boolean gatherOnHost(
      Order order, Load load, Span piece, List<Box> boxes, Staging.Hold hold) {
    Entry tile = order.entry;
    Extent kept = memory.takeIdle(piece.length(), order.demand);
    if (kept == null) {
      return false;
    }
    Page page = table.pages().add(tile.body(), piece, kept, null, Fence.NONE);
    memory.countHolders(1);
    try {
      MemorySegment bytes = kept.segment();
      HostGather.Target target =
          new HostGather.Target(bytes, new Box.Layout(tile.box(), -piece.start()), hold);
      if (!reader.gather.gather(tile, boxes, target, () -> isClaimed(tile))) {
        load.callOff();
        return true;
      }
      awaiting(load, piece).forEach(block -> table.store(block, page));
      // Or a page that is dropped at once could be collected again and again.
      guard.unlocked(() -> upload(order.family, load, piece, bytes, hold));
    } finally {
      table.pages().unpin(page);
      memory.countHolders(-1);
    }
    return true;
  }

  /** From the host tier if the piece is now there, so that staging is free again at once. */
  private void upload(
      Object family, Load load, Span piece, MemorySegment plain, Staging.Hold hold) {
    try (var _ = guard.enter()) {
      MemorySegment staged = null;
      if (!awaiting(load, piece).stream().allMatch(Loader::isTransferable)) {
        MemorySegment buffer = hold.plain();
        boolean isThere = buffer.asOverlappingSlice(plain).isPresent();
        staged =
            isThere
                ? plain
                : guard.unlockedGet(() -> buffer.asSlice(0, piece.length()).copyFrom(plain));
      }
      List<Block> blocks = awaiting(load, piece);
      if (staged == null) {
        Uploads uploads = new Uploads(table, link, family);
        blocks.forEach(block -> uploads.add(block, load.frame()));
        var _ = uploads.finish();
        return;
      }
      for (Block block : blocks) {
        MemorySegment bytes = staged.asSlice(block.start() - piece.start(), block.length());
        table.arrive(
            block, load.frame(), link.upload(family, hold, bytes, load.frame(), block.span()));
      }
    }
  }

  private List<Block> awaiting(Load load, Span piece) {
    return table.blocks(load.frame().body(), piece).stream()
        .filter(block -> block.load() == load)
        .toList();
  }

  private static boolean isTransferable(Block block) {
    Page page = block.page();
    return page != null && page.isTransferable();
  }
}
