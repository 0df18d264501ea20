package dev.headroom.codec.internal;

import static dev.headroom.api.ElementType.FLOAT32;
import static java.lang.foreign.ValueLayout.JAVA_FLOAT_UNALIGNED;
import static java.lang.foreign.ValueLayout.JAVA_INT_UNALIGNED;
import static java.lang.foreign.ValueLayout.JAVA_SHORT_UNALIGNED;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatExceptionOfType;

import dev.headroom.codec.Codec;
import java.lang.foreign.Arena;
import java.lang.foreign.MemorySegment;
import java.net.URL;
import java.net.URLClassLoader;
import java.util.List;
import java.util.SplittableRandom;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.EnumSource;

class HalfCodecTest {
  /** Two runs and a remainder. */
  private static final int COUNT = 2 * BulkConversion.RUN + 3;

  /** With the Vector API and without. */
  private static List<Codec> codecs(HalfFormat format) {
    return format == HalfFormat.FLOAT16
        ? List.of(codec(format, new VectorFloat16()), codec(format, new ArrayFloat16()))
        : List.of(codec(format, new VectorBfloat16()), codec(format, new ScalarBfloat16()));
  }

  private static Codec codec(HalfFormat format, BulkConversion bulk) {
    return new HalfCodec(format) {
      @Override
      BulkConversion bulk() {
        return bulk;
      }
    };
  }

  private static MemorySegment unaligned(int count) {
    return Arena.ofAuto().allocate(4L * count + 1).asSlice(1);
  }

  // The results are those of PyTorch 2.13 for a contiguous tensor on x86.
  @ParameterizedTest
  @CsvSource({
    "FLOAT16, 80000000, 8000", "FLOAT16, 807fffff, 8000", "FLOAT16, 33000000, 0000",
    "FLOAT16, 33000001, 0001", "FLOAT16, 33c00000, 0002", "FLOAT16, 387fe000, 0400",
    "FLOAT16, 3f801000, 3c00", "FLOAT16, 3f803000, 3c02", "FLOAT16, 477fefff, 7bff",
    "FLOAT16, ff800000, fc00", "FLOAT16, 7f800001, 7e00", "FLOAT16, 7fa12345, 7f09",
    "FLOAT16, ffffffff, ffff", "BFLOAT16, 00008000, 0000", "BFLOAT16, 00008001, 0001",
    "BFLOAT16, 00018000, 0002", "BFLOAT16, 807fffff, 8080", "BFLOAT16, 7f7f7fff, 7f7f",
    "BFLOAT16, ff800000, ff80", "BFLOAT16, 7f800001, ffff", "BFLOAT16, 7fffffff, ffff"
  })
  void roundsAsPyTorchDoes(HalfFormat format, String bits, String expected) {
    for (Codec codec : codecs(format)) {
      for (int at : new int[] {0, BulkConversion.RUN + 5, COUNT - 1}) {
        MemorySegment plain = unaligned(COUNT);
        MemorySegment encoded = unaligned(COUNT);
        plain.setAtIndex(JAVA_INT_UNALIGNED, at, Integer.parseUnsignedInt(bits, 16));
        assertThat(codec.encode(FLOAT32, plain, encoded)).isEqualTo(2L * COUNT);
        assertThat("%04x".formatted(encoded.getAtIndex(JAVA_SHORT_UNALIGNED, at)))
            .isEqualTo(expected);
      }
    }
  }

  @ParameterizedTest
  @EnumSource
  void bulkPathsGiveTheBitsOfSingleConversions(HalfFormat format) {
    int count = 2 << 16;
    SplittableRandom random = new SplittableRandom(1);
    MemorySegment plain = unaligned(count);
    short[] halves = new short[count];
    int[] floats = new int[count];
    for (int i = 0; i < count; i++) {
      int bits = Float.floatToRawIntBits(format.widen((short) (i / 2)));
      int nearby = bits + random.nextInt(1 << 16);
      bits = i % 2 == 1 && HalfFormat.magnitude(nearby) < format.overflow ? nearby : bits;
      plain.setAtIndex(JAVA_INT_UNALIGNED, i, bits);
      halves[i] = format.narrow(bits);
      floats[i] = Float.floatToRawIntBits(format.widen(halves[i]));
    }
    for (Codec codec : codecs(format)) {
      MemorySegment encoded = unaligned(count);
      encoded = encoded.asSlice(0, codec.encode(FLOAT32, plain, encoded));
      assertThat(encoded.mismatch(MemorySegment.ofArray(halves))).isEqualTo(-1);
      MemorySegment decoded = unaligned(count);
      codec.decode(FLOAT32, encoded, decoded);
      assertThat(decoded.mismatch(MemorySegment.ofArray(floats))).isEqualTo(-1);
    }
  }

  @ParameterizedTest
  @CsvSource({"FLOAT16, 65520", "FLOAT16, -3e38", "BFLOAT16, 0x1.ffp127", "BFLOAT16, -3.4e38"})
  void overflowIsRefusedWithTheValue(HalfFormat format, String text) {
    float value = Float.parseFloat(text);
    for (Codec codec : codecs(format)) {
      for (int at : new int[] {0, BulkConversion.RUN + 5, COUNT - 1}) {
        MemorySegment plain = unaligned(COUNT);
        plain.setAtIndex(JAVA_FLOAT_UNALIGNED, at, value);
        assertThatExceptionOfType(ArithmeticException.class)
            .isThrownBy(() -> codec.encode(FLOAT32, plain, unaligned(COUNT)))
            .withMessageContaining(Float.toString(value));
      }
    }
  }

  @Test
  void plainLoopsAreChosenOnlyWhereTheVectorApiIsMissing() throws Exception {
    assertThat(Fastest.BFLOAT16).isInstanceOf(VectorBfloat16.class);
    URL[] classes = {Fastest.class.getProtectionDomain().getCodeSource().getLocation()};
    try (var loader =
        new URLClassLoader(classes, null) {
          @Override
          protected Class<?> loadClass(String name, boolean resolve) throws ClassNotFoundException {
            if (name.startsWith("jdk.incubator.")) {
              throw new ClassNotFoundException(name);
            }
            return super.loadClass(name, resolve);
          }
        }) {
      var chosen = loader.loadClass(Fastest.class.getName()).getDeclaredField("BFLOAT16");
      chosen.setAccessible(true);
      assertThat(chosen.get(null).getClass().getName()).isEqualTo(ScalarBfloat16.class.getName());
    }
  }
}
