package dev.headroom.telemetry.log;

import static java.nio.charset.StandardCharsets.ISO_8859_1;

import java.nio.ByteBuffer;
import java.util.zip.CRC32C;

/** What surrounds the events in a log: the file's header, and each block's. */
final class Framing {
  /** As in PNG, a transfer in text mode changes it. */
  private static final String MAGIC = "\u0089HRLOG\r\n";

  static final int MAGIC_BYTES = 8;
  static final int FILE_HEADER_BYTES = MAGIC_BYTES + Integer.BYTES;

  /** A length, the events' checksum, and one of those two, which tells damage from a cut. */
  static final int BLOCK_HEADER_BYTES = 3 * Integer.BYTES;

  static final int USUAL_BLOCK_BYTES = 1 << 16;

  /** Bounds a reader's memory, and holds a lease on over 50,000 tensors. */
  static final int LARGEST_BLOCK_BYTES = 1 << 20;

  private Framing() {}

  static byte[] magic() {
    return MAGIC.getBytes(ISO_8859_1);
  }

  static byte[] fileHeader() {
    return ByteBuffer.allocate(FILE_HEADER_BYTES)
        .put(magic())
        .putInt(EventLogReader.VERSION)
        .array();
  }

  static byte[] block(byte[] events, int length) {
    ByteBuffer block = ByteBuffer.allocate(BLOCK_HEADER_BYTES + length);
    block.putInt(length).putInt(checksum(events, length));
    return block.putInt(checksum(block.array(), 2 * Integer.BYTES)).put(events, 0, length).array();
  }

  static int checksum(byte[] bytes, int length) {
    CRC32C crc = new CRC32C();
    crc.update(bytes, 0, length);
    return (int) crc.getValue();
  }
}
