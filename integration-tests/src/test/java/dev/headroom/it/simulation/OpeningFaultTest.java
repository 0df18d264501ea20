package dev.headroom.it.simulation;

import static dev.headroom.it.simulation.Bench.KIB;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import dev.headroom.DeviceGroup;
import dev.headroom.Headroom;
import dev.headroom.api.ByteSize;
import dev.headroom.api.DeviceException;
import dev.headroom.api.ElementType;
import dev.headroom.api.Shape;
import dev.headroom.api.Tensor;
import dev.headroom.it.simulation.Faults.Site;
import dev.headroom.store.EvictionPolicy;
import java.util.List;
import java.util.Set;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.Test;

/** What fails to open leaves nothing on a device that the program keeps using. */
class OpeningFaultTest {
  private final Bench bench = new Bench(64 * KIB, 64 * KIB);
  private final SimulatedDevice second = new SimulatedDevice(bench.machine, 1, bench.device.traits);
  private final Headroom.Builder builder =
      Headroom.builder().device(second).hostBudget(new ByteSize(64 * KIB));

  @AfterEach
  void close() {
    second.close();
    bench.close();
  }

  @Test
  void runtimeWithoutItsSecondStreamLeavesNothing() {
    bench.faults.plan(Site.NEW_STREAM, 1, 1);
    assertThatThrownBy(builder::open).isInstanceOf(DeviceException.class);
    assertThat(second.open).isEmpty();
  }

  @Test
  void runtimeWhosePolicyCannotStartLeavesNothing() {
    builder.eviction(
        new EvictionPolicy() {
          @Override
          public String name() {
            return "broken";
          }

          @Override
          public Forecast newForecast() {
            throw new UnsupportedOperationException("broken");
          }
        });
    assertThatThrownBy(builder::open).hasMessage("broken");
    assertThat(second.open).isEmpty();
  }

  @Test
  void copyWithoutItsSecondStreamLeavesNothing() {
    try (Headroom other = builder.open();
        DeviceGroup group = DeviceGroup.of(List.of(bench.runtime, other))) {
      Tensor source = bench.scope.tensor("t", ElementType.UINT8, Shape.of(KIB));
      Tensor target = other.newScope("other").tensor("t", ElementType.UINT8, Shape.of(KIB));
      Set<AutoCloseable> before = Set.copyOf(bench.device.open);
      bench.faults.plan(Site.NEW_STREAM, 1, 1);
      assertThatThrownBy(() -> group.copy(source, target)).isInstanceOf(DeviceException.class);
      assertThat(bench.device.open).isEqualTo(before);
    }
  }
}
