package dev.headroom.it.simulation;

import static dev.headroom.it.simulation.Bench.KIB;
import static org.assertj.core.api.Assertions.assertThat;

import dev.headroom.api.ElementType;
import dev.headroom.api.Lease;
import dev.headroom.api.Shape;
import dev.headroom.api.Tensor;
import dev.headroom.store.Deduplication;
import dev.headroom.store.Source;
import java.util.Arrays;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

/** A lease keeps the memory that its tensor shared with a duplicate, whatever becomes of that. */
class TruncatedDuplicateTest {

  @ParameterizedTest
  @ValueSource(booleans = {true, false})
  void truncatingATensorLeavesItsFormerTwinsLeaseAlone(boolean splits) {
    try (Bench bench = new Bench(64 * KIB, 64 * KIB, Deduplication.ALWAYS, splits)) {
      byte[] contents = bench.noise(8 * KIB);
      Tensor cut = copiedIn(bench, "cut", contents);
      Tensor twin = copiedIn(bench, "twin", contents);
      bench.store.lease(bench.stream).read(cut).acquire().close();
      Tensor tail = twin.range(KIB, 7 * KIB);

      try (Lease lease = bench.store.lease(bench.stream).read(tail).acquire()) {
        bench.store.copyIn(Source.of(bench.noise(KIB)), twin.range(0, KIB)).join();
        bench.store.truncate(cut, 4 * KIB);
        for (int i = 0; i < 8; i++) {
          bench.computed("next " + i, bench.noise(4 * KIB));
        }
        bench.stream.launch(
            lease.memory(tail), Arrays.copyOfRange(contents, KIB, 8 * KIB), null, "the tail");
      }

      assertThat(bench.contents(cut)).isEqualTo(Arrays.copyOf(contents, 4 * KIB));
    }
  }

  private static Tensor copiedIn(Bench bench, String name, byte[] contents) {
    Tensor tensor = bench.scope.tensor(name, ElementType.UINT8, Shape.of(contents.length));
    bench.store.copyIn(Source.of(contents), tensor).join();
    return tensor;
  }
}
