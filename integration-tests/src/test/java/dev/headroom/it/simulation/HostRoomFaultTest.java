package dev.headroom.it.simulation;

import static dev.headroom.it.simulation.Bench.KIB;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import dev.headroom.api.DeviceException;
import dev.headroom.api.ElementType;
import dev.headroom.api.Shape;
import dev.headroom.api.Tensor;
import dev.headroom.it.simulation.Faults.Site;
import dev.headroom.store.HostLease;
import dev.headroom.store.TensorOptions;
import org.junit.jupiter.api.Test;

/** A driver that fails while host memory is being found leaves the books right. */
class HostRoomFaultTest {
  @Test
  void writeBackThatCannotPinMoreGivesBackWhatItHadTaken() {
    try (Bench bench = new Bench(4096 * KIB, 8192 * KIB)) {
      long staging = bench.device.held().pinnedBytes();
      bench.store.evict(bench.computed("small", bench.noise(64 * KIB)));
      Tensor large = bench.computed("large", bench.noise(2048 * KIB));
      bench.faults.plan(Site.PIN, 0, 1);
      assertThatThrownBy(() -> bench.store.evict(large)).isInstanceOf(DeviceException.class);
      bench.store.closeAllTensors();
      assertThat(bench.device.held().pinnedBytes()).isEqualTo(staging);
    }
  }

  @Test
  void pageIsEncodedInPlaceIfNoRoomCanBePinned() {
    try (Bench bench = new Bench(4096 * KIB, 65_536 * KIB)) {
      // One page that fills its slab, so that its encoding has no other place.
      Tensor tensor =
          bench
              .scope
              .with(TensorOptions.defaults().withCodec(Plugins.LOSSLESS))
              .tensor("t", ElementType.UINT8, Shape.of(1024 * KIB));
      try (HostLease lease = bench.store.leaseOnHost().write(tensor).acquire()) {
        lease.segment(tensor).fill((byte) 7);
        bench.faults.plan(Site.PIN, 0, 1);
      }
      assertThat(bench.store.spill(tensor).join()).isFalse();
      assertThat(bench.store.statistics().host().plainBytes()).isEqualTo(1024 * KIB);
      assertThat(bench.store.statistics().host().storedBytes()).isLessThan(512 * KIB);
      assertThat(bench.contents(tensor)).containsOnly(7);
    }
  }
}
