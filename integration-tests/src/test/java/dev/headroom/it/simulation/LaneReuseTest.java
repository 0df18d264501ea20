package dev.headroom.it.simulation;

import static dev.headroom.it.simulation.Bench.KIB;
import static org.assertj.core.api.Assertions.assertThat;

import dev.headroom.api.ElementType;
import dev.headroom.api.Lease;
import dev.headroom.api.Shape;
import dev.headroom.api.Tensor;
import dev.headroom.store.Source;
import java.util.ArrayList;
import java.util.List;
import org.junit.jupiter.api.Test;

/**
 * The store's own streams follow the work in flight, and not the streams that have come and gone.
 */
class LaneReuseTest {

  @Test
  void aFewStreamsThatStayBusyDoNotMakeEachLaterOneCostStreams() {
    try (Bench bench = new Bench(256 * KIB, 256 * KIB)) {
      List<SimulatedStream> busy = new ArrayList<>();
      for (int i = 0; i < 4; i++) {
        busy.add(bench.device.newStream());
        upload(bench, busy.getLast(), "busy " + i);
      }

      for (int i = 0; i < 40; i++) {
        try (SimulatedStream brief = bench.device.newStream()) {
          upload(bench, brief, "brief " + i);
        }
      }

      assertThat(bench.device.open)
          .filteredOn(SimulatedStream.class::isInstance)
          .hasSizeLessThanOrEqualTo(16);
      busy.forEach(SimulatedStream::close);
    }
  }

  private static void upload(Bench bench, SimulatedStream stream, String name) {
    Tensor tensor = bench.scope.tensor(name, ElementType.UINT8, Shape.of(KIB));
    byte[] contents = bench.noise(KIB);
    bench.store.copyIn(Source.of(contents), tensor).join();
    try (Lease lease = bench.store.lease(stream).read(tensor).acquire()) {
      stream.launch(lease.memory(tensor), contents, null, name);
    }
  }
}
