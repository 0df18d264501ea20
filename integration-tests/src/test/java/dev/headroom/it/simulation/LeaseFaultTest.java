package dev.headroom.it.simulation;

import static dev.headroom.it.simulation.Bench.KIB;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import dev.headroom.api.DeviceException;
import dev.headroom.api.ElementType;
import dev.headroom.api.Shape;
import dev.headroom.api.Tensor;
import dev.headroom.it.simulation.Faults.Site;
import dev.headroom.store.Source;
import org.junit.jupiter.api.Test;

/** A lease that fails has changed nothing. */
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
}
