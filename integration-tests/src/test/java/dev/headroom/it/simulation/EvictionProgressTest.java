package dev.headroom.it.simulation;

import static dev.headroom.it.simulation.Bench.KIB;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import dev.headroom.api.ElementType;
import dev.headroom.api.Lease;
import dev.headroom.api.OutOfBudgetException;
import dev.headroom.api.Shape;
import dev.headroom.api.Tensor;
import dev.headroom.store.TensorOptions;
import java.util.concurrent.locks.LockSupport;
import org.junit.jupiter.api.RepeatedTest;

/** An eviction into a full host tier ends, whatever other threads ask of that tier meanwhile. */
class EvictionProgressTest {
  // Repeated, since only one order of waking shows it.
  @RepeatedTest(10)
  void waitingHostLeaseDoesNotUndoAnEvictionThatIsHalfDone() throws InterruptedException {
    try (Bench bench = new Bench(64 * KIB, 64 * KIB)) {
      // Its pages are encoded, which an eviction waits for before it gives up.
      Tensor victim =
          bench
              .scope
              .with(TensorOptions.defaults().withCodec(Plugins.LOSSLESS))
              .tensor("victim", ElementType.UINT8, Shape.of(8 * KIB));
      try (Lease lease = bench.store.lease(bench.stream).write(victim).acquire()) {
        bench.stream.launch(lease.memory(victim), null, bench.noise(8 * KIB), victim);
      }
      Tensor filler = bench.scope.tensor("filler", ElementType.UINT8, Shape.of(24 * KIB));
      Tensor wanted = bench.scope.tensor("wanted", ElementType.UINT8, Shape.of(12 * KIB));
      Thread waiter = new Thread(() -> bench.store.leaseOnHost().read(wanted).acquire().close());
      // Staging and this lease leave the host one page.
      try (var _ = bench.store.leaseOnHost().read(filler).acquire()) {
        waiter.start();
        while (waiter.isAlive() && waiter.getState() != Thread.State.TIMED_WAITING) {
          LockSupport.parkNanos(100_000);
        }
        assertThatThrownBy(() -> bench.store.evict(victim))
            .isInstanceOf(OutOfBudgetException.class);
        assertThat(bench.store.statistics().bytesFromDevice()).isEqualTo(4 * KIB);
      } finally {
        waiter.join();
      }
    }
  }
}
