package dev.headroom.codec.internal;

import static jdk.incubator.vector.VectorOperators.LSHL;
import static jdk.incubator.vector.VectorOperators.LSHR;
import static jdk.incubator.vector.VectorOperators.MAX;

import java.lang.foreign.MemorySegment;
import jdk.incubator.vector.IntVector;

/** float16 by the Vector API, which has no such type, so float32 arithmetic does the rounding. */
final class VectorFloat16 implements BulkConversion {
  private static final int DROPPED_BITS = 13;
  private static final int SMALLEST_NORMAL = Float.floatToRawIntBits(0x1p-14f);
  private static final int NOT_FINITE = 0x7c00 << DROPPED_BITS;

  @Override
  public int narrow(MemorySegment floats, MemorySegment halves, int from, int count) {
    int at = from;
    while (at + RUN <= count && narrowRun(floats, halves, at) < HalfFormat.FLOAT16.overflow) {
      at += RUN;
    }
    return at;
  }

  /** Returns the largest magnitude. */
  private static int narrowRun(MemorySegment allFloats, MemorySegment allHalves, long start) {
    MemorySegment floats = Lanes.runOfInts(allFloats, start);
    MemorySegment halves = Lanes.runOfShorts(allHalves, start);
    IntVector largest = IntVector.zero(Lanes.INTS);
    for (int i = 0; i < RUN; i += Lanes.INTS.length()) {
      IntVector bits = Lanes.loadInts(floats, i);
      IntVector magnitude = bits.and(Integer.MAX_VALUE);
      largest = largest.max(magnitude);
      // Adding a power of two so much larger leaves the rounded significand in the sum's low bits.
      IntVector exponent = magnitude.and(HalfFormat.INFINITY).max(SMALLEST_NORMAL);
      IntVector significand =
          magnitude
              .reinterpretAsFloats()
              .add(exponent.add(DROPPED_BITS << 23).reinterpretAsFloats())
              .reinterpretAsInts();
      IntVector half = exponent.sub(SMALLEST_NORMAL).lanewise(LSHR, DROPPED_BITS).add(significand);
      Lanes.storeShorts(half.or(bits.lanewise(LSHR, 16).and(0x8000)), halves, i);
    }
    return largest.reduceLanes(MAX);
  }

  @Override
  public int widen(MemorySegment halves, MemorySegment floats, int from, int count) {
    int at = from;
    for (; at + RUN <= count; at += RUN) {
      if (widenRun(halves, floats, at) == NOT_FINITE) {
        break;
      }
    }
    return at;
  }

  /** Returns the largest exponent. Scaling corrects the bias, and is exact for subnormals too. */
  private static int widenRun(MemorySegment allHalves, MemorySegment allFloats, long start) {
    MemorySegment halves = Lanes.runOfShorts(allHalves, start);
    MemorySegment floats = Lanes.runOfInts(allFloats, start);
    IntVector largest = IntVector.zero(Lanes.INTS);
    for (int i = 0; i < RUN; i += Lanes.INTS.length()) {
      IntVector moved = Lanes.loadShorts(halves, i).lanewise(LSHL, DROPPED_BITS);
      largest = largest.max(moved.and(NOT_FINITE));
      IntVector bits =
          moved.and(0x8fff_ffff).reinterpretAsFloats().mul(0x1p112f).reinterpretAsInts();
      Lanes.storeInts(bits, floats, i);
    }
    return largest.reduceLanes(MAX);
  }
}
