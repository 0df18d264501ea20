package dev.headroom.pool.internal;

import dev.headroom.api.DeviceMemory;
import java.lang.foreign.MemorySegment;
import java.lang.foreign.ValueLayout;
import java.util.Arrays;
import java.util.zip.CRC32C;

/**
 * Tells whether and where memory has changed, in a thousandth of its size. A checksum for each row
 * finds the row, and the parity of all rows finds the byte in it.
 */
public final class Seal {
  static final int ROW_BYTES = 4096;

  private final int[] checksums;
  private final byte[] parity = new byte[ROW_BYTES];

  /** Where memory has changed; if it is not exact, somewhere in the row that starts there. */
  record Change(long offset, boolean isExact) {}

  Seal(Probe probe, DeviceMemory memory) {
    checksums = new int[Math.toIntExact(Math.ceilDiv(memory.byteSize(), ROW_BYTES))];
    byte[] row = new byte[ROW_BYTES];
    probe.read(
        memory,
        (piece, offset) -> {
          for (long at = 0; at < piece.byteSize(); at += ROW_BYTES) {
            int length = (int) Math.min(ROW_BYTES, piece.byteSize() - at);
            MemorySegment.copy(piece, ValueLayout.JAVA_BYTE, at, row, 0, length);
            add((int) ((offset + at) / ROW_BYTES), row, length);
          }
        });
  }

  private void add(int index, byte[] row, int length) {
    CRC32C crc = new CRC32C();
    crc.update(row, 0, length);
    checksums[index] = (int) crc.getValue();
    for (int i = 0; i < length; i++) {
      parity[i] ^= row[i];
    }
  }

  boolean matches(Seal later) {
    return Arrays.equals(checksums, later.checksums);
  }

  /** The first change, given a seal that does not match. */
  Change firstChange(Seal later) {
    int row = Arrays.mismatch(checksums, later.checksums);
    int rows = checksums.length;
    boolean isOnly = Arrays.equals(checksums, row + 1, rows, later.checksums, row + 1, rows);
    return new Change(
        (long) row * ROW_BYTES + (isOnly ? Arrays.mismatch(parity, later.parity) : 0), isOnly);
  }
}
