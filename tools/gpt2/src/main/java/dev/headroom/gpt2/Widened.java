package dev.headroom.gpt2;

import dev.headroom.store.Source;
import java.io.IOException;
import java.lang.foreign.MemorySegment;

/** Presents float16 or bfloat16 numbers as float32, converting a piece at a time. */
record Widened(Source halves, boolean isBfloat16) implements Source {
  private static final int PIECE_ELEMENTS = 65_536;

  @Override
  public long byteSize() {
    return 2 * halves.byteSize();
  }

  @Override
  public void read(long offset, MemorySegment target) throws IOException {
    long end = Math.ceilDiv(offset + target.byteSize(), Float.BYTES);
    short[] narrow = new short[Math.clamp(end - offset / Float.BYTES, 0, PIECE_ELEMENTS)];
    float[] wide = new float[narrow.length];
    for (long done = 0, bytes; done < target.byteSize(); done += bytes) {
      long first = (offset + done) / Float.BYTES;
      int count = (int) Math.min(narrow.length, end - first);
      halves.read(first * Short.BYTES, MemorySegment.ofArray(narrow).asSlice(0, 2L * count));
      widen(narrow, wide, count);
      long skipped = (offset + done) % Float.BYTES;
      bytes = Math.min((long) count * Float.BYTES - skipped, target.byteSize() - done);
      MemorySegment.copy(MemorySegment.ofArray(wide), skipped, target, done, bytes);
    }
  }

  private void widen(short[] narrow, float[] wide, int count) {
    for (int i = 0; i < count; i++) {
      wide[i] =
          isBfloat16 ? Float.intBitsToFloat(narrow[i] << 16) : Float.float16ToFloat(narrow[i]);
    }
  }

  @Override
  public String toString() {
    return halves.toString();
  }
}
