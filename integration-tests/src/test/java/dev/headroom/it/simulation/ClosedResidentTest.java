package dev.headroom.it.simulation;

import static dev.headroom.it.simulation.Bench.KIB;
import static org.assertj.core.api.Assertions.assertThat;

import dev.headroom.api.Tensor;
import java.util.concurrent.CompletableFuture;
import org.junit.jupiter.api.Test;

/** A tensor that is closed no longer has a right to stay on the device. */
class ClosedResidentTest {

  @Test
  void closedTensorMakesRoomWhileACopyStillReadsIt() {
    try (Bench bench = new Bench(32 * KIB, 1024 * KIB)) {
      Tensor kept = bench.encodedZeros("kept", 24 * KIB);
      bench.store.setKeepResident(kept, true);
      bench.store.lease(bench.stream).read(kept).acquire().close();
      CompletableFuture<Void> gate = new CompletableFuture<>();
      CompletableFuture<Void> copy = bench.heldInDecode(gate, () -> bench.contents(kept));
      try {
        kept.close();
        assertThat(bench.store.isResident(bench.computed("next", bench.noise(24 * KIB)))).isTrue();
      } finally {
        gate.complete(null);
      }
      copy.join();
    }
  }
}
