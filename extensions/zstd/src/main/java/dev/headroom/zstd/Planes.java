package dev.headroom.zstd;

import static java.lang.foreign.ValueLayout.JAVA_LONG_UNALIGNED;

import java.lang.foreign.MemorySegment;

/**
 * Separates the low and high halves of elements. Done again on each result, it ends in planes of
 * single bytes.
 *
 * <p>Two neighbouring words trade halves, which takes six operations for sixteen bytes. That
 * shuffles the elements of the two words, which an entropy coder does not notice.
 */
final class Planes {
  private Planes() {}

  /** Fills {@code low} and {@code high}, each half as long as {@code whole} and of whole words. */
  static void split(int elementBytes, MemorySegment whole, MemorySegment low, MemorySegment high) {
    int shift = elementBytes * Byte.SIZE / 2;
    long mask = lowHalves(elementBytes);
    int words = (int) (low.byteSize() / Long.BYTES);
    for (int i = 0; i < words; i++) {
      long first = whole.get(JAVA_LONG_UNALIGNED, 16L * i);
      long second = whole.get(JAVA_LONG_UNALIGNED, 16L * i + 8);
      long trade = ((first >>> shift) ^ second) & mask;
      low.set(JAVA_LONG_UNALIGNED, 8L * i, first ^ (trade << shift));
      high.set(JAVA_LONG_UNALIGNED, 8L * i, second ^ trade);
    }
  }

  /** Undoes {@link #split}. */
  static void join(int elementBytes, MemorySegment low, MemorySegment high, MemorySegment whole) {
    int shift = elementBytes * Byte.SIZE / 2;
    long mask = lowHalves(elementBytes);
    int words = (int) (low.byteSize() / Long.BYTES);
    for (int i = 0; i < words; i++) {
      long first = low.get(JAVA_LONG_UNALIGNED, 8L * i);
      long second = high.get(JAVA_LONG_UNALIGNED, 8L * i);
      long trade = ((first >>> shift) ^ second) & mask;
      whole.set(JAVA_LONG_UNALIGNED, 16L * i, first ^ (trade << shift));
      whole.set(JAVA_LONG_UNALIGNED, 16L * i + 8, second ^ trade);
    }
  }

  private static long lowHalves(int elementBytes) {
    return switch (elementBytes) {
      case 2 -> 0x00ff_00ff_00ff_00ffL;
      case 4 -> 0x0000_ffff_0000_ffffL;
      case 8 -> 0x0000_0000_ffff_ffffL;
      default -> throw new IllegalArgumentException("Cannot halve " + elementBytes + " bytes");
    };
  }
}
