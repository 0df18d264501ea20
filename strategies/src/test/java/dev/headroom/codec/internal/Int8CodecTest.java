package dev.headroom.codec.internal;

import static dev.headroom.api.ElementType.BFLOAT16;
import static dev.headroom.api.ElementType.FLOAT16;
import static dev.headroom.api.ElementType.FLOAT32;
import static java.lang.foreign.ValueLayout.JAVA_FLOAT_UNALIGNED;
import static java.lang.foreign.ValueLayout.JAVA_SHORT_UNALIGNED;
import static org.assertj.core.api.Assertions.assertThat;

import dev.headroom.api.ElementType;
import java.lang.foreign.Arena;
import java.lang.foreign.MemorySegment;
import java.util.SplittableRandom;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.EnumSource;

class Int8CodecTest {
  private final SplittableRandom random = new SplittableRandom(1);

  private static MemorySegment roundTrip(ElementType type, MemorySegment values) {
    Int8Codec codec = new Int8Codec();
    MemorySegment plain = Arena.ofAuto().allocate(values.byteSize()).copyFrom(values);
    MemorySegment encoded = Arena.ofAuto().allocate(4096);
    codec.decode(type, encoded.asSlice(0, codec.encode(type, plain, encoded)), plain.asSlice(0));
    return plain;
  }

  private static float[] roundTrip(float... values) {
    return roundTrip(FLOAT32, MemorySegment.ofArray(values)).toArray(JAVA_FLOAT_UNALIGNED);
  }

  @Test
  void errorIsBoundedAtEveryScaleAndDoesNotGrow() {
    for (int exponent = -149; exponent <= 128; exponent++) {
      float[] values = new float[random.nextInt(1, 65)];
      double largest = 0;
      for (int i = 0; i < values.length; i++) {
        values[i] = (float) Math.scalb(random.nextDouble(-1, 1), exponent);
        largest = Math.max(largest, Math.abs(values[i]));
      }
      float[] rounded = roundTrip(values);
      for (int i = 0; i < values.length; i++) {
        assertThat(Math.abs((double) rounded[i] - values[i]))
            .isLessThanOrEqualTo(largest / 250 + 0x1p-150);
      }
      assertThat(roundTrip(rounded)).usingComparatorWithPrecision(0f).containsExactly(rounded);
    }
  }

  @ParameterizedTest
  @EnumSource
  void errorIsBoundedForHalves(HalfFormat format) {
    ElementType type = format == HalfFormat.FLOAT16 ? FLOAT16 : BFLOAT16;
    for (int top = 1; top < 0x7f80 && Float.isFinite(format.widen((short) top)); top += 97) {
      short[] values = new short[64];
      values[0] = (short) top;
      for (int i = 1; i < values.length; i++) {
        values[i] = (short) (random.nextInt(Math.max(0, top - 2000), top) | (i << 15));
      }
      short[] rounded =
          roundTrip(type, MemorySegment.ofArray(values)).toArray(JAVA_SHORT_UNALIGNED);
      for (int i = 0; i < values.length; i++) {
        assertThat(Math.abs((double) format.widen(rounded[i]) - format.widen(values[i])))
            .isLessThanOrEqualTo(format.widen(values[0]) / 125.0);
      }
    }
  }

  @Test
  void specialValuesSurviveAndSpareTheirNeighbours() {
    float infinity = Float.POSITIVE_INFINITY;
    for (float largest : new float[] {0, Float.MIN_VALUE, 3, Float.MAX_VALUE}) {
      float[] values = {0, -infinity, largest, infinity, Float.NaN, 0 - largest};
      assertThat(roundTrip(values)).isEqualTo(values);
    }
  }

  @Test
  void anOutlierAffectsItsOwnGroupAlone() {
    float[] values = new float[65];
    values[63] = 1e30f;
    values[64] = 1e-30f;
    assertThat(roundTrip(values)).isEqualTo(values);
  }
}
