package dev.headroom.store.move;

import dev.headroom.api.DataException;
import dev.headroom.codec.Codec;
import dev.headroom.order.Fence;
import dev.headroom.space.Box;
import dev.headroom.space.Span;
import dev.headroom.store.Source;
import dev.headroom.store.table.Block;
import dev.headroom.store.table.Body;
import dev.headroom.store.table.Encoding;
import dev.headroom.store.table.Entry;
import dev.headroom.store.table.Extent;
import dev.headroom.store.table.Fingerprint;
import dev.headroom.store.table.Page;
import dev.headroom.store.table.Table;
import dev.headroom.store.table.Tiles;
import dev.headroom.telemetry.internal.Subject;
import dev.headroom.telemetry.log.LogEvent;
import java.io.IOException;
import java.lang.foreign.MemorySegment;
import java.nio.file.FileSystemException;
import java.util.List;
import java.util.Objects;
import java.util.function.BooleanSupplier;
import org.jspecify.annotations.Nullable;

/**
 * Gets a tensor's plain bytes to a worker, a piece at a time, from wherever they are. It finds and
 * pins them under the lock, and gives that up to wait, read and decode.
 */
public final class Reader {
  private final Table table;
  private final HostMemory memory;
  private final SpillFile spillFile;
  private final Staging staging;
  private final Link link;
  private final Guard guard;
  private final Journal journal;
  final HostGather gather;

  /** Takes a piece, without the lock. The bytes are valid during the call alone. */
  public interface Visitor {
    void visit(Span piece, MemorySegment plain);
  }

  /**
   * One piece to read.
   *
   * @param demand for a load, how much it expects to keep on the host; 0 for the host's own use,
   *     which keeps nothing and waits for kernels
   */
  private record Piece(
      Entry entry, Body body, Span span, Staging.Hold hold, long demand, Visitor visitor) {}

  Reader(
      Table table,
      HostMemory memory,
      HostRoom room,
      SpillFile spillFile,
      Staging staging,
      Link link,
      Guard guard,
      Journal journal) {
    gather = new HostGather(this, room, link, guard);
    this.table = table;
    this.memory = memory;
    this.spillFile = spillFile;
    this.staging = staging;
    this.link = link;
    this.guard = guard;
    this.journal = journal;
  }

  /** Visits all of a span that the caller has claimed, in order. */
  public void read(Entry entry, Span span, Visitor visitor) {
    readWhile(() -> true, entry, span, visitor);
  }

  /** The same without a claim, for as long as no lease may be writing there. */
  void readWhile(BooleanSupplier unchanged, Entry entry, Span span, Visitor visitor) {
    for (long at = span.start(); at < span.end() && unchanged.getAsBoolean(); ) {
      try (Staging.Hold hold = staging.hold()) {
        long end = -1;
        while (end < 0 && unchanged.getAsBoolean()) {
          end = readFirst(entry, new Span(at, span.end()), hold, unchanged, visitor);
        }
        at = Math.max(at, end);
      }
    }
  }

  /** Visits the first piece of a span and returns its end, or -1 if it had to wait instead. */
  private long readFirst(
      Entry entry, Span rest, Staging.Hold hold, BooleanSupplier unchanged, Visitor visitor) {
    Span piece = new Span(rest.start(), memory.pageEnd(rest.start(), rest.end()));
    Block first = entry.body().blockAt(rest.start());
    List<Box> boxes = List.of();
    if (!entry.isTile()) {
      List<Entry> patches = Tiles.patchesOver(entry, piece);
      boxes = patches.isEmpty() ? boxes : Tiles.boxOf(patches.getFirst()).boxesOf(piece);
    } else if (first.isBacked() && first.page() == null) {
      piece = piece.intersection(first.span());
      boxes = Tiles.boxOf(entry).slices(piece);
    }
    if (boxes.isEmpty()) {
      // Not beyond what is known to have no patch.
      Span plain = entry.hasTiles() ? piece : rest;
      return isReady(entry, first, hold)
          ? readPiece(entry, entry.body(), plain, hold, 0, visitor)
          : -1;
    }
    HostGather.Target target = HostGather.targetFor(entry, piece, hold);
    if (!gather.gather(entry, boxes, target, unchanged)) {
      return -1;
    }
    Span gathered = piece;
    guard.unlocked(() -> visitor.visit(gathered, target.bytes()));
    return piece.end();
  }

  /** Visits a span as a root or a patch has it itself, whatever overrules that. */
  void readOwn(Entry entry, Span span, Staging.Hold hold, Visitor visitor) {
    for (long at = span.start(); at < span.end(); ) {
      if (isReady(entry, entry.body().blockAt(at), hold)) {
        at = readPiece(entry, entry.body(), new Span(at, span.end()), hold, 0, visitor);
      }
    }
  }

