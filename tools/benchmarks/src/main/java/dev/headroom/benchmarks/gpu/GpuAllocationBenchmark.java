package dev.headroom.benchmarks.gpu;

import dev.headroom.Headroom;
import dev.headroom.Scope;
import dev.headroom.api.Buffer;
import dev.headroom.api.DeviceStream;
import dev.headroom.backend.cuda.Cuda;
import dev.headroom.benchmarks.measure.Figure;
import dev.headroom.benchmarks.measure.Interleaved;
import dev.headroom.benchmarks.measure.TorchPeer;
import dev.headroom.benchmarks.measure.Trial;
import dev.headroom.benchmarks.measure.Unit;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.Map;
import java.util.SplittableRandom;
import java.util.function.DoubleSupplier;
import java.util.stream.LongStream;
import org.jspecify.annotations.Nullable;

/**
 * Frees one of 256 live blocks and allocates another, on one stream. Every contestant makes the
 * same requests, and ends with the block's address.
 *
 * <p>PyTorch is called through its lowest Python bindings. The same loop is timed with requests for
 * no bytes, and that time is taken off. What remains of Python is making an integer for each
 * address, which counts against PyTorch.
 */
public final class GpuAllocationBenchmark {
  private static final int LIVE = 256;
  private static final int WARM_UP_ROUNDS = 10;
  private static final int ROUNDS = 21;

  private final Trial trial;
  private final Gpu gpu;
  private final int[] sizes;
  private final int[] victims;

  private GpuAllocationBenchmark(Trial trial, Gpu gpu, int smallest, int largest) {
    this.trial = trial;
    this.gpu = gpu;
    int calls = trial.pick(100_000, 2 * LIVE);
    SplittableRandom random = new SplittableRandom(0);
    double spread = (double) largest / smallest;
    sizes = random.doubles(calls).mapToInt(x -> (int) (smallest * Math.pow(spread, x))).toArray();
    victims = random.ints(calls, 0, LIVE).toArray();
  }

  public static void run(Trial trial) {
    try (Gpu gpu = new Gpu(trial);
        TorchPeer torch = Gpu.startPeer(trial, "PyTorch", "allocation")) {
      DriverPool driver = new DriverPool();
      new GpuAllocationBenchmark(trial, gpu, 4 << 10, 4 << 10).compare("4 KiB", driver, torch);
      new GpuAllocationBenchmark(trial, gpu, 256, 4 << 20).compare("256 B to 4 MiB", driver, torch);
    }
  }

  private void compare(String name, DriverPool driver, @Nullable TorchPeer torch) {
    try (Headroom headroom = gpu.runtime(1L << 30, 1L << 20).open();
        DeviceStream stream = gpu.device.newStream();
        Scope scope = headroom.newScope("blocks")) {
      Buffer[] buffers = new Buffer[LIVE];
      long[] ours = new long[LIVE];
      long[] drivers = new long[LIVE];
      Arrays.setAll(buffers, i -> scope.buffer(sizes[i], stream));
      Arrays.setAll(ours, i -> Cuda.address(buffers[i].memory(stream)));
      Arrays.setAll(drivers, i -> driver.allocate(sizes[i]));
      List<DoubleSupplier> contestants = new ArrayList<>();
      contestants.add(callsOnly(() -> replace(scope, stream, buffers, ours)));
      contestants.add(callsOnly(() -> replace(driver, drivers)));
      if (torch != null) {
        torch.ask(Map.of("do", "fill", "live", LIVE, "sizes", sizes, "victims", victims));
        contestants.add(torch.timed(Map.of("do", "replace")));
        contestants.add(torch.timed(Map.of("do", "replace_nothing")));
      }
      Interleaved times = trial.interleave(WARM_UP_ROUNDS, ROUNDS, contestants);
      if (LongStream.of(ours).distinct().count() != LIVE) {
        throw new IllegalStateException("Two live buffers have the same address");
      }
      LongStream.of(drivers).forEach(driver::free);
      gpu.synchronize();
      report(name, times, torch != null);
    }
  }

  /** Waiting for the driver's stream is no part of what its calls cost the caller. */
  private DoubleSupplier callsOnly(Runnable calls) {
    return () -> {
      double seconds = Interleaved.timed(calls).getAsDouble();
      gpu.synchronize();
      return seconds;
    };
  }

  private void replace(Scope scope, DeviceStream stream, Buffer[] buffers, long[] addresses) {
    for (int call = 0; call < sizes.length; call++) {
      int victim = victims[call];
      buffers[victim].close();
      buffers[victim] = scope.buffer(sizes[call], stream);
      addresses[victim] = Cuda.address(buffers[victim].memory(stream));
    }
  }

  private void replace(DriverPool driver, long[] addresses) {
    for (int call = 0; call < sizes.length; call++) {
      driver.free(addresses[victims[call]]);
      addresses[victims[call]] = driver.allocate(sizes[call]);
    }
  }

  private void report(String name, Interleaved times, boolean withTorch) {
    double own = times.seconds(0) / sizes.length;
    trial.add(
        Figure.ratio(name + ": speed over cuMemAllocAsync", times.ratio(1, 0))
            .atLeast(1)
            .beside("Headroom", own, Unit.SECONDS)
            .beside("cuMemAllocAsync", times.seconds(1) / sizes.length, Unit.SECONDS));
    if (withTorch) {
      double net = times.median(round -> round[2] - round[3]) / sizes.length;
      trial.add(
          Figure.ratio(
                  name + ": speed over PyTorch's allocator",
                  times.median(round -> (round[2] - round[3]) / round[0]))
              .atLeast(1)
              .beside("Headroom", own, Unit.SECONDS)
              .beside("PyTorch", net, Unit.SECONDS)
              .beside("Python's calls, left out", times.seconds(3) / sizes.length, Unit.SECONDS));
    }
  }
}
