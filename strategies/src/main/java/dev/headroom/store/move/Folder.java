package dev.headroom.store.move;

import dev.headroom.api.DeviceException;
import dev.headroom.order.Fence;
import dev.headroom.order.Timeline;
import dev.headroom.space.Box;
import dev.headroom.space.Span;
import dev.headroom.store.DiscardedException;
import dev.headroom.store.table.Block;
import dev.headroom.store.table.Body;
import dev.headroom.store.table.Entry;
import dev.headroom.store.table.Extent;
import dev.headroom.store.table.Frame;
import dev.headroom.store.table.Page;
import dev.headroom.store.table.Table;
import dev.headroom.store.table.Tiles;
import java.lang.foreign.MemorySegment;
import java.util.ArrayList;
import java.util.List;
import java.util.Objects;
import java.util.function.Consumer;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/**
 * Writes patches into their root, on a worker.
 *
 * <p>Others may have claimed the bytes between a patch's rows. Any that they change are by then in
 * blocks of their own, so a fold only ever replaces blocks that have bytes of the patch. And it
 * waits until both sides have been computed, or a kernel that fails would take the other side with
 * it.
 */
public final class Folder {
  private static final long CUT_BYTES = HostGather.SMALLEST_ACCESS_BYTES;

  private final Table table;
  private final HostMemory memory;
  private final HostRoom room;
  private final Reader reader;
  private final Link link;
  private final Rewrites rewrites;
  private final Guard guard;

  Folder(
      Table table,
      HostMemory memory,
      HostRoom room,
      Reader reader,
      Link link,
      Rewrites rewrites,
      Guard guard) {
    this.table = table;
    this.memory = memory;
    this.room = room;
    this.reader = reader;
    this.link = link;
    this.rewrites = rewrites;
    this.guard = guard;
  }

  /** Folds patches of one root, each of which overlaps a claim of the caller's. */
  public void fold(List<Entry> patches) {
    sweep(runsOf(patches), true);
  }

  /** The same, as far as the root has memory for them already. */
  public void foldInPlace(List<Entry> patches) {
    sweep(runsOf(patches), false);
  }

  private static List<Run> runsOf(List<Entry> patches) {
    return patches.stream()
        .filter(Tiles::isPatch)
        .flatMap(patch -> Run.allOf(patch).stream())
        .toList();
  }

  /**
   * Frees the host memory of a tensor's newest patches, as far as its root has room for them
   * already.
   */
  void absorb(Entry root) {
    List<Page> pages =
        Tiles.takeStored(root).stream()
            .flatMap(tile -> tile.body().blocksIn(tile.body().whole()).stream())
            .filter(block -> !block.isBacked())
            .flatMap(block -> Stream.ofNullable(block.page()))
            .distinct()
            .filter(page -> !page.isPinned() && page.isPlainOnHost() && !page.awaitsEncoding())
            .toList();
    pages.forEach(table.pages()::pin);
    try {
      sweep(pages.stream().flatMap(page -> Run.allOf(page).stream()).toList(), false);
    } finally {
      pages.forEach(table.pages()::unpin);
    }
  }

  private void sweep(List<Run> runs, boolean mayTakeRoom) {
    Sweep sweep = new Sweep(runs);
    while (!sweep.isOver()) {
      Sweep.Cursor cursor = sweep.take();
      Run run = cursor.run;
      rewrites.awaitTurn(run.holder().root());
      long reached = isWanted(run) ? step(cursor, mayTakeRoom) : -1;
      if (reached >= 0 && !sweep.resume(cursor, reached) && isWanted(run)) {
        for (Block block : run.blocks()) {
          finish(run.holder(), block);
        }
      }
    }
  }

  private static boolean isWanted(Run run) {
    return !run.blocks().isEmpty()
        && (run.page() == null || !run.holder().isBeingWritten(run.span()));
  }

