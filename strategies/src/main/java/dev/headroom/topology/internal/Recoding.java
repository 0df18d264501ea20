package dev.headroom.topology.internal;

import dev.headroom.api.DataException;
import dev.headroom.api.ElementType;
import dev.headroom.codec.Codec;
import java.lang.foreign.MemorySegment;

/** A codec on the staged route, applied to one type of element. */
public record Recoding(Codec codec, ElementType type) {
  public Recoding {
    if (!codec.supports(type)) {
      throw new IllegalArgumentException(
          "The %s codec does not take %s; choose another codec, or give buffers their type"
              .formatted(codec.name(), type));
    }
  }

  /** The fewest bytes that are whole blocks of both a type and any codec. */
  public static long unitOf(ElementType type) {
    long shared = Math.min(Integer.lowestOneBit(type.blockBytes()), Codec.BLOCK_BYTES);
    return type.blockBytes() / shared * Codec.BLOCK_BYTES;
  }

  /** Encodes a piece and decodes it in place, and returns its encoded size. */
  long pass(MemorySegment piece, MemorySegment scratch) {
    long length;
    try {
      length = codec.encode(type, piece, scratch);
    } catch (ArithmeticException e) {
      throw new DataException(
          "The %s codec cannot carry this copy: %s. Choose another codec"
              .formatted(codec.name(), e.getMessage()),
          e);
    }
    if (length < 0) {
      return piece.byteSize();
    }
    codec.decode(type, scratch.asSlice(0, length), piece);
    return length;
  }
}
