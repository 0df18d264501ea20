package dev.headroom.store.internal;

import dev.headroom.codec.Codec;
import java.lang.foreign.MemorySegment;
import java.nio.ByteBuffer;
import java.util.zip.CRC32C;

/**
 * A hash of a storage's contents, summed over its blocks, so that pieces may come in any order and
 * any size.
 */
final class Fingerprint {
  private final SpanSet hashed = new SpanSet();
  private long sum;

  /** Whether the search for an equal storage has been made. */
  boolean searched;

  /** The share of a piece that starts at a multiple of {@link Codec#BLOCK_BYTES}. */
  static long of(long start, MemorySegment plain) {
    ByteBuffer bytes = plain.asByteBuffer();
    CRC32C crc = new CRC32C();
    long share = 0;
    for (int at = 0; at < bytes.capacity(); at += Codec.BLOCK_BYTES) {
      crc.reset();
      crc.update(bytes.limit(Math.min(at + Codec.BLOCK_BYTES, bytes.capacity())));
      long mixed = (crc.getValue() ^ ((start + at) << 20)) * 0x9E3779B97F4A7C15L;
      share += mixed ^ (mixed >>> 29);
    }
    return share;
  }

  boolean lacks(Span piece) {
    return !hashed.overlaps(piece);
  }

  void add(Span piece, long share) {
    if (lacks(piece)) {
      hashed.add(piece);
      sum += share;
    }
  }

  boolean covers(Span whole) {
    return hashed.covers(whole);
  }

  long value() {
    return sum;
  }
}
