package dev.headroom.it.simulation;

import static dev.headroom.it.simulation.Bench.KIB;
import static org.assertj.core.api.Assertions.assertThat;

import dev.headroom.api.ElementType;
import dev.headroom.api.Shape;
import dev.headroom.api.Tensor;
import dev.headroom.store.Source;
import java.util.Arrays;
import org.junit.jupiter.api.Test;

/** Rows with and without a value take turns, in pages that are shared with another tensor. */
class FoldIntoForkTest {

  @Test
  void theRowsThatHadNoValueShareOnePage() {
    try (Bench bench = new Bench(64 * KIB, 1024 * KIB)) {
      Tensor original = bench.scope.tensor("original", ElementType.UINT8, Shape.of(32, 2, 128));
      bench.store.copyIn(Source.of(bench.noise(8 * KIB)), original).join();
      bench.store.discard(original.block(new long[] {0, 0, 0}, new long[] {32, 1, 128}));
      Tensor fork = bench.scope.fork("fork", original);
      Tensor block = fork.block(new long[] {0, 0, 32}, new long[] {32, 2, 8});
      byte[] contents = bench.noise(512);
      bench.store.copyIn(Source.of(contents), block).join();

      bench.store.discard(fork.block(new long[] {30, 0, 0}, new long[] {2, 2, 36}));

      assertThat(bench.store.statistics().host().storedBytes()).isLessThanOrEqualTo(32 * KIB);
      assertThat(bench.contents(block.rows(0, 30))).isEqualTo(Arrays.copyOf(contents, 480));
    }
  }
}
