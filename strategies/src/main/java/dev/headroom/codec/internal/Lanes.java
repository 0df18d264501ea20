package dev.headroom.codec.internal;

import java.lang.foreign.MemorySegment;
import java.nio.ByteOrder;
import jdk.incubator.vector.IntVector;
import jdk.incubator.vector.ShortVector;
import jdk.incubator.vector.VectorOperators;
import jdk.incubator.vector.VectorShape;
import jdk.incubator.vector.VectorSpecies;

/** Loads and stores vectors of 32-bit lanes, by element. It links only with the Vector API. */
final class Lanes {
  static final VectorSpecies<Integer> INTS = IntVector.SPECIES_PREFERRED;
  private static final VectorSpecies<Short> SHORTS =
      VectorSpecies.of(
          short.class, VectorShape.forBitSize(Math.clamp(INTS.vectorBitSize() / 2, 64, 256)));
  private static final ByteOrder ORDER = ByteOrder.nativeOrder();

  private Lanes() {}

  /** Without vectors of 128 to 512 bits, a plain loop is far faster. */
  static boolean suitProcessor() {
    return SHORTS.length() == INTS.length();
  }

  /** A slice of constant size lets the compiler drop the bounds check from each load and store. */
  static MemorySegment runOfInts(MemorySegment all, long start) {
    return all.asSlice(start * Integer.BYTES, (long) BulkConversion.RUN * Integer.BYTES);
  }

  static MemorySegment runOfShorts(MemorySegment all, long start) {
    return all.asSlice(start * Short.BYTES, (long) BulkConversion.RUN * Short.BYTES);
  }

  static IntVector loadInts(MemorySegment from, long element) {
    return IntVector.fromMemorySegment(INTS, from, element * Integer.BYTES, ORDER);
  }

  static void storeInts(IntVector values, MemorySegment to, long element) {
    values.intoMemorySegment(to, element * Integer.BYTES, ORDER);
  }

  /** Extends the sign. */
  static IntVector loadShorts(MemorySegment from, long element) {
    return (IntVector)
        ShortVector.fromMemorySegment(SHORTS, from, element * Short.BYTES, ORDER)
            .convertShape(VectorOperators.S2I, INTS, 0);
  }

  /** Keeps the low half of each lane. */
  static void storeShorts(IntVector values, MemorySegment to, long element) {
    ((ShortVector) values.convertShape(VectorOperators.I2S, SHORTS, 0))
        .intoMemorySegment(to, element * Short.BYTES, ORDER);
  }
}
