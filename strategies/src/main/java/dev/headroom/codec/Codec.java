package dev.headroom.codec;

import dev.headroom.api.ElementType;
import dev.headroom.internal.Providers;
import java.lang.foreign.MemorySegment;
import java.util.List;

/**
 * Encodes tensors on the host and on disk, a piece at a time. Found by {@link
 * java.util.ServiceLoader} or passed in, and chosen by name. Several threads call it at once. It
 * must not call Headroom, and nobody closes it. The constants never change.
 *
 * <p>A piece is a whole number of elements, of at most {@link #LARGEST_PIECE_BYTES}, and is decoded
 * without any other. Segments are native, do not overlap, and may have any alignment.
 */
public interface Codec {
  /** The most plain bytes in one piece. */
  int LARGEST_PIECE_BYTES = 2 << 20;

  /**
   * Pieces of a read-only tensor start at multiples of this. A lossy codec must round each such
   * block without regard to the others, so that results do not depend on the size of the pieces.
   */
  int BLOCK_BYTES = 4096;

  /** What a lossless {@link #encode} returns to leave a piece as it is. */
  long NOT_ENCODED = -1;

  /** The codecs that {@link java.util.ServiceLoader} finds, sorted by name. */
  static List<Codec> all() {
    return Providers.load(Codec.class, "codec", Codec::name, List.of()).all();
  }

  /** The name that users choose it by, in lower case. */
  String name();

  /** Whether decoding gives back every bit. */
  boolean isLossless();

  /** Whether it can encode tensors of a type. */
  boolean supports(ElementType type);

  /**
   * Encodes a piece.
   *
   * @param target at least as large as the piece, and at least {@link #BLOCK_BYTES}
   * @return the bytes written; a lossless codec may return {@link #NOT_ENCODED}
   * @throws ArithmeticException if a value cannot be represented; the message names it
   */
  long encode(ElementType type, MemorySegment plain, MemorySegment target);

  /** Fills {@code plain}, which has the piece's size, from exactly the bytes that were written. */
  void decode(ElementType type, MemorySegment encoded, MemorySegment plain);
}
