package dev.headroom.store.move;

import dev.headroom.order.Clearance;
import dev.headroom.order.Fence;
import dev.headroom.order.Timeline;
import dev.headroom.space.Span;
import dev.headroom.store.table.Block;
import dev.headroom.store.table.Entry;
import dev.headroom.store.table.Extent;
import dev.headroom.store.table.Frame;
import dev.headroom.store.table.Page;
import dev.headroom.store.table.Table;
import java.lang.foreign.MemorySegment;
import java.util.ArrayList;
import java.util.Comparator;
import java.util.HashSet;
import java.util.List;
import java.util.Set;
import org.jspecify.annotations.Nullable;

/**
 * Turns dirty blocks into pages. A download runs in the lane of the stream that wrote its bytes, so
 * it waits for no one else's kernels.
 */
public final class WriteBack {
  /** Below this, a driver call costs more than the copy, so neighbours are worth joining. */
  private static final long SMALL_BYTES = 256 << 10;

  private final Table table;
  private final HostMemory memory;
  private final HostRoom room;
  private final Staging staging;
  private final Link link;
  private final Encoder encoder;
  private final Merger merger;
  private final Guard guard;
  private final Workers workers;

  /** The frames that a worker is copying to ordinary memory. */
  private final Set<Frame> staged = new HashSet<>();

  private @Nullable RuntimeException stagingFailure;

  WriteBack(
      Table table,
      HostMemory memory,
      HostRoom room,
      Staging staging,
      Link link,
      Encoder encoder,
      Merger merger,
      Guard guard,
      Workers workers) {
    this.table = table;
    this.memory = memory;
    this.room = room;
    this.staging = staging;
    this.link = link;
    this.encoder = encoder;
    this.merger = merger;
    this.guard = guard;
    this.workers = workers;
  }

  /** Starts pinning ahead, since more write-backs are to come. */
  public void expectMore() {
    memory.growAhead(table.tensorBytes());
  }

  /**
   * Cleans a span that no open lease writes, as far as the host has room now. It never blocks.
   *
   * @param isNeeded false for a hint, for which no other tensor loses its last copy on the host
   * @return {@link Progress#MADE} if all of it is clean, or was never computed
   */
  public Progress clean(Frame frame, Span span, boolean isNeeded) {
    if (!frame.isDirty()) {
      return Progress.MADE;
    }
    Span part = frame.span().intersection(span);
    List<Block> blocks =
        frame.isExactly(part) ? frame.body().blocksIn(part) : table.blocks(frame.body(), part);
    for (int from = 0, to = 1; from < blocks.size(); from = to++) {
      Block first = blocks.get(from);
      if (needsDownload(first, frame)) {
        while (to < blocks.size()
            && needsDownload(blocks.get(to), frame)
            && blocks.get(to).writer() == first.writer()) {
          to++;
        }
        Span run = new Span(first.start(), blocks.get(to - 1).end());
        Progress progress = clean(frame, run, familyOf(first, frame), isNeeded);
        if (progress != Progress.MADE) {
          return progress;
        }
      }
    }
    room.spillAhead();
    return Progress.MADE;
  }

  private static boolean needsDownload(Block block, Frame frame) {
    return block.frame() == frame && needsDownload(block);
  }

  public static boolean needsDownload(Block block) {
    return block.isDirty() && !block.isLost() && block.arrival().failure() == null;
  }

  private static Object familyOf(Block block, Frame frame) {
    Timeline writer = block.writer();
    return writer != null ? writer : frame.owner().family();
  }

  private Progress clean(Frame frame, Span run, Object family, boolean isNeeded) {
    for (long at = run.start(); at < run.end(); ) {
      long length = Math.min(run.end() - at, memory.longestBytes());
      Extent extent = memory.take(length, Clearance.of(family), true);
      if (extent == null
          && memory.canPin(0)
          && memory.grow(Math.min(length, memory.pageBytes()), length)) {
        return Progress.GROWING;
      }
      extent = extent != null ? extent : memory.takeUpTo(length, room.leastFragment(length), true);
      if (extent != null) {
        Span span = new Span(at, at + extent.length());
        download(List.of(new Link.Part(frame, span)), extent, family);
        at = span.end();
        continue;
      }
      Span piece = new Span(at, memory.pageEnd(at, run.end()));
      Progress progress =
          cleanThroughStaging(frame, piece, isNeeded)
              ? Progress.PENDING
              : room.make(room.leastFragment(length), length, isNeeded, frame.body());
      if (progress != Progress.MADE) {
        return progress;
      }
    }
    return Progress.MADE;
  }

