package dev.headroom.store.move;

import com.google.errorprone.annotations.concurrent.GuardedBy;
import dev.headroom.api.DataException;
import dev.headroom.order.Fence;
import dev.headroom.space.Ledger;
import dev.headroom.space.Slot;
import dev.headroom.space.Space;
import dev.headroom.space.Span;
import dev.headroom.store.table.Page;
import java.io.EOFException;
import java.io.IOException;
import java.lang.foreign.Arena;
import java.lang.foreign.MemorySegment;
import java.nio.ByteBuffer;
import java.nio.channels.ClosedChannelException;
import java.nio.channels.FileChannel;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.Objects;
import java.util.concurrent.atomic.AtomicLong;
import java.util.zip.CRC32C;
import org.jspecify.annotations.Nullable;

/**
 * The disk tier's one file. It has no name once it is open, so it cannot outlive the process.
 *
 * <p>Only the store's workers read and write it, because an interrupt would close it. Its own
 * monitor guards the free space, and is not held during I/O.
 */
public final class SpillFile {
  static final int UNIT = HostMemory.OS_PAGE_BYTES;

  /** Large enough for a disk's full rate, and small enough to go uncounted by a budget. */
  private static final long DETOUR_BYTES = 256 << 10;

  private final AtomicLong bytesWritten = new AtomicLong();
  private final AtomicLong bytesRead = new AtomicLong();
  private final SharedUnits shared = new SharedUnits();
  private final Path folder;
  private final Opener opener;
  private final Ledger ledger;

  @GuardedBy("this")
  private final Space space = new Space(true);

  private volatile @Nullable FileChannel channel;

  /** Set once I/O has failed on a driver's memory and worked on ordinary memory. */
  private volatile boolean needsDetour;

  /** Makes the file; tests put faults in through it. */
  public interface Opener {
    FileChannel open(Path folder) throws IOException;
  }

  SpillFile(Path folder, Ledger ledger, Opener opener) {
    this.folder = folder;
    this.opener = opener;
    this.ledger = ledger;
  }

  public Ledger ledger() {
    return ledger;
  }

  public long bytesWritten() {
    return bytesWritten.get();
  }

  public long bytesRead() {
    return bytesRead.get();
  }

  public synchronized long unusedBytes() {
    return space.freeBytes();
  }

  public synchronized long largestFreeBytes() {
    return space.largestFreeBytes();
  }

  /** What can still be written, in whole units. */
  public synchronized long spareBytes() {
    return space.freeBytes() + (ledger.room() & -UNIT);
  }

  /**
   * Writes bytes, for which there must be {@linkplain #spareBytes room}. One thread writes.
   *
   * @param bounce an aligned buffer with room for the bytes, for those that direct I/O cannot take
   */
  Page.Spilled write(MemorySegment bytes, MemorySegment bounce) throws IOException {
    if (channel == null) {
      channel = opener.open(folder);
    }
    Page.Spilled spilled =
        SharedUnits.takes(bytes.byteSize())
            ? writeShared(bytes, bounce)
            : writeAlone(bytes, bounce);
    bytesWritten.addAndGet(bytes.byteSize());
    return spilled;
  }

  private Page.Spilled writeShared(MemorySegment bytes, MemorySegment bounce) throws IOException {
    Slot full = shared.holdIfFull(bytes.byteSize(), bounce);
    if (full != null) {
      try {
        transfer(List.of(full), bounce, true);
        shared.seal();
      } finally {
        free(full);
      }
    }
    return shared.add(bytes, checksum(bytes), () -> reserve(UNIT).getFirst());
  }

  private Page.Spilled writeAlone(MemorySegment bytes, MemorySegment bounce) throws IOException {
    long size = Span.alignUp(bytes.byteSize(), UNIT);
    MemorySegment aligned = bytes;
    if (!isAligned(bytes)) {
      aligned = bounce.asSlice(0, size).copyFrom(bytes);
      aligned.asSlice(bytes.byteSize()).fill((byte) 0);
    }
    Page.Spilled spilled = new Page.Spilled(reserve(size), 0, bytes.byteSize(), checksum(bytes));
    try {
      transfer(spilled.places(), aligned, true);
    } catch (IOException | RuntimeException e) {
      free(spilled);
      throw e;
    }
    return spilled;
  }