  /** A sink may have taken a part of a patch while the lock was given up. */
  private static boolean isUnsaved(Run run, Span positions) {
    Entry tile = run.holder();
    return !tile.isClosed()
        && tile.body().blocksIn(Tiles.boxOf(tile).offsetsOf(positions)).stream()
            .noneMatch(Block::isBacked);
  }

  private void finish(Entry tile, Block block) {
    if (block.isLost()) {
      DeviceException cause = block.lossCause();
      // Pinned, or they would be cut into a page for each row.
      List<Page> pages =
          Tiles.blocksUnder(tile, block.span()).stream()
              .flatMap(under -> Stream.ofNullable(under.page()))
              .toList();
      pages.forEach(table.pages()::pin);
      for (Span row : Tiles.boxOf(tile).runs(tile.positionsOf(block.span()))) {
        table.discard(tile.root().body(), row, cause);
      }
      pages.forEach(table.pages()::unpin);
      table.revert(tile, block.span());
    } else {
      table.back(tile, block);
      table.unstore(block);
    }
  }

  /** Folds the first bytes of a cursor, or waits. Returns how far it got, or -1 if it gives up. */
  private long step(Sweep.Cursor cursor, boolean mayTakeRoom) {
    Entry tile = cursor.run.holder();
    Entry root = tile.root();
    long at = cursor.rest().start();
    Block own = tile.body().blockAt(tile.offsetOf(at));
    Block under = root.body().blockAt(at);
    Span rest = cursor.rest().intersection(tile.positionsOf(own.span()));
    boolean isClaimed = cursor.run.page() == null;
    Fence work = own.work().and(own.arrival()).and(under.work());
    if (!work.isKnownPassed()) {
      guard.unlocked(work::outlast);
      return at;
    }
    if (own.isBacked() || (!isClaimed && own.page() != cursor.run.page())) {
      return rest.end();
    }
    if (own.isLost() || own.work().failure() != null) {
      table.discard(tile.body(), own.span(), own.isLost() ? own.lossCause() : own.work().failure());
      return mayTakeRoom ? rest.end() : -1;
    }
    Frame frame = under.frame();
    if (frame != null
        && isSound(under)
        && under.arrival().failure() == null
        && isTransferable(own)) {
      return onDevice(tile, own, frame, rest);
    }
    Page page = isSound(under) ? under.page() : pageBeside(under, at, cursor.lastPage);
    if (page != null && page.isAmendableFor(root.body())) {
      return inPlace(
          cursor.run,
          page,
          rest.intersection(under.span()).intersection(page.span()),
          isSound(under));
    }
    return mayTakeRoom ? intoNewPage(cursor, under, rest) : -1;
  }

  /**
   * A page with room for a position of a block that has no value, so that rows do not get one each.
   */
  private static @Nullable Page pageBeside(Block under, long at, @Nullable Page last) {
    Body body = under.body();
    return Stream.of(
            last,
            body.blockAt(Math.max(0, under.start() - 1)).page(),
            body.blockAt(Math.min(under.end(), body.byteSize() - 1)).page())
        .filter(
            page ->
                page != null
                    && !page.isDead()
                    && page.span().overlaps(new Span(at, at + 1))
                    // A download under way would write over the rows.
                    && page.written().isKnownPassed()
                    && page.isAmendableFor(body))
        .findFirst()
        .orElse(null);
  }

  private static boolean isSound(Block block) {
    return !block.isLost() && block.work().failure() == null;
  }

  private static boolean isTransferable(Block block) {
    Page page = block.page();
    return (block.frame() != null && block.arrival().failure() == null)
        || (page != null && page.isTransferable());
  }

