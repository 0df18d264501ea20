package dev.headroom.safetensors;

import dev.headroom.store.Sink;
import dev.headroom.store.Source;
import java.io.IOException;
import java.lang.foreign.MemorySegment;
import java.util.HexFormat;
import java.util.zip.CRC32C;

/** Passes a tensor's bytes on to another sink, and takes their CRC-32C on the way. */
final class Checksum implements Sink {
  private final CRC32C crc = new CRC32C();
  private final Sink target;

  Checksum(Sink target) {
    this.target = target;
  }

  /** The checksum of a source, which is read through a buffer. */
  static String of(Source source, MemorySegment buffer) throws IOException {
    CRC32C crc = new CRC32C();
    for (long offset = 0; offset < source.byteSize(); offset += buffer.byteSize()) {
      MemorySegment piece =
          buffer.asSlice(0, Math.min(buffer.byteSize(), source.byteSize() - offset));
      source.read(offset, piece);
      crc.update(piece.asByteBuffer());
    }
    return hex(crc);
  }

  String value() {
    return hex(crc);
  }

  @Override
  public long byteSize() {
    return target.byteSize();
  }

  @Override
  public void write(long offset, MemorySegment bytes) throws IOException {
    crc.update(bytes.asByteBuffer());
    target.write(offset, bytes);
  }

  @Override
  public String toString() {
    return target.toString();
  }

  private static String hex(CRC32C crc) {
    return HexFormat.of().toHexDigits((int) crc.getValue());
  }
}
