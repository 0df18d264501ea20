package dev.headroom.zstd;

import static java.lang.foreign.ValueLayout.JAVA_INT_UNALIGNED;

import com.github.luben.zstd.Zstd;
import com.github.luben.zstd.ZstdCompressCtx;
import com.github.luben.zstd.ZstdDecompressCtx;
import dev.headroom.api.DataException;
import dev.headroom.codec.Codec;
import java.lang.foreign.Arena;
import java.lang.foreign.MemorySegment;

/**
 * The contexts and scratch memory that code one piece at a time, on any thread.
 *
 * <p>A piece is cut into chunks, and a chunk into a plane for each byte of an element. A plane is
 * stored as its length and a zstd frame, or as it is if that is its full length. The last few
 * elements, too few to give each plane a word, follow as they are.
 */
final class Workspace implements AutoCloseable {
  /**
   * A plane of 16-bit floats then fills one zstd block, and all stays in the second-level cache.
   */
  private static final int CHUNK_BYTES = 256 << 10;

  /** A plane must shrink by one part in this many to be worth the time that decoding takes. */
  private static final int LEAST_SAVING = 32;

  // Exponents are skewed but do not repeat. Chance matches cost both space and time, so the search
  // is left just able to find runs, and the Huffman coder does the rest.
  private final ZstdCompressCtx compressor =
      new ZstdCompressCtx()
          .setLevel(1)
          .setMinMatch(7)
          .setHashLog(6)
          .setMagicless(true)
          .setContentSize(false);
  private final ZstdDecompressCtx decompressor = new ZstdDecompressCtx().setMagicless(true);
  private final Arena arena = Arena.ofShared();

  /** Each halving takes its room from the start, and leaves the rest to those below it. */
  private final MemorySegment halvings = arena.allocate(2L * CHUNK_BYTES, 64);

  private final MemorySegment frame = arena.allocate(Zstd.compressBound(CHUNK_BYTES), 64);

  /** How far the current piece's encoded bytes have been written or read. */
  private long position;

  /**
   * Returns the bytes written, or {@link Codec#NOT_ENCODED} if they would be no fewer than the
   * piece has.
   */
  long encode(int elementBytes, MemorySegment plain, MemorySegment target) {
    position = 0;
    MemorySegment room = target.asSlice(0, plain.byteSize());
    long body = bodyBytes(elementBytes, plain);
    for (long at = 0; at < body; at += CHUNK_BYTES) {
      if (!write(elementBytes, chunk(plain, at, body), halvings, room)) {
        return Codec.NOT_ENCODED;
      }
    }
    return append(plain.asSlice(body), room) && position < room.byteSize()
        ? position
        : Codec.NOT_ENCODED;
  }

  /** Returns whether there was room. */
  private boolean write(
      int elementBytes, MemorySegment whole, MemorySegment scratch, MemorySegment room) {
    if (elementBytes == 1) {
      return writePlane(whole, room);
    }
    long half = whole.byteSize() / 2;
    MemorySegment low = scratch.asSlice(0, half);
    MemorySegment high = scratch.asSlice(half, half);
    MemorySegment rest = scratch.asSlice(2 * half);
    Planes.split(elementBytes, whole, low, high);
    return write(elementBytes / 2, low, rest, room) && write(elementBytes / 2, high, rest, room);
  }

  private boolean writePlane(MemorySegment plane, MemorySegment room) {
    if (position + Integer.BYTES > room.byteSize()) {
      return false;
    }
    int length = compressor.compress(frame.asByteBuffer(), plane.asByteBuffer());
    boolean worthwhile = length < plane.byteSize() - plane.byteSize() / LEAST_SAVING;
    MemorySegment stored = worthwhile ? frame.asSlice(0, length) : plane;
    room.set(JAVA_INT_UNALIGNED, position, (int) stored.byteSize());
    position += Integer.BYTES;
    return append(stored, room);
  }

  private boolean append(MemorySegment bytes, MemorySegment room) {
    if (position + bytes.byteSize() > room.byteSize()) {
      return false;
    }
    room.asSlice(position).copyFrom(bytes);
    position += bytes.byteSize();
    return true;
  }

  void decode(int elementBytes, MemorySegment encoded, MemorySegment plain) {
    position = 0;
    long body = bodyBytes(elementBytes, plain);
    for (long at = 0; at < body; at += CHUNK_BYTES) {
      MemorySegment chunk = chunk(plain, at, body);
      MemorySegment bytes = read(elementBytes, encoded, halvings, chunk);
      if (bytes.address() != chunk.address()) {
        chunk.copyFrom(bytes);
      }
    }
    plain.asSlice(body).copyFrom(take(encoded, plain.byteSize() - body));
  }

  /** Returns {@code whole}, filled, or else a plane that was stored as it is, where it lies. */
  private MemorySegment read(
      int elementBytes, MemorySegment encoded, MemorySegment scratch, MemorySegment whole) {
    if (elementBytes == 1) {
      return readPlane(encoded, whole);
    }
    long half = whole.byteSize() / 2;
    MemorySegment rest = scratch.asSlice(2 * half);
    MemorySegment low = read(elementBytes / 2, encoded, rest, scratch.asSlice(0, half));
    MemorySegment high = read(elementBytes / 2, encoded, rest, scratch.asSlice(half, half));
    Planes.join(elementBytes, low, high, whole);
    return whole;
  }

  private MemorySegment readPlane(MemorySegment encoded, MemorySegment plane) {
    MemorySegment stored = take(encoded, take(encoded, Integer.BYTES).get(JAVA_INT_UNALIGNED, 0));
    if (stored.byteSize() == plane.byteSize()) {
      return stored;
    }
    if (decompressor.decompress(plane.asByteBuffer(), stored.asByteBuffer()) != plane.byteSize()) {
      throw new DataException("A losslessly encoded piece is damaged: a plane is too short");
    }
    return plane;
  }

  private MemorySegment take(MemorySegment encoded, long length) {
    if (length < 0 || position + length > encoded.byteSize()) {
      throw new DataException("A losslessly encoded piece is damaged: it ends too soon");
    }
    position += length;
    return encoded.asSlice(position - length, length);
  }

  private static long bodyBytes(int elementBytes, MemorySegment plain) {
    return plain.byteSize() - plain.byteSize() % ((long) elementBytes * Long.BYTES);
  }

  private static MemorySegment chunk(MemorySegment plain, long start, long body) {
    return plain.asSlice(start, Math.min(CHUNK_BYTES, body - start));
  }

  @Override
  public void close() {
    compressor.close();
    decompressor.close();
    arena.close();
  }
}
