package dev.headroom.benchmarks;

import com.github.benmanes.caffeine.cache.Cache;
import com.github.benmanes.caffeine.cache.Caffeine;
import dev.headroom.Headroom;
import dev.headroom.Scope;
import dev.headroom.api.Device;
import dev.headroom.api.DeviceStream;
import dev.headroom.api.ElementType;
import dev.headroom.api.Shape;
import dev.headroom.api.Tensor;
import dev.headroom.backend.host.Host;
import dev.headroom.store.Store;
import java.time.Duration;
import java.util.List;
import java.util.Objects;

/** Taking and closing a lease on a resident tensor, against a Caffeine lookup with its clean-up. */
final class LeaseBenchmark {
  private static final int CALLS = 500_000;

  private LeaseBenchmark() {}

  static void run(Report report) {
    report.heading("lease, of each resident tensor in turn, without the backend's event calls");
    for (int count : new int[] {100, 100_000}) {
      try (Device device = new IdleDevice(Host.backend().open(0));
          Headroom headroom = Headroom.builder().device(device).open()) {
        Store store = headroom.store();
        DeviceStream stream = device.newStream();
        Scope scope = headroom.newScope("resident");
        Cache<Tensor, Tensor> cache =
            Caffeine.newBuilder()
                .expireAfterAccess(Duration.ofDays(1))
                .ticker(() -> 0)
                .executor(Runnable::run)
                .build();
        Tensor[] tensors = new Tensor[count];
        for (int i = 0; i < count; i++) {
          tensors[i] = scope.tensor("t" + i, ElementType.FLOAT32, Shape.of(64));
          store.lease(stream).write(tensors[i]).acquire().close();
          cache.put(tensors[i], tensors[i]);
        }
        Interleaved times =
            Interleaved.run(
                8,
                15,
                List.of(
                    Interleaved.timed(() -> lease(store, stream, tensors)),
                    Interleaved.timed(() -> lookUp(cache, tensors))));
        report.line(
            "%,d tensors: lease %.0f ns, Caffeine %.0f ns, ratio %.2f",
            count,
            times.seconds(0) * 1e9 / CALLS,
            times.seconds(1) * 1e9 / CALLS,
            times.ratio(0, 1));
      }
    }
  }

  private static void lease(Store store, DeviceStream stream, Tensor[] tensors) {
    for (int i = 0; i < CALLS; i++) {
      store.lease(stream).read(tensors[i % tensors.length]).acquire().close();
    }
  }

  private static void lookUp(Cache<Tensor, Tensor> cache, Tensor[] tensors) {
    for (int i = 0; i < CALLS; i++) {
      Objects.requireNonNull(cache.getIfPresent(tensors[i % tensors.length]));
      cache.cleanUp();
    }
  }
}
