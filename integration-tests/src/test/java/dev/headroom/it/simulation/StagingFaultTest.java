package dev.headroom.it.simulation;

import static dev.headroom.it.simulation.Bench.KIB;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import dev.headroom.api.DeviceException;
import dev.headroom.api.Tensor;
import dev.headroom.it.simulation.Faults.Site;
import org.junit.jupiter.api.Test;

/** A staging slot stays busy when a transfer was enqueued, but its event could not be recorded. */
class StagingFaultTest {

  @Test
  void slotIsNotRefilledUnderAnUploadWhoseEventFailed() {
    try (Bench bench = new Bench(64 * KIB, 64 * KIB)) {
      // Pages that a codec has shrunk go through a slot.
      Tensor tensor = bench.encodedZeros("zeros", 4 * KIB);
      bench.faults.plan(Site.RECORD, 0, 1);
      assertThatThrownBy(() -> bench.store.lease(bench.stream).read(tensor).acquire())
          .isInstanceOf(DeviceException.class);
      useEverySlot(bench, tensor);
    }
  }

  @Test
  void slotIsNotRefilledUnderADownloadWhoseEventFailed() {
    try (Bench bench = new Bench(64 * KIB, 64 * KIB)) {
      Tensor tensor = bench.computed("t", bench.noise(4 * KIB));
      bench.faults.plan(Site.RECORD, 0, 1);
      assertThatThrownBy(() -> bench.contents(tensor)).hasCauseInstanceOf(DeviceException.class);
      Tensor encoded = bench.encodedZeros("zeros", 4 * KIB);
      useEverySlot(bench, encoded);
    }
  }

  private static void useEverySlot(Bench bench, Tensor encodedZeros) {
    for (int i = 0; i < 8; i++) {
      assertThat(bench.contents(encodedZeros)).containsOnly(0);
    }
  }
}
