package dev.headroom.it.simulation;

import static dev.headroom.it.simulation.Bench.KIB;
import static org.assertj.core.api.Assertions.assertThat;

import dev.headroom.api.Tensor;
import java.util.List;
import org.junit.jupiter.api.Test;

/** A prefetch is a hint, and does not fail for what it evicts. */
class PrefetchOfDiscardableTest {

  @Test
  void prefetchThatDiscardsItsOwnTensorDoesNotThrow() {
    try (Bench bench = new Bench(32 * KIB, 64 * KIB)) {
      Tensor tensor = bench.computed("t", bench.noise(24 * KIB));
      bench.store.setDiscardable(tensor, true);
      // Not aligned, so it needs memory of its own.
      bench.store.prefetch(List.of(tensor.range(1, 20 * KIB)));
      assertThat(bench.store.isDiscarded(tensor)).isTrue();
    }
  }
}