  /** Copies a span that the caller has claimed into a segment. */
  public void copy(Entry entry, Span span, MemorySegment target) {
    read(
        entry,
        span,
        (piece, plain) -> target.asSlice(piece.start() - span.start()).copyFrom(plain));
  }

  /** Whether a block can be read now. If not, it has waited, and the caller must look again. */
  boolean isReady(Entry entry, Block block, Staging.Hold hold) {
    block.requireValue(entry.name());
    Fence work = workOn(block);
    if (work != Fence.NONE && !work.isKnownPassed()) {
      guard.unlocked(work::outlast);
      return false;
    }
    work.block();
    return !block.isDirty() || !hold.take();
  }

  private static Fence workOn(Block block) {
    return block.isDirty() ? block.origin().and(block.arrival()) : block.origin();
  }

  /** Visits the first piece of a span, and returns its end. A dirty one needs staging in hand. */
  long readPiece(
      Entry entry, Body body, Span wanted, Staging.Hold hold, long demand, Visitor visitor) {
    Block first = body.blockAt(wanted.start());
    Page page = first.page();
    long limit =
        page != null && page.span().length() <= memory.pageBytes()
            ? Math.min(wanted.end(), page.span().end())
            : memory.pageEnd(wanted.start(), wanted.end());
    long end = first.end();
    while (end < limit && continues(first, body.blockAt(end), demand > 0)) {
      end = body.blockAt(end).end();
    }
    Piece piece =
        new Piece(
            entry, body, new Span(wanted.start(), Math.min(end, limit)), hold, demand, visitor);
    Source source = entry.source();
    memory.countHolders(1);
    try {
      if (page != null) {
        readPage(piece, page);
      } else if (first.isDirty()) {
        MemorySegment plain = hold.plain().asSlice(0, piece.span.length());
        Fence downloaded =
            link.download(Objects.requireNonNull(first.frame()), piece.span, hold, plain);
        guard.unlocked(
            () -> {
              downloaded.block();
              visitor.visit(piece.span, plain);
            });
      } else if (source != null) {
        readSource(piece, source);
      } else if (entry.isTile()) {
        throw new IllegalStateException("A backed block of a tile has its value in its root");
      } else {
        MemorySegment plain = hold.plain().asSlice(0, piece.span.length());
        guard.unlocked(() -> visitor.visit(piece.span, plain.fill((byte) 0)));
      }
    } finally {
      memory.countHolders(-1);
    }
    return piece.span.end();
  }

  private static boolean continues(Block first, Block next, boolean isLoad) {
    Fence work = isLoad ? Fence.NONE : workOn(next);
    return next.page() == first.page()
        && next.isBacked() == first.isBacked()
        && (!first.isDirty() || next.frame() == first.frame())
        && !next.isLost()
        && work.isKnownPassed()
        && work.failure() == null;
  }

  private void readPage(Piece piece, Page page) {
    table.pages().pin(page);
    try {
      Extent host = page.host();
      journal.found(piece.body, host != null ? LogEvent.Place.HOST : LogEvent.Place.DISK, 1);
      Encoding encoding = page.encoding();
      Fence written = page.written();
      Span span = page.span();
      MemorySegment stored = host != null ? host.segment() : readSpilled(piece, page);
      MemorySegment plain =
          encoding == null ? stored : piece.hold.plain().asSlice(0, span.length());
      guard.unlocked(
          () -> {
            written.block();
            if (encoding != null) {
              encoding.decode(stored, plain);
            }
            piece.visitor.visit(
                piece.span, plain.asSlice(piece.span.start() - span.start(), piece.span.length()));
          });
    } finally {
      table.pages().unpin(page);
    }
  }

  private MemorySegment readSpilled(Piece piece, Page page) {
    Page.Spilled spilled = Objects.requireNonNull(page.disk());
    Subject subject = piece.entry.subject();
    Extent kept = takeRoom(spilled.length(), piece);
    try {
      MemorySegment room = kept == null ? null : kept.segment();
      boolean isDirect = room != null && SpillFile.isAligned(room);
      MemorySegment target = room != null && isDirect ? room : bufferFor(piece, page);
      MemorySegment stored =
          guard.unlockedGet(
              () -> {
                try {
                  long began = journal.now();
                  MemorySegment bytes = spillFile.read(spilled, target);
                  journal.finishedIo(
                      LogEvent.Route.DISK_READ,
                      subject,
                      page.span().start(),
                      spilled.length(),
                      began);
                  return room == null || isDirect ? bytes : room.copyFrom(bytes);
                } catch (IOException e) {
                  throw unreadable(piece.entry.name(), spillFile, e);
                }
              });
      Extent meanwhile = page.host();
      if (kept != null && meanwhile == null) {
        table.pages().setHost(page, kept, page.encoding());
        kept = null;
      }
      return meanwhile != null ? meanwhile.segment() : stored;
    } finally {
      if (kept != null) {
        kept.free(Fence.NONE);
      }
    }
  }

