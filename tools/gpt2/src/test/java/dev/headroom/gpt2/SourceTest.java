package dev.headroom.gpt2;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.withinPercentage;

import dev.headroom.Headroom;
import dev.headroom.Scope;
import dev.headroom.api.Shape;
import dev.headroom.api.Tensor;
import dev.headroom.store.Sink;
import dev.headroom.store.Source;
import java.io.IOException;
import java.lang.foreign.MemorySegment;
import java.util.Arrays;
import java.util.SplittableRandom;
import java.util.stream.IntStream;
import org.junit.jupiter.api.Test;

/** The sources that compute parameters. */
class SourceTest {
  private static final int COUNT = 100_001;

  @Test
  void anyPartOfARandomSourceMatchesTheWhole() throws IOException {
    expectPartsToMatch(new FreshParameters.Normal(4L * COUNT, 0, 1, 5));
  }

  @Test
  void anyPartOfAWidenedSourceMatchesTheWhole() throws IOException {
    short[] halves = new short[COUNT];
    float[] expected = new float[COUNT];
    for (int i = 0; i < COUNT; i++) {
      expected[i] = i % 2039 - 1000;
      halves[i] = Float.floatToFloat16(expected[i]);
    }
    Source source = new Widened(Source.of(MemorySegment.ofArray(halves)), false);
    float[] actual = new float[COUNT];
    source.read(0, MemorySegment.ofArray(actual));
    assertThat(actual).isEqualTo(expected);
    expectPartsToMatch(source);
  }

  @Test
  void freshParametersAreDistributedAsGpt2s() {
    assertThat(fresh("h.0.ln_1.weight", 0, 9)).containsOnly(1);
    assertThat(fresh("h.0.mlp.c_fc.bias", 0, 9)).containsOnly(0);
    assertThat(rootMeanSquare(fresh("wte.weight", 0, 300, 300)))
        .isCloseTo(0.02, withinPercentage(1));
    assertThat(rootMeanSquare(fresh("h.0.attn.c_proj.weight", 0, 300, 300)))
        .isCloseTo(0.02 / 4, withinPercentage(1));
  }

  @Test
  void seedDecidesFreshParameters() {
    assertThat(fresh("wte.weight", 1, 50, 50))
        .isEqualTo(fresh("wte.weight", 1, 50, 50))
        .isNotEqualTo(fresh("wte.weight", 2, 50, 50));
  }

  private static float[] fresh(String name, long seed, long... dimensions) {
    try (Headroom headroom = Fixtures.runtime(Fixtures.ROOMY);
        Scope scope = headroom.newScope("test")) {
      Parameters parameters =
          new FreshParameters(
              Config.ofBytes(1, 8, 1, 1), seed, new TensorSet(Ranks.alone(headroom), scope));
      Tensor tensor = parameters.create(name, Shape.of(dimensions));
      float[] values = new float[(int) tensor.shape().elementCount()];
      headroom.store().copyOut(tensor, Sink.of(values)).join();
      return values;
    }
  }

  private static double rootMeanSquare(float[] x) {
    return Math.sqrt(IntStream.range(0, x.length).mapToDouble(i -> x[i] * x[i]).sum() / x.length);
  }

  private static void expectPartsToMatch(Source source) throws IOException {
    byte[] whole = new byte[(int) source.byteSize()];
    source.read(0, MemorySegment.ofArray(whole));
    SplittableRandom random = new SplittableRandom(1);
    for (int i = 0; i < 19; i++) {
      byte[] part = new byte[random.nextInt(1 << i)];
      int start = random.nextInt(whole.length - part.length);
      source.read(start, MemorySegment.ofArray(part));
      assertThat(part).isEqualTo(Arrays.copyOfRange(whole, start, start + part.length));
    }
  }
}
