package dev.headroom.codec.internal;

import static java.lang.foreign.ValueLayout.JAVA_FLOAT_UNALIGNED;
import static java.lang.foreign.ValueLayout.JAVA_LONG_UNALIGNED;
import static java.lang.foreign.ValueLayout.JAVA_SHORT_UNALIGNED;

import java.lang.foreign.MemorySegment;

/**
 * float16 by plain loops, which the JIT turns into the processor's vector conversions. It does so
 * only from one array to another, so each run passes through two small ones.
 */
final class ArrayFloat16 implements BulkConversion {
  private static final long ALL_FOUR = 0x0001_0001_0001_0001L;

  @Override
  public int narrow(MemorySegment floats, MemorySegment halves, int from, int count) {
    float[] wide = new float[RUN];
    short[] narrow = new short[RUN];
    int at = from;
    for (; at + RUN <= count; at += RUN) {
      MemorySegment.copy(floats, JAVA_FLOAT_UNALIGNED, (long) at * Float.BYTES, wide, 0, RUN);
      narrowRun(wide, narrow);
      MemorySegment.copy(narrow, 0, halves, JAVA_SHORT_UNALIGNED, (long) at * Short.BYTES, RUN);
      if (!isFinite(halves, (long) at * Short.BYTES)) {
        break;
      }
    }
    return at;
  }

  private static void narrowRun(float[] wide, short[] narrow) {
    for (int i = 0; i < wide.length; i++) {
      narrow[i] = Float.floatToFloat16(wide[i]);
    }
  }

  // Four at a time: adding one to an exponent of all ones carries into the sign.
  private static boolean isFinite(MemorySegment halves, long offset) {
    long carries = 0;
    for (int i = 0; i < RUN / 4; i++) {
      long four = halves.get(JAVA_LONG_UNALIGNED, offset + (long) i * Long.BYTES);
      carries |= (four & (ALL_FOUR * 0x7c00)) + ALL_FOUR * 0x400;
    }
    return (carries & (ALL_FOUR << 15)) == 0;
  }

  @Override
  public int widen(MemorySegment halves, MemorySegment floats, int from, int count) {
    short[] narrow = new short[RUN];
    float[] wide = new float[RUN];
    int at = from;
    for (; at + RUN <= count; at += RUN) {
      MemorySegment.copy(halves, JAVA_SHORT_UNALIGNED, (long) at * Short.BYTES, narrow, 0, RUN);
      widenRun(narrow, wide);
      MemorySegment.copy(wide, 0, floats, JAVA_FLOAT_UNALIGNED, (long) at * Float.BYTES, RUN);
    }
    return at;
  }

  private static void widenRun(short[] narrow, float[] wide) {
    for (int i = 0; i < wide.length; i++) {
      wide[i] = Float.float16ToFloat(narrow[i]);
    }
  }
}