  private long onDevice(Entry tile, Block own, Frame frame, Span rest) {
    Box box = Tiles.boxOf(tile);
    long end = rest.start();
    for (Block under : Tiles.blocksUnder(tile, box.offsetsOf(rest))) {
      if (under.frame() != frame
          || !under.work().isKnownPassed()
          || !isSound(under)
          || under.arrival().failure() != null) {
        break;
      }
      end = Math.min(under.end(), rest.end());
    }
    Span positions = new Span(rest.start(), end);
    Timeline stream = link.lane(tile.owner().family()).uploads();
    Box.Layout to = frame.layoutFor(tile.root());
    Frame holder = own.arrival().failure() == null ? own.frame() : null;
    Page page = own.page();
    Fence copied = null;
    try {
      if (holder != null) {
        box.copy(
            positions, holder.layoutFor(tile), to, rows -> link.copy(stream, holder, frame, rows));
      } else if (page != null) {
        MemorySegment slab = Objects.requireNonNull(page.host()).slab().segment();
        box.copy(
            positions, page.layoutFor(tile), to, rows -> link.upload(stream, slab, frame, rows));
      }
      copied = stream.mark();
    } finally {
      // After a failure some of it may be on the stream, and the patch still overrules that.
      copied = copied != null ? copied : stream.soFar();
      if (holder == null && page != null) {
        page.setRead(page.read().and(copied));
      }
      amend(tile, positions, copied);
    }
    return end;
  }

  private void amend(Entry tile, Span positions, Fence copied) {
    // No more of a clean block than this will need a download.
    Span changed =
        new Span(positions.start() & -CUT_BYTES, Span.alignUp(positions.end(), CUT_BYTES));
    for (Block under : Tiles.blocksUnder(tile, Tiles.boxOf(tile).offsetsOf(positions))) {
      table.amend(
          under.isDirty()
              ? under
              : table.blocks(under.body(), under.span().intersection(changed)).getFirst(),
          copied);
    }
  }

  private long inPlace(Run run, Page page, Span positions, boolean hasValue) {
    table.pages().pin(page);
    try {
      table.pages().setDisk(page, null);
      return onHost(run, positions, page, hasValue, _ -> guard.unlocked(page.read()::awaitQuietly));
    } finally {
      table.pages().unpin(page);
    }
  }

  private long intoNewPage(Sweep.Cursor cursor, Block under, Span rest) {
    Run run = cursor.run;
    Entry root = run.holder().root();
    Span wanted = pieceAround(Tiles.boxOf(run.holder()), under, rest);
    long length = wanted.length();
    boolean hasValue = isSound(under);
    Extent extent = room.await(length, room.leastFragment(length), length, false, root.body());
    long start = Math.clamp(wanted.end() - extent.length(), wanted.start(), rest.start());
    Span piece = new Span(start, start + extent.length());
    Page page = table.pages().add(root.body(), piece, extent, null, Fence.NONE);
    page.setRead(extent.earlierUse());
    memory.countHolders(1);
    try {
      if (rewrites.isUnderWay(root)
          || root.body().blockAt(rest.start()) != under
          || (hasValue && !under.span().contains(piece))
          || isSound(under) != hasValue
          || !isUnsaved(run, rest)) {
        return rest.start();
      }
      MemorySegment bytes = extent.segment();
      if (!hasValue) {
        cursor.lastPage = page;
      }
      return onHost(
          run,
          rest.intersection(piece).intersection(under.span()),
          page,
          hasValue,
          hold -> {
            guard.unlocked(page.read()::awaitQuietly);
            if (hasValue) {
              copyOld(run.holder(), piece, bytes, hold);
            }
          });
    } finally {
      table.pages().unpin(page);
      memory.countHolders(-1);
      room.spillAhead();
    }
  }

  /** What a new page should cover: enough that the patches beside this one find it there. */
  private Span pieceAround(Box box, Block under, Span rest) {
    long at = rest.start();
    Page page = under.page();
    if (isSound(under) && page != null && page.span().length() <= memory.pageBytes()) {
      return under.span();
    }
    long cut = Math.min(CUT_BYTES, memory.pageBytes());
    Span bounds = isSound(under) ? under.span() : under.body().whole();
    long start = Math.max(bounds.start(), at & -cut);
    Span most = new Span(at, memory.pageEnd(start, bounds.end()));
    long end = HostGather.denseEnd(most, part -> box.offsetsOf(part.intersection(rest)).length());
    return new Span(start, Math.min(most.end(), Span.alignUp(end, cut)));
  }

