package dev.headroom.it.simulation;

import static dev.headroom.it.simulation.Bench.KIB;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import dev.headroom.api.DeviceException;
import dev.headroom.api.ElementType;
import dev.headroom.api.Lease;
import dev.headroom.api.Shape;
import dev.headroom.api.Tensor;
import dev.headroom.it.simulation.Faults.Site;
import dev.headroom.store.Deduplication;
import dev.headroom.store.Source;
import java.util.Arrays;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.Timeout;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

/** A lease that meets a fault ends, and has changed nothing if it fails. */
class LeaseFaultTest {

  @Test
  void writeLeaseWhoseViewCannotBeMadeKeepsTheOldContents() {
    try (Bench bench = new Bench(64 * KIB, 64 * KIB)) {
      byte[] contents = bench.noise(KIB);
      Tensor tensor =
          bench.scope.tensor("t", ElementType.UINT8, Shape.of(KIB), Source.of(contents));
      bench.faults.plan(Site.SLICE, 0, 1);
      assertThatThrownBy(() -> bench.store.lease(bench.stream).write(tensor).acquire().close())
          .isInstanceOf(DeviceException.class);
      assertThat(bench.contents(tensor)).isEqualTo(contents);
    }
  }

  /** The open lease's memory holds no bytes any more, and is found only while it is the newest. */
  @ParameterizedTest
  @ValueSource(ints = {2, 3})
  @Timeout(value = 20, threadMode = Timeout.ThreadMode.SEPARATE_THREAD)
  void aLeaseThatTradesForOneViewKeepsTheMemoryThatServesAnother(int refusals) {
    try (Bench bench = new Bench(64 * KIB, 256 * KIB, Deduplication.OFF, false)) {
      byte[] contents = bench.noise(9000);
      Tensor tensor = bench.computed("t", contents);
      Tensor outer = tensor.range(4096, 4096);
      Tensor inner = tensor.range(7047, 846);
      try (var _ = bench.store.lease(bench.stream).read(outer).acquire()) {
        bench.store.lease(bench.stream).read(tensor).acquire().close();
        bench.store.evictAll();
        bench.faults.plan(Site.ALLOCATE_REFUSED, 0, refusals);

        try (Lease both = bench.store.lease(bench.stream).read(outer, inner).acquire()) {
          bench.stream.launch(
              both.memory(inner), Arrays.copyOfRange(contents, 7047, 7893), null, "inner");
        }
      }

      assertThat(bench.contents(tensor)).isEqualTo(contents);
    }
  }
}