  /** Cleans those of some frames that are small neighbours, with one download for each row. */
  public void cleanNeighbours(List<Frame> frames) {
    List<Link.Part> parts = new ArrayList<>();
    for (Frame frame : frames) {
      Block block = frame.body().blockAt(frame.span().start());
      if (frame.span().length() <= SMALL_BYTES
          && frame.isMovable()
          && !frame.leavesForFree()
          && block.span().equals(frame.span())
          && needsDownload(block, frame)) {
        parts.add(new Link.Part(frame, frame.span()));
      }
    }
    parts.sort(Comparator.comparingLong(Link.Part::offset));
    for (int from = 0, to = 1; to < parts.size(); from = to++) {
      Object family = familyOf(parts.get(from));
      while (to < parts.size()
          && parts.get(to - 1).isFollowedBy(parts.get(to))
          && familyOf(parts.get(to)).equals(family)) {
        to++;
      }
      List<Link.Part> row = parts.subList(from, to);
      long length = row.stream().mapToLong(part -> part.span().length()).sum();
      Extent extent = row.size() > 1 ? memory.take(length, Clearance.of(family), true) : null;
      if (extent != null) {
        download(row, extent, family);
      }
    }
  }

  private static Object familyOf(Link.Part part) {
    return familyOf(part.frame().body().blockAt(part.span().start()), part.frame());
  }

  private void download(List<Link.Part> parts, Extent extent, Object family) {
    Timeline stream = null;
    Fence written;
    try {
      stream = link.lane(family).downloads();
      extent.earlierUse().hold(stream);
      for (Link.Part part : parts) {
        part.frame().otherWrites().hold(stream);
        for (Block block : part.frame().body().blocksIn(part.span())) {
          block.origin().hold(stream);
          block.arrival().feed(stream);
        }
      }
      link.download(stream, parts, extent.segment());
      written = stream.mark();
    } catch (RuntimeException e) {
      extent.free(stream == null ? Fence.NONE : stream.soFar());
      throw e;
    }
    Extent rest = extent;
    for (Link.Part part : parts) {
      Extent own = rest;
      rest = own.length() > part.span().length() ? own.split(part.span().length()) : own;
      store(part.frame(), part.span(), own, written, stream);
    }
    link.confirmDownloads();
  }

  private void store(Frame frame, Span span, Extent extent, Fence written, Object writer) {
    List<Block> blocks = table.blocks(frame.body(), span);
    Page page = table.pages().add(frame.body(), span, extent, null, written);
    for (Block block : blocks) {
      table.store(block, page);
    }
    table.pages().unpin(page);
    frame.setBusyUntil(Math.max(frame.busyUntil(), table.frames().traffic() + span.length()));
    encoder.encodeLater(frame.body(), span, writer);
    merger.consider(frame.body());
  }

  /** Past the driver's limit on pinning, has a worker copy a piece to ordinary memory. */
  private boolean cleanThroughStaging(Frame frame, Span wanted, boolean isNeeded) {
    RuntimeException failure = stagingFailure;
    if (failure != null && isNeeded) {
      stagingFailure = null;
      throw failure;
    }
    if (staged.contains(frame)) {
      return true;
    }
    Extent extent = memory.takeUpTo(wanted.length(), room.leastFragment(wanted.length()), false);
    if (extent == null) {
      return false;
    }
    Span piece = new Span(wanted.start(), wanted.start() + extent.length());
    staged.add(frame);
    memory.countHolders(1);
    Fence work = frame.readiness().and(frame.otherWrites());
    workers.after(
        work,
        familyOf(frame.body().blockAt(piece.start()), frame),
        () ->
            workers.submit(frame.owner(), Workers.Kind.ERRAND, () -> stage(frame, piece, extent)));
    return true;
  }

  private void stage(Frame frame, Span piece, Extent extent) {
    try (var _ = guard.enter()) {
      boolean isStored = false;
      try (Staging.Hold hold = staging.hold()) {
        MemorySegment bytes = hold.plain().asSlice(0, piece.length());
        List<Block> blocks = settledBlocks(frame, piece);
        if (!blocks.isEmpty()) {
          long usedAt = frame.usedAt();
          Fence downloaded = link.download(frame, piece, hold, bytes);
          MemorySegment target = extent.segment();
          Fence earlierUse = extent.earlierUse();
          guard.unlocked(
              () -> {
                earlierUse.awaitQuietly();
                downloaded.block();
                target.copyFrom(bytes);
              });
          // Any lease meanwhile may have changed it, and the next attempt then starts again.
          isStored = frame.usedAt() == usedAt && settledBlocks(frame, piece).equals(blocks);
        }
        if (isStored) {
          store(frame, piece, extent, Fence.NONE, this);
        }
      } catch (RuntimeException e) {
        stagingFailure = e;
      } finally {
        if (!isStored) {
          extent.free(Fence.NONE);
        }
        staged.remove(frame);
        memory.countHolders(-1);
      }
    }
  }

  /** A span's blocks if all are dirty in a frame, computed and not being written; else none. */
  private static List<Block> settledBlocks(Frame frame, Span span) {
    if (span.end() > frame.body().byteSize()) {
      // It was truncated while the worker was on its way.
      return List.of();
    }
    Entry owner = frame.body().owner();
    List<Block> blocks = frame.body().blocksIn(span);
    boolean settled =
        owner != null
            && !(frame.isPinned() && owner.isBeingWritten(span))
            && frame.otherWrites().isPassed()
            && blocks.stream()
                .allMatch(
                    block ->
                        block.origin().and(block.arrival()).isPassed()
                            && needsDownload(block, frame));
    return settled ? blocks : List.of();
  }
}
