package dev.headroom.zstd;

import static dev.headroom.api.ElementType.BFLOAT16;
import static dev.headroom.api.ElementType.FLOAT16;
import static dev.headroom.api.ElementType.FLOAT32;
import static dev.headroom.api.ElementType.FLOAT64;
import static dev.headroom.api.ElementType.UINT8;
import static java.lang.foreign.ValueLayout.JAVA_BYTE;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatExceptionOfType;
import static org.assertj.core.api.Assertions.assertThatIllegalStateException;

import dev.headroom.Headroom;
import dev.headroom.Scope;
import dev.headroom.api.ByteSize;
import dev.headroom.api.DataException;
import dev.headroom.api.ElementType;
import dev.headroom.api.Tensor;
import dev.headroom.codec.Codec;
import dev.headroom.safetensors.Safetensors;
import dev.headroom.store.Sink;
import dev.headroom.store.Source;
import java.lang.foreign.Arena;
import java.lang.foreign.MemorySegment;
import java.nio.file.Path;
import java.util.List;
import java.util.SplittableRandom;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;

class LosslessCodecTest {
  private final Codec codec = new LosslessCodec();

  /** Noise, but for the bytes at multiples of a period, which have few values. */
  private static MemorySegment bytes(int length, int period) {
    byte[] bytes = new byte[length];
    new SplittableRandom(length).nextBytes(bytes);
    for (int i = 0; i < length; i += period) {
      bytes[i] &= 3;
    }
    return Arena.ofAuto().allocate(length + 1L).asSlice(1).copyFrom(MemorySegment.ofArray(bytes));
  }

  @Test
  void everyTypeAndLengthComesBackOnManyThreads() {
    Stream.of(UINT8, BFLOAT16, FLOAT32, FLOAT64, new ElementType("q4_0", 32, 18))
        .parallel()
        .forEach(
            type -> {
              int width = type.blockBytes();
              for (int count :
                  List.of(
                      0, 1, 9, 1001, (256 << 10) / width + 11, Codec.LARGEST_PIECE_BYTES / width)) {
                MemorySegment plain = bytes(count * width, width == 18 ? 2 : width);
                MemorySegment target =
                    Arena.ofAuto().allocate(Math.max(plain.byteSize(), Codec.BLOCK_BYTES));
                long length = codec.encode(type, plain.asReadOnly(), target);
                if (count > 1000 || length >= 0) {
                  assertThat(length).isBetween(1L, plain.byteSize() - 1);
                  MemorySegment decoded = Arena.ofAuto().allocate(plain.byteSize());
                  codec.decode(type, target.asSlice(0, length).asReadOnly(), decoded);
                  assertThat(decoded.mismatch(plain)).isEqualTo(-1);
                }
              }
            });
  }

  @Test
  void noiseIsLeftAsItIs() {
    assertThat(codec.encode(FLOAT32, bytes(1 << 20, 1 << 20), bytes(1 << 20, 1))).isEqualTo(-1);
  }

  @Test
  void damageIsReported() {
    MemorySegment plain = bytes(8192, 1);
    MemorySegment target = bytes(8192, 1);
    long length = codec.encode(FLOAT16, plain, target);
    assertThatExceptionOfType(DataException.class)
        .isThrownBy(() -> codec.decode(FLOAT16, target.asSlice(0, length - 1), plain));
    target.set(JAVA_BYTE, Integer.BYTES, (byte) -1);
    assertThatExceptionOfType(DataException.class)
        .isThrownBy(() -> codec.decode(FLOAT16, target.asSlice(0, length), plain));
  }

  @Test
  void workspacesBeyondTheLimitAreFreedAtOnce() {
    Workspaces workspaces = new Workspaces();
    List<Workspace> taken =
        Stream.generate(workspaces::take).limit(Workspaces.MOST_IDLE + 1).toList();
    taken.forEach(workspaces::giveBack);
    MemorySegment plain = bytes(8192, 1);
    MemorySegment target = bytes(8192, 1);
    assertThatIllegalStateException().isThrownBy(() -> taken.getLast().encode(2, plain, target));
    assertThat(taken.getFirst().encode(2, plain, target)).isPositive();
    workspaces.closeIdle();
    assertThatIllegalStateException().isThrownBy(() -> taken.getFirst().encode(2, plain, target));
  }

  @Test
  void theStoreHoldsBfloat16WeightsInSevenTenthsOfTheirSize() throws Exception {
    try (var listing = Safetensors.list(Path.of("../../data/gpt2-tiny"));
        Headroom headroom =
            Headroom.builder()
                .backend("host")
                .deviceBudget(ByteSize.parse("8MiB"))
                .hostBudget(ByteSize.parse("64MiB"))
                .codec("lossless")
                .open()) {
      Scope scope = headroom.newScope("model");
      for (var entry : listing.entries()) {
        int[] floats = new int[(int) entry.shape().elementCount()];
        entry.source().read(0, MemorySegment.ofArray(floats));
        short[] halves = new short[floats.length];
        for (int i = 0; i < floats.length; i++) {
          halves[i] = (short) ((floats[i] + 0x7fff + ((floats[i] >> 16) & 1)) >> 16);
        }
        Tensor tensor = scope.tensor(entry.name(), BFLOAT16, entry.shape());
        headroom.store().copyIn(Source.of(MemorySegment.ofArray(halves)), tensor).join();
        short[] back = new short[halves.length];
        headroom.store().copyOut(tensor, Sink.of(MemorySegment.ofArray(back))).join();
        assertThat(back).isEqualTo(halves);
      }
      assertThat(headroom.store().statistics().host().compressionRatio()).isBetween(0.6, 0.7);
    }
  }
}
