package dev.headroom.store.move;

import dev.headroom.order.Fence;
import dev.headroom.space.Box;
import dev.headroom.space.Span;
import dev.headroom.store.table.Block;
import dev.headroom.store.table.Entry;
import dev.headroom.store.table.Frame;
import dev.headroom.store.table.Page;
import dev.headroom.store.table.Tiles;
import java.lang.foreign.Arena;
import java.lang.foreign.MemorySegment;
import java.util.ArrayList;
import java.util.List;
import java.util.Objects;
import java.util.function.BooleanSupplier;
import java.util.function.ToLongFunction;

/** Collects the values of boxes for a worker, from a root and its patches, wherever those are. */
final class HostGather {
  /** Reading or writing this much of a file takes about as long as asking for it does. */
  static final long SMALLEST_ACCESS_BYTES = 64 << 10;

  /** A longer access must be worth it, with this part of its bytes wanted. */
  private static final int LEAST_DENSITY_DIVISOR = 8;

  private static final long GAVE_UP = -1;

  private final Reader reader;
  private final HostRoom room;
  private final Link link;
  private final Guard guard;

  /** At most a page of memory that is being filled, and staging whose plain buffer is free. */
  record Target(MemorySegment bytes, Box.Layout layout, Staging.Hold hold) {}

  HostGather(Reader reader, HostRoom room, Link link, Guard guard) {
    this.reader = reader;
    this.room = room;
    this.link = link;
    this.guard = guard;
  }

  /** Room for a span of a root or a tile. A codec needs both buffers of the staging itself. */
  static Target targetFor(Entry entry, Span span, Staging.Hold hold) {
    MemorySegment bytes =
        !entry.root().body().mayBeEncoded()
            ? hold.scratch().asSlice(0, span.length())
            : Arena.ofAuto().allocate(span.length(), Long.BYTES);
    return new Target(bytes, new Box.Layout(entry.box(), -span.start()), hold);
  }

  /** The end of the part of some positions that is worth one access to a file. */
  static long denseEnd(Span positions, ToLongFunction<Span> wantedBytes) {
    long start = positions.start();
    long length = positions.length();
    while (length > SMALLEST_ACCESS_BYTES
        && LEAST_DENSITY_DIVISOR * wantedBytes.applyAsLong(new Span(start, start + length))
            < length) {
      length /= 2;
    }
    return start + length;
  }

  /**
   * Collects boxes for a root, or for backed blocks of a tile.
   *
   * @param isUndisturbed whether no lease can be writing the boxes, which may change as it waits
   * @return false if it gave up rather than read under such a lease's kernels
   */
  boolean gather(Entry entry, List<Box> boxes, Target target, BooleanSupplier isUndisturbed) {
    for (Tiles.Piece piece : Tiles.pieces(entry, boxes, false)) {
      long end = Math.min(piece.positions().end(), piece.box().hull().end());
      for (long at = piece.positions().start(); at < end; ) {
        long reached = step(piece, new Span(at, end), target, isUndisturbed);
        if (reached == GAVE_UP) {
          return false;
        }
        at = piece.box().next(reached);
      }
    }
    return true;
  }

  /** Collects the first of some positions, if it need not wait, and returns how far it got. */
  private long step(
      Tiles.Piece piece, Span positions, Target target, BooleanSupplier isUndisturbed) {
    Entry holder = piece.holder();
    Span rest = positions;
    if (holder.isTile() && !holder.isClosed()) {
      Block block = holder.body().blockAt(holder.offsetOf(rest.start()));
      rest = rest.intersection(holder.positionsOf(block.span()));
      holder = block.isBacked() ? holder.root() : holder;
    } else {
      // A patch that has gone meanwhile has left its value in the root.
      holder = holder.root();
    }
    Block block = holder.body().blockAt(holder.offsetOf(rest.start()));
    if (!reader.isReady(holder, block, target.hold)) {
      return rest.start();
    }
    rest = rest.intersection(holder.positionsOf(block.span()));
    if (block.isDirty()) {
      Frame frame = Objects.requireNonNull(block.frame());
      return frame.isPinned()
              && holder.isBeingWritten(block.span())
              && !isUndisturbed.getAsBoolean()
          ? GAVE_UP
          : download(holder, frame, piece.box(), rest, target);
    }
    if (block.page() == null && holder.source() == null) {
      return zero(piece.box(), rest, target);
    }
    return read(holder, block, piece.box(), rest, target);
  }

  private long download(Entry holder, Frame frame, Box box, Span positions, Target target) {
    MemorySegment staged = target.hold.plain();
    List<Fence> copies = new ArrayList<>();
    box.copy(
        positions,
        frame.layoutFor(holder),
        target.layout,
        rows -> copies.add(link.download(frame, target.hold, staged, rows)));
    guard.unlocked(
        () -> {
          copies.forEach(Fence::block);
          box.copy(positions, staged, target.layout, target.bytes, target.layout);
        });
    return positions.end();
  }

  private long zero(Box box, Span positions, Target target) {
    guard.unlocked(
        () ->
            box.copy(
                positions,
                target.layout,
                target.layout,
                rows ->
                    rows.forEachRow(
                        (at, _) -> target.bytes.asSlice(at, rows.rowBytes()).fill((byte) 0))));
    return positions.end();
  }

  private long read(Entry holder, Block block, Box box, Span positions, Target target) {
    Page page = block.page();
    long end =
        page != null ? positions.end() : denseEnd(positions, part -> box.offsetsOf(part).length());
    Span wanted = box.offsetsOf(new Span(positions.start(), end));
    Span hull = box.positionsOf(wanted);
    // The rest of a page from disk is most likely for the next boxes.
    long kept =
        page != null && page.host() == null && wanted.length() < block.length()
            ? page.span().length()
            : 0;
    room.dropFor(kept);
    long start = holder.offsetOf(hull.start());
    Box.Layout from = new Box.Layout(holder.box(), -start);
    long reached =
        reader.readPiece(
            holder,
            holder.body(),
            new Span(start, holder.offsetOf(hull.end())),
            target.hold,
            kept,
            (piece, plain) ->
                box.copy(holder.positionsOf(piece), plain, from, target.bytes, target.layout));
    return holder.positionsOf(new Span(start, reached)).end();
  }
}
