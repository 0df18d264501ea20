package dev.headroom.benchmarks.gpu;

import com.google.gson.JsonObject;
import dev.headroom.Headroom;
import dev.headroom.Scope;
import dev.headroom.api.ByteSize;
import dev.headroom.api.DeviceStream;
import dev.headroom.api.ElementType;
import dev.headroom.api.Lease;
import dev.headroom.api.Shape;
import dev.headroom.api.Tensor;
import dev.headroom.benchmarks.measure.CannotRunException;
import dev.headroom.benchmarks.measure.Figure;
import dev.headroom.benchmarks.measure.Interleaved;
import dev.headroom.benchmarks.measure.Machine;
import dev.headroom.benchmarks.measure.TorchPeer;
import dev.headroom.benchmarks.measure.Trial;
import dev.headroom.benchmarks.measure.Unit;
import dev.headroom.store.Sink;
import dev.headroom.store.Source;
import dev.headroom.store.Store;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.Optional;
import java.util.function.DoubleSupplier;
import java.util.stream.LongStream;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/**
 * Passes over weights in host memory that are eight times the device budget: by leases, by
 * accelerate's offloading, and by a PyTorch loop that prefetches from pinned memory.
 *
 * <p>The kernels are far shorter than the copies, so this measures the link, and not how well
 * computing hides it. {@code accelerate} keeps what fits, and uploads the rest from pageable memory
 * without prefetching. With a copy of the weights for each contestant, the default size needs 52
 * GiB of host memory.
 */
public final class GpuStreamBenchmark {
  private static final ByteSize WEIGHTS = ByteSize.ofGibibytes(16);
  private static final int WEIGHTS_OVER_BUDGET = 8;

  /** The store learns the order in the first, and has settled on what stays by the third. */
  private static final int WARM_UP_PASSES = 3;

  private static final int PASSES = 9;

  /** Beside a copy of the weights for each of the three, for the processes themselves. */
  private static final long OTHER_HOST_BYTES = 4L << 30;

  private final Trial trial;
  private final Gpu gpu;
  private final Layers layers;
  private final long budgetBytes;

  private GpuStreamBenchmark(Trial trial, Gpu gpu, long weightBytes) {
    this.trial = trial;
    this.gpu = gpu;
    layers = new Layers(weightBytes);
    budgetBytes = weightBytes() / WEIGHTS_OVER_BUDGET;
  }

  public static void run(Trial trial) {
    try (Gpu gpu = new Gpu(trial)) {
      Optional<ByteSize> asked = trial.options().weights();
      long weightBytes = asked.orElse(trial.pick(WEIGHTS, ByteSize.ofMebibytes(16))).bytes();
      long needed = 3 * weightBytes + trial.pick(OTHER_HOST_BYTES, 0L);
      long available = Machine.availableBytes().orElse(needed);
      if (asked.isEmpty() && available < needed) {
        throw new CannotRunException(
            "It needs %s of host memory, and %s is available; --weights runs it anyway, at any size"
                .formatted(new ByteSize(needed), new ByteSize(available)));
      }
      new GpuStreamBenchmark(trial, gpu, weightBytes).compare();
    }
  }

  private long weightBytes() {
    return Layers.COUNT * layers.layerBytes();
  }

