package dev.headroom.codec.internal;

import static jdk.incubator.vector.VectorOperators.LSHL;
import static jdk.incubator.vector.VectorOperators.LSHR;
import static jdk.incubator.vector.VectorOperators.MAX;

import java.lang.foreign.MemorySegment;
import jdk.incubator.vector.IntVector;

/** bfloat16 by the Vector API. */
final class VectorBfloat16 implements BulkConversion {
  @Override
  public int narrow(MemorySegment floats, MemorySegment halves, int from, int count) {
    int at = from;
    while (at + RUN <= count && narrowRun(floats, halves, at) < HalfFormat.BFLOAT16.overflow) {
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
      largest = largest.max(bits.and(Integer.MAX_VALUE));
      IntVector odd = bits.lanewise(LSHR, 16).and(1);
      Lanes.storeShorts(bits.add(0x7fff).add(odd).lanewise(LSHR, 16), halves, i);
    }
    return largest.reduceLanes(MAX);
  }

  @Override
  public int widen(MemorySegment halves, MemorySegment floats, int from, int count) {
    int at = from;
    for (; at + RUN <= count; at += RUN) {
      widenRun(halves, floats, at);
    }
    return at;
  }

  private static void widenRun(MemorySegment allHalves, MemorySegment allFloats, long start) {
    MemorySegment halves = Lanes.runOfShorts(allHalves, start);
    MemorySegment floats = Lanes.runOfInts(allFloats, start);
    for (int i = 0; i < RUN; i += Lanes.INTS.length()) {
      Lanes.storeInts(Lanes.loadShorts(halves, i).lanewise(LSHL, 16), floats, i);
    }
  }
}