  private static MemorySegment bufferFor(Piece piece, Page page) {
    return page.encoding() == null ? piece.hold.plain() : piece.hold.scratch();
  }

  // Whole codec blocks are read, so that a lossy codec rounds the same whichever range is asked
  // for.
  private void readSource(Piece piece, Source source) {
    Body body = piece.body;
    journal.found(body, LogEvent.Place.SOURCE, 1);
    Span blocks =
        new Span(
            piece.span.start() & -Codec.BLOCK_BYTES,
            Math.min(body.byteSize(), Span.alignUp(piece.span.end(), Codec.BLOCK_BYTES)));
    Encoding wanted = body.encoding();
    Encoding encoding = wanted != null && (piece.demand > 0 || wanted.isLossy()) ? wanted : null;
    Fingerprint fingerprint = piece.demand > 0 ? body.fingerprint() : null;
    boolean hashes = fingerprint != null && fingerprint.lacks(blocks);
    long version = piece.entry.sourceVersion();
    String name = piece.entry.name();
    Subject subject = piece.entry.subject();
    Extent kept = encoding == null ? takeRoom(blocks.length(), piece) : null;
    Page page = null;
    try {
      MemorySegment plain =
          kept != null ? kept.segment() : piece.hold.plain().asSlice(0, blocks.length());
      long share =
          guard.unlockedGet(
              () -> {
                long began = journal.now();
                readFully(name, source, blocks.start(), plain);
                journal.finishedIo(
                    LogEvent.Route.SOURCE_READ, subject, blocks.start(), blocks.length(), began);
                return hashes ? Fingerprint.of(blocks.start(), plain) : 0;
              });
      MemorySegment encoded = null;
      if (encoding != null) {
        MemorySegment scratch = piece.hold.scratch();
        encoded = guard.unlockedGet(() -> encoding.encodeAndRound(name, blocks, plain, scratch));
        MemorySegment stored = encoded != null ? encoded : plain;
        kept = takeRoom(stored.byteSize(), piece);
        if (kept != null) {
          MemorySegment room = kept.segment();
          guard.unlocked(() -> room.copyFrom(stored));
        }
      }
      if (kept != null) {
        page = table.pages().add(body, blocks, kept, encoded != null ? encoding : null, Fence.NONE);
        // What was read beside the piece may since have been written to the source.
        cache(body, version == piece.entry.sourceVersion() ? blocks : new Span(0, 0), page);
      }
      MemorySegment part = plain.asSlice(piece.span.start() - blocks.start(), piece.span.length());
      guard.unlocked(() -> piece.visitor.visit(piece.span, part));
      if (hashes && fingerprint != null) {
        fingerprint.add(blocks, share);
      }
    } finally {
      if (page != null) {
        table.pages().unpin(page);
      } else if (kept != null) {
        kept.free(Fence.NONE);
      }
    }
  }

  /**
   * Gives a page that was just read to the blocks that still have the source's value, and no page.
   */
  private void cache(Body body, Span span, Page page) {
    if (!body.isShared()) {
      for (Block block : table.blocks(body, span)) {
        if (block.isBacked() && block.page() == null) {
          table.store(block, page);
        }
      }
    }
  }

  /** Reads from the user's source, naming the tensor if that fails. It needs no lock. */
  public static void readFully(String tensor, Source source, long offset, MemorySegment target) {
    try {
      source.read(offset, target);
    } catch (IOException e) {
      throw unreadable(tensor, source, e);
    }
  }

  private static DataException unreadable(String tensor, Object origin, IOException cause) {
    return new DataException(
        "Cannot read tensor '%s' from %s: %s"
            .formatted(
                tensor,
                origin,
                cause instanceof FileSystemException || cause.getMessage() == null
                    ? cause
                    : cause.getMessage()),
        cause);
  }

  private @Nullable Extent takeRoom(long length, Piece piece) {
    return piece.demand > 0 ? memory.takeIdle(length, piece.demand) : null;
  }

  Staging.Hold hold() {
    return staging.hold();
  }

  long pageEnd(long position, long limit) {
    return memory.pageEnd(position, limit);
  }
}