  /** Gives a row that had no value a page, and makes it one block with its like. */
  private void writeRow(Entry root, Span row, Page page) {
    Body body = root.body();
    table.write(body, row, page);
    Span around = new Span(row.start() - 1, row.end() + 1).intersection(body.whole());
    List<Block> alike =
        body.blocksIn(around).stream()
            .filter(
                block ->
                    block.start() == row.start()
                        || (block.page() == page
                            && block.state() == Block.State.STORED
                            && block.origin() == Fence.NONE
                            && !root.isBeingWritten(block.span())))
            .toList();
    if (alike.size() > 1) {
      table.join(alike, page);
    }
  }

  /** What a lease reads between a patch's rows must stay in its frame, or be uploaded under it. */
  private void setReadersApart(Entry tile, Span offsets) {
    Box box = Tiles.boxOf(tile);
    for (Block under : Tiles.blocksUnder(tile, offsets)) {
      Frame frame = under.frame();
      if (frame != null && frame.isPinned()) {
        Span rest = under.span();
        List<Span> gaps = new ArrayList<>();
        for (Span row : box.runs(under.span())) {
          gaps.add(new Span(rest.start(), row.start()));
          rest = new Span(row.end(), rest.end());
        }
        gaps.add(rest);
        for (Span gap : gaps) {
          if (!gap.isEmpty() && tile.root().claims().hasReaderOfRunIn(gap)) {
            var _ = table.blocks(under.body(), gap);
          }
        }
      }
    }
  }

  /** Copies a piece of the root, as far as its blocks have bytes of a patch. */
  private void copyOld(Entry tile, Span piece, MemorySegment bytes, Staging.Hold hold) {
    Box box = Tiles.boxOf(tile);
    for (long at = box.next(piece.start()); at < piece.end(); ) {
      Block block = tile.root().body().blockAt(at);
      if (reader.isReady(tile.root(), block, hold)) {
        Span part = block.span().intersection(piece);
        reader.readOwn(
            tile.root(),
            part,
            hold,
            (read, plain) -> bytes.asSlice(read.start() - piece.start()).copyFrom(plain));
        at = box.next(part.end());
      }
    }
  }

  /** Copies a patch's bytes among some positions into a pinned page, and gives that to the root. */
  private long onHost(
      Run run, Span positions, Page page, boolean hasValue, Consumer<Staging.Hold> prepare) {
    Entry tile = run.holder();
    Box box = Tiles.boxOf(tile);
    Span offsets = box.offsetsOf(positions);
    MemorySegment slab = Objects.requireNonNull(page.host()).slab().segment();
    Box.Layout to = page.layoutFor(tile.root());
    try (Staging.Hold hold = reader.hold()) {
      rewrites.run(
          tile.root(),
          () -> {
            prepare.accept(hold);
            run.read(
                reader,
                guard,
                offsets,
                hold,
                (piece, plain) ->
                    box.copy(
                        tile.positionsOf(piece),
                        plain,
                        new Box.Layout(box, -piece.start()),
                        slab,
                        to));
            if (!tile.isClosed() && hasValue) {
              setReadersApart(tile, offsets);
              for (Block under : Tiles.blocksUnder(tile, offsets)) {
                table.write(under.body(), under.span().intersection(page.span()), page);
              }
            } else if (!tile.isClosed()) {
              box.runs(positions).forEach(row -> writeRow(tile.root(), row, page));
            }
          });
      return positions.end();
    } catch (DiscardedException _) {
      // One side has been evicted meanwhile, which the next step sees.
      return positions.start();
    }
  }
}
