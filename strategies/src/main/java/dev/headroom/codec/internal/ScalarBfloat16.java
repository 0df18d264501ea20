package dev.headroom.codec.internal;

import static java.lang.foreign.ValueLayout.JAVA_LONG_UNALIGNED;

import java.lang.foreign.MemorySegment;
import java.lang.foreign.ValueLayout;

/** bfloat16 without the Vector API: two values to a {@code long}, in either byte order. */
final class ScalarBfloat16 implements BulkConversion {
  private static final ValueLayout.OfInt TWO_HALVES = ValueLayout.JAVA_INT_UNALIGNED;
  private static final long BOTH = 0x1_0000_0001L;
  private static final long SIGNS = BOTH << 31;

  /** Added to magnitudes, it carries into the sign of those that overflow. */
  private static final long TO_SIGN = SIGNS - BOTH * HalfFormat.BFLOAT16.overflow;

  @Override
  public int narrow(MemorySegment floats, MemorySegment halves, int from, int count) {
    int at = from;
    while (at + RUN <= count && narrowRun(floats, halves, at / 2)) {
      at += RUN;
    }
    return at;
  }

  /** Returns whether all the results are finite. */
  private static boolean narrowRun(MemorySegment floats, MemorySegment halves, long firstPair) {
    long overflows = 0;
    for (int i = 0; i < RUN / 2; i++) {
      long pair = floats.getAtIndex(JAVA_LONG_UNALIGNED, firstPair + i);
      overflows |= (pair & ~SIGNS) + TO_SIGN;
      long rounded = pair + BOTH * 0x7fff + ((pair >>> 16) & BOTH);
      int packed = ((int) rounded >>> 16) | ((int) (rounded >>> 32) & 0xffff_0000);
      halves.setAtIndex(TWO_HALVES, firstPair + i, packed);
    }
    return (overflows & SIGNS) == 0;
  }

  @Override
  public int widen(MemorySegment halves, MemorySegment floats, int from, int count) {
    int end = count - (count - from) % RUN;
    for (int i = from / 2; i < end / 2; i++) {
      long packed = Integer.toUnsignedLong(halves.getAtIndex(TWO_HALVES, i));
      floats.setAtIndex(
          JAVA_LONG_UNALIGNED, i, (packed << 16 | packed << 32) & 0xffff_0000_ffff_0000L);
    }
    return end;
  }
}
