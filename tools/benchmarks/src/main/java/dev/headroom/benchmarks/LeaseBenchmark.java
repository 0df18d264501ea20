package dev.headroom.benchmarks;

import com.github.benmanes.caffeine.cache.Cache;
import com.github.benmanes.caffeine.cache.Caffeine;
import dev.headroom.Headroom;
import dev.headroom.Scope;
import dev.headroom.api.ByteSize;
import dev.headroom.api.Device;
import dev.headroom.api.DeviceStream;
import dev.headroom.api.ElementType;
import dev.headroom.api.Lease;
import dev.headroom.api.Shape;
import dev.headroom.api.Tensor;
import dev.headroom.benchmarks.measure.Figure;
import dev.headroom.benchmarks.measure.Interleaved;
import dev.headroom.benchmarks.measure.Trial;
import dev.headroom.benchmarks.measure.Unit;
import dev.headroom.simulated.SimulatedDevice;
import dev.headroom.store.Store;
import java.time.Duration;
import java.util.List;
import java.util.Locale;
import java.util.Objects;

/**
 * Taking and closing a lease on a resident tensor, against a Caffeine lookup with its clean-up.
 *
 * <p>It builds, acquires and closes a read lease on each tensor in turn, on the simulated device.
 */
final class LeaseBenchmark {
  private static final int CALLS = 500_000;
  private static final ByteSize AMPLE = ByteSize.ofGibibytes(16);

  private LeaseBenchmark() {}

  static void run(Trial trial) {
    trial.simulated("the device, whose event calls only count");
    for (int count : new int[] {100, trial.pick(100_000, 1000)}) {
      try (Device device = SimulatedDevice.builder().build();
          Headroom headroom = Headroom.builder().device(device).deviceBudget(AMPLE).open()) {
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
          try (Lease lease = store.lease(stream).write(tensors[i]).acquire()) {
            device
                .transfer()
                .fill(stream, lease.memory(tensors[i]), 0, tensors[i].byteSize(), (byte) 1);
          }
          cache.put(tensors[i], tensors[i]);
        }
        Interleaved times =
            trial.interleave(
                8,
                15,
                List.of(
                    Interleaved.timed(() -> lease(store, stream, tensors)),
                    Interleaved.timed(() -> lookUp(cache, tensors))));
        trial.add(
            Figure.ratio(
                    String.format(Locale.ROOT, "%,d tensors: time over a Caffeine lookup's", count),
                    times.ratio(0, 1))
                .atMost(2)
                .beside("lease", times.seconds(0) / CALLS, Unit.SECONDS)
                .beside("Caffeine", times.seconds(1) / CALLS, Unit.SECONDS));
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