  private void compare() {
    gpu.requireFree(4 * budgetBytes);
    trial.note(
        "%s in %d layers, through %s",
        new ByteSize(weightBytes()), Layers.COUNT, new ByteSize(budgetBytes));
    try (Headroom headroom = gpu.runtime(budgetBytes, weightBytes() + weightBytes() / 4).open();
        DeviceStream stream = gpu.device.newStream();
        TorchPeer accelerate = startPeer("accelerate", "accelerate");
        TorchPeer prefetching = startPeer("PyTorch", "prefetch")) {
      Scope scope = headroom.newScope("model");
      Tensor state = scope.tensor("state", ElementType.INT32, Shape.of(layers.elements));
      List<Tensor> weights = load(scope);
      List<Double> uploads = new ArrayList<>();
      List<DoubleSupplier> contestants = new ArrayList<>();
      contestants.add(() -> pass(headroom.store(), stream, weights, state, uploads));
      contestants.add(leastUploads());
      Stream.of(accelerate, prefetching)
          .filter(Objects::nonNull)
          .forEach(peer -> contestants.add(peer.timed(Map.of("do", "forward"))));
      Interleaved times = trial.interleave(WARM_UP_PASSES, PASSES, contestants);

      byte[] result = new byte[Math.toIntExact(state.byteSize())];
      headroom.store().copyOut(state, Sink.of(result)).join();
      check("Headroom", Layers.checksum(result));
      trial.add(
          Figure.of(
                  "peak device memory",
                  (double) headroom.pool().statistics().peakReservedBytes(),
                  Unit.BYTES)
              .atMost((double) budgetBytes));
      double uploaded =
          Interleaved.median(
              uploads.stream().skip(trial.count(WARM_UP_PASSES)).mapToDouble(x -> x).toArray());
      trial.add(
          speed("bare uploads of what does not fit", times, 1)
              .atLeast(0.90)
              .beside("Headroom uploads", uploaded, Unit.BYTES)
              .beside("does not fit", (double) (weightBytes() - budgetBytes), Unit.BYTES));
      if (accelerate != null) {
        trial.add(against("accelerate", accelerate, times, 2).atLeast(1));
      }
      if (prefetching != null) {
        trial.add(
            against("PyTorch prefetching by hand", prefetching, times, contestants.size() - 1)
                .atLeast(0.90));
      }
      trial.note("every result was checked, and is exact");
    }
  }

  private @Nullable TorchPeer startPeer(String label, String kind) {
    return Gpu.startPeer(
        trial,
        label,
        kind,
        "--bytes=" + layers.layerBytes(),
        "--budget=" + budgetBytes,
        "--factors=" + Arrays.toString(layers.factors));
  }

  private List<Tensor> load(Scope scope) {
    int[] values = new int[layers.elements];
    List<Tensor> weights = new ArrayList<>();
    for (int factor : layers.factors) {
      Layers.fill(values, factor);
      weights.add(
          scope.tensor("layer " + weights.size(), ElementType.INT32, Shape.of(values.length)));
      scope.store().copyIn(Source.of(values), weights.getLast()).join();
    }
    return weights;
  }

  /** The clock runs until the prefetches for the next pass have ended, so none is for free. */
  private double pass(
      Store store, DeviceStream stream, List<Tensor> weights, Tensor state, List<Double> uploads) {
    long before = store.statistics().bytesToDevice();
    Runnable forward =
        () -> {
          for (Tensor weight : weights) {
            try (Lease lease = store.lease(stream).read(weight).update(state).acquire()) {
              layers.launch(stream, lease.memory(state), lease.memory(weight));
            }
          }
        };
    double seconds = gpu.timed(forward).getAsDouble();
    uploads.add((double) (store.statistics().bytesToDevice() - before));
    return seconds;
  }

  /** The limit: no pass can upload less than the weights that the budget does not hold. */
  private DoubleSupplier leastUploads() {
    int pieces = Layers.COUNT / WEIGHTS_OVER_BUDGET / 4;
    long times = (weightBytes() - budgetBytes) / layers.layerBytes() / pieces;
    BareCopies copies = new BareCopies(gpu, pieces, layers.layerBytes());
    return gpu.timed(() -> LongStream.range(0, times).forEach(_ -> copies.upload()));
  }

  private Figure against(String name, TorchPeer peer, Interleaved times, int contestant) {
    JsonObject result = peer.ask(Map.of("do", "result"));
    check(name, result.get("checksum").getAsLong());
    return speed(name, times, contestant)
        .beside("its peak device memory", result.get("reserved").getAsDouble(), Unit.BYTES);
  }

  private static Figure speed(String name, Interleaved times, int contestant) {
    return Figure.ratio("speed over " + name, times.ratio(contestant, 0))
        .beside("Headroom's pass", times.seconds(0), Unit.SECONDS)
        .beside("the other's", times.seconds(contestant), Unit.SECONDS);
  }

  private void check(String name, long checksum) {
    if (checksum != layers.expectedChecksum(trial.count(WARM_UP_PASSES) + trial.count(PASSES))) {
      throw new IllegalStateException(name + " computed a wrong result, so the timings are void");
    }
  }
}
