package dev.headroom.shard;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import dev.headroom.api.Lease;
import dev.headroom.backend.host.Host;
import dev.headroom.store.LeaseRequest;
import java.lang.foreign.ValueLayout;
import java.util.concurrent.CancellationException;
import java.util.concurrent.CompletableFuture;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.Timeout;

/** One rank is interrupted while it waits for another that is late. */
@Timeout(60)
class ShardInterruptTest {
  private final float[] values = OnRank.floats(100, i -> i);
  private final CompletableFuture<Void> cancelled = new CompletableFuture<>();

  @Test
  void cancelledLeaseCanBeAcquiredAgain() {
    OnRank.run(
        2,
        on -> {
          ShardedTensor weight = on.parameter("w", values);
          LeaseRequest<Lease> request = on.sharded().lease(on.stream()).read(weight);
          cancelOnFirstRank(on, request::acquire);

          try (Lease lease = request.acquire()) {
            on.stream().synchronize();
            assertThat(Host.segment(lease, weight).toArray(ValueLayout.JAVA_FLOAT))
                .isEqualTo(values);
          }
        });
  }

  @Test
  void cancelledWaitForASumCanBeRepeated() {
    OnRank.run(
        2,
        on -> {
          ShardedTensor weight = on.parameter("w", values);
          if (on.rank() == 1) {
            cancelled.join();
          }
          Reduction reduction = on.sharded().reduce(weight, on.computed("g", values));
          cancelOnFirstRank(on, reduction::await);

          assertThat(on.sum(reduction))
              .isEqualTo(OnRank.owned(weight, OnRank.floats(100, i -> 2 * i)));
        });
  }

  private void cancelOnFirstRank(OnRank on, Runnable wait) {
    if (on.rank() == 0) {
      Thread.currentThread().interrupt();
      try {
        assertThatThrownBy(wait::run).isInstanceOf(CancellationException.class);
        assertThat(Thread.interrupted()).isTrue();
      } finally {
        cancelled.complete(null);
      }
    }
    cancelled.join();
  }
}
