package dev.headroom.store.internal;

import dev.headroom.api.ElementType;
import dev.headroom.codec.Codec;
import java.lang.foreign.MemorySegment;
import java.lang.foreign.ValueLayout;

/** A lossless codec that shrinks runs of one byte, and gives up on anything else. */
final class RunLengthCodec implements Codec {
  @Override
  public String name() {
    return "runs";
  }

  @Override
  public boolean isLossless() {
    return true;
  }

  @Override
  public boolean supports(ElementType type) {
    return true;
  }

  @Override
  public long encode(ElementType type, MemorySegment plain, MemorySegment target) {
    long written = 0;
    for (long at = 0; at < plain.byteSize(); written += 2) {
      if (written + 2 > plain.byteSize()) {
        return -1;
      }
      byte value = plain.get(ValueLayout.JAVA_BYTE, at);
      int run = 0;
      while (at < plain.byteSize()
          && run < Byte.MAX_VALUE
          && plain.get(ValueLayout.JAVA_BYTE, at) == value) {
        at++;
        run++;
      }
      target.set(ValueLayout.JAVA_BYTE, written, value);
      target.set(ValueLayout.JAVA_BYTE, written + 1, (byte) run);
    }
    return written;
  }

  @Override
  public void decode(ElementType type, MemorySegment encoded, MemorySegment plain) {
    long at = 0;
    for (long read = 0; read < encoded.byteSize(); read += 2) {
      int run = encoded.get(ValueLayout.JAVA_BYTE, read + 1);
      plain.asSlice(at, run).fill(encoded.get(ValueLayout.JAVA_BYTE, read));
      at += run;
    }
  }
}
