package dev.headroom.it.soak;

import static java.lang.foreign.ValueLayout.JAVA_FLOAT;

import java.lang.foreign.Arena;
import java.lang.foreign.MemorySegment;
import java.util.Arrays;
import java.util.SplittableRandom;
import java.util.random.RandomGenerator;

/**
 * What rows of float32 should hold. Each row is a stretch of one random table, so its offset there,
 * its <i>stamp</i>, stands for all its bytes. Immutable.
 */
final class Contents {
  private static final int TABLE_BYTES = 4 << 20;

  /** Only -1, 0 and 1, which even the lossy codecs keep exactly. */
  static final MemorySegment TABLE = Arena.global().allocate(TABLE_BYTES, Long.BYTES);

  static {
    RandomGenerator random = new SplittableRandom(0);
    for (int i = 0; i < TABLE_BYTES / Float.BYTES; i++) {
      TABLE.setAtIndex(JAVA_FLOAT, i, (float) random.nextInt(-1, 2));
    }
  }

  private final int rowBytes;
  private final int[] stamps;

  private Contents(int rowBytes, int[] stamps) {
    this.rowBytes = rowBytes;
    this.stamps = stamps;
  }

  static Contents random(RandomGenerator random, int rows, int rowBytes) {
    return from(
        Float.BYTES * random.nextInt((TABLE_BYTES - rows * rowBytes) / Float.BYTES),
        rows,
        rowBytes);
  }

  /** Rows that follow one another in the table. */
  static Contents from(int stamp, int rows, int rowBytes) {
    int[] stamps = new int[rows];
    for (int row = 0; row < rows; row++) {
      stamps[row] = stamp + row * rowBytes;
    }
    return new Contents(rowBytes, stamps);
  }

  int rowCount() {
    return stamps.length;
  }

  int rowBytes() {
    return rowBytes;
  }

  int byteSize() {
    return stamps.length * rowBytes;
  }

  int firstStamp() {
    return stamps[0];
  }

  Contents rows(int first, int count) {
    return new Contents(rowBytes, Arrays.copyOfRange(stamps, first, first + count));
  }

  Contents with(int firstRow, Contents part) {
    int[] changed = stamps.clone();
    System.arraycopy(part.stamps, 0, changed, firstRow, part.stamps.length);
    return new Contents(rowBytes, changed);
  }

  void writeTo(MemorySegment target) {
    for (int row = 0; row < stamps.length; row++) {
      MemorySegment.copy(TABLE, stamps[row], target, (long) row * rowBytes, rowBytes);
    }
  }

  void verify(MemorySegment actual, String subject) {
    for (int row = 0; row < stamps.length; row++) {
      long at =
          actual
              .asSlice((long) row * rowBytes, rowBytes)
              .mismatch(TABLE.asSlice(stamps[row], rowBytes));
      if (at >= 0) {
        throw new AssertionError("%s is wrong at byte %d of row %d".formatted(subject, at, row));
      }
    }
  }
}
