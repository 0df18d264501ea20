package dev.headroom.it.fuzz;

import static dev.headroom.it.fuzz.Oracle.require;
import static java.lang.foreign.ValueLayout.JAVA_BYTE;

import dev.headroom.api.DataException;
import dev.headroom.api.ElementType;
import dev.headroom.codec.Codec;
import dev.headroom.zstd.LosslessCodec;
import java.lang.foreign.Arena;
import java.lang.foreign.MemorySegment;
import java.nio.ByteBuffer;
import java.util.List;

/**
 * The lossless codec's framing. Random bytes are seldom a zstd frame, so the input is a piece to
 * encode, after edits to make to the result.
 *
 * <p>Its first bytes give the element type, the piece's size in KiB (0 for the contents' own), the
 * bytes to cut from the result, and the count of edits. An edit is two bytes of place, and a value.
 */
final class CodecTarget implements Target {
  private static final List<ElementType> TYPES =
      List.of(ElementType.UINT8, ElementType.BFLOAT16, ElementType.FLOAT32, ElementType.FLOAT64);
  private static final int SETTING_BYTES = 4;
  private static final int EDIT_BYTES = 3;

  /** The largest size that a byte can choose stands for this, which is more than two chunks. */
  private static final int LARGEST_BYTES = 520 << 10;

  private final Codec codec = new LosslessCodec();
  private final Arena arena = Arena.ofShared();
  private final MemorySegment plainRoom = arena.allocate(LARGEST_BYTES);
  private final MemorySegment encodedRoom = arena.allocate(LARGEST_BYTES);
  private final MemorySegment first = arena.allocate(LARGEST_BYTES + 1);
  private final MemorySegment second = arena.allocate(LARGEST_BYTES + 1);

  @Override
  public boolean accepts(byte[] input) {
    ByteBuffer in = ByteBuffer.wrap(input);
    if (input.length < SETTING_BYTES) {
      return false;
    }
    ElementType type = TYPES.get(next(in) % TYPES.size());
    int kibibytes = next(in);
    int cut = next(in);
    int edits = next(in);
    int start = SETTING_BYTES + edits * EDIT_BYTES;
    if (input.length < start + type.blockBytes()) {
      return false;
    }
    MemorySegment contents = MemorySegment.ofArray(input).asSlice(start);
    long size =
        kibibytes == 0 ? contents.byteSize() : kibibytes < 255 ? kibibytes << 10 : LARGEST_BYTES;
    MemorySegment plain = repeated(contents, size - size % type.blockBytes());

    long length = codec.encode(type, plain, encodedRoom);
    require(length < plain.byteSize(), "an encoded piece is smaller");
    if (length < 0) {
      // It stays plain, so it serves as bytes that were never encoded.
      return decodes(type, plain, plain.byteSize());
    }
    MemorySegment encoded = encodedRoom.asSlice(0, length);
    require(decodes(type, encoded, plain.byteSize()), "what was encoded decodes");
    require(first.asSlice(0, plain.byteSize()).mismatch(plain) < 0, "every bit comes back");
    for (int edit = 0; edit < edits; edit++) {
      encoded.set(JAVA_BYTE, Short.toUnsignedInt(in.getShort()) % length, in.get());
    }
    return decodes(type, encoded.asSlice(0, Math.max(0, length - cut)), plain.byteSize());
  }

  private MemorySegment repeated(MemorySegment contents, long size) {
    long filled = Math.min(size, contents.byteSize());
    MemorySegment.copy(contents, 0, plainRoom, 0, filled);
    for (; filled < size; filled *= 2) {
      MemorySegment.copy(plainRoom, 0, plainRoom, filled, Math.min(filled, size - filled));
    }
    return plainRoom.asSlice(0, size);
  }

  /** Decodes over two different backgrounds, which shows a byte too few or too many written. */
  private boolean decodes(ElementType type, MemorySegment encoded, long size) {
    first.asSlice(0, size + 1).fill((byte) 0);
    second.asSlice(0, size + 1).fill((byte) -1);
    try {
      codec.decode(type, encoded, first.asSlice(0, size));
    } catch (DataException refusal) {
      Oracle.requirePlain(refusal);
      return false;
    }
    codec.decode(type, encoded, second.asSlice(0, size));
    require(first.mismatch(second) == size, "decoding fills the piece");
    require(
        first.get(JAVA_BYTE, size) == 0 && second.get(JAVA_BYTE, size) == -1,
        "decoding stays within the piece");
    return true;
  }

  private static int next(ByteBuffer in) {
    return Byte.toUnsignedInt(in.get());
  }

  @Override
  public void close() {
    arena.close();
  }
}
