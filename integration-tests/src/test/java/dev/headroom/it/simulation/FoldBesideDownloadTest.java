package dev.headroom.it.simulation;

import static dev.headroom.it.simulation.Bench.KIB;
import static org.assertj.core.api.Assertions.assertThat;

import dev.headroom.api.ElementType;
import dev.headroom.api.Lease;
import dev.headroom.api.Shape;
import dev.headroom.api.Tensor;
import dev.headroom.store.Source;
import java.util.Arrays;
import org.junit.jupiter.api.Test;

/** Rows that had no value are not put where a download is still to land. */
class FoldBesideDownloadTest {

  @Test
  void aBlockThatIsWrittenAgainKeepsItsBytes() {
    try (Bench bench = new Bench(64 * KIB, 64 * KIB)) {
      Tensor tensor = bench.scope.tensor("t", ElementType.UINT8, Shape.of(10, 10));
      Tensor computed = tensor.rows(2, 8);
      try (Lease lease = bench.store.lease(bench.stream).write(computed).acquire()) {
        bench.stream.launch(lease.memory(computed), null, bench.noise(80), "t");
      }
      bench.stream.synchronize();
      bench.store.discard(tensor.block(new long[] {0, 4}, new long[] {6, 6}));
      bench.store.evict(tensor);
      Tensor block = tensor.block(new long[] {2, 4}, new long[] {4, 6});
      byte[] contents = bench.noise(24);

      bench.store.copyIn(Source.of(contents), block).join();
      Tensor inner = tensor.block(new long[] {3, 5}, new long[] {2, 5});
      bench.store.copyIn(Source.of(bench.noise(10)), inner).join();
      bench.contents(tensor.rows(9, 1));

      assertThat(bench.contents(tensor.range(24, 6))).isEqualTo(Arrays.copyOf(contents, 6));
    }
  }
}