  /** Whether direct I/O can use a segment as it is. */
  static boolean isAligned(MemorySegment segment) {
    return ((segment.address() | segment.byteSize()) & (UNIT - 1)) == 0;
  }

  /** Reads into the start of an aligned buffer, verifies the bytes, and returns them. */
  MemorySegment read(Page.Spilled spilled, MemorySegment buffer) throws IOException {
    if (!shared.readUnwritten(spilled.places().getFirst(), buffer)) {
      transfer(spilled.places(), buffer, false);
    }
    // To the start, since a codec may need its input aligned.
    MemorySegment bytes = buffer.asSlice(0, spilled.length());
    if (spilled.offset() > 0) {
      bytes.copyFrom(buffer.asSlice(spilled.offset(), spilled.length()));
    }
    if (checksum(bytes) != spilled.checksum()) {
      throw new IOException("a block is corrupt: its checksum does not match");
    }
    bytesRead.addAndGet(bytes.byteSize());
    return bytes;
  }

  private void transfer(List<Slot> places, MemorySegment memory, boolean writes)
      throws IOException {
    long offset = 0;
    for (Slot place : places) {
      MemorySegment part = memory.asSlice(offset, place.size());
      offset += place.size();
      if (!needsDetour) {
        try {
          transfer(part, place.offset(), writes);
          continue;
        } catch (EOFException | ClosedChannelException e) {
          throw e;
        } catch (IOException _) {
          // "Bad address" comes in the system's language, so any failure gets this second try.
        }
      }
      detour(part, place.offset(), writes);
      needsDetour = true;
    }
  }

  /** Goes through ordinary memory, since direct I/O cannot use that of some drivers. */
  private void detour(MemorySegment part, long position, boolean writes) throws IOException {
    try (Arena arena = Arena.ofConfined()) {
      MemorySegment buffer = arena.allocate(Math.min(DETOUR_BYTES, part.byteSize()), UNIT);
      for (long done = 0; done < part.byteSize(); done += DETOUR_BYTES) {
        MemorySegment piece = part.asSlice(done, Math.min(DETOUR_BYTES, part.byteSize() - done));
        MemorySegment through = buffer.asSlice(0, piece.byteSize());
        transfer(writes ? through.copyFrom(piece) : through, position + done, writes);
        if (!writes) {
          piece.copyFrom(through);
        }
      }
    }
  }

  private void transfer(MemorySegment part, long position, boolean writes) throws IOException {
    FileChannel file = Objects.requireNonNull(channel);
    ByteBuffer buffer = part.asByteBuffer();
    while (buffer.hasRemaining()) {
      long at = position + buffer.position();
      if (writes && file.write(buffer, at) <= 0) {
        throw new IOException("the disk took no more bytes");
      }
      if (!writes && file.read(buffer, at) < 0) {
        throw new EOFException("the file was cut short");
      }
    }
  }

  void free(Page.Spilled spilled) {
    spilled.places().forEach(this::free);
  }

  private void free(Slot place) {
    if (shared.release(place)) {
      synchronized (this) {
        space.free(place, Fence.NONE, Space.ANYONE);
      }
    }
  }

  void close() {
    FileChannel file = channel;
    if (file != null) {
      try {
        file.close();
      } catch (IOException e) {
        throw new DataException("Cannot close %s: %s".formatted(this, e.getMessage()), e);
      }
    }
  }

  @Override
  public String toString() {
    return "the spill file in " + folder;
  }

  // Holes are filled before the file grows, since its length is what the budget counts.
  private synchronized List<Slot> reserve(long size) {
    long lacking = size - space.freeBytes();
    if (lacking > 0) {
      long end = ledger.held();
      if (!ledger.tryCharge(lacking)) {
        throw new IllegalStateException("A spill was started without room for it");
      }
      space.add(this, end, lacking, Fence.NONE);
    }
    List<Slot> places = new ArrayList<>();
    for (long left = size; left > 0; left -= places.getLast().size()) {
      Space.Spot spot = space.find(left, UNIT, Space.ANY_USE);
      places.add(
          spot != null
              ? space.take(spot.free(), spot.offset(), left)
              : Objects.requireNonNull(space.takeUpTo(left, UNIT, UNIT)));
    }
    return places;
  }

  private static int checksum(MemorySegment bytes) {
    CRC32C crc = new CRC32C();
    crc.update(bytes.asByteBuffer());
    return (int) crc.getValue();
  }
}
