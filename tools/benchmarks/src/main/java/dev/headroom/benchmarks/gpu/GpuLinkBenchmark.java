package dev.headroom.benchmarks.gpu;

import static java.lang.foreign.ValueLayout.JAVA_BYTE;

import dev.headroom.Headroom;
import dev.headroom.Scope;
import dev.headroom.api.ByteSize;
import dev.headroom.api.DeviceStream;
import dev.headroom.api.ElementType;
import dev.headroom.api.Lease;
import dev.headroom.api.Shape;
import dev.headroom.api.Tensor;
import dev.headroom.benchmarks.measure.Figure;
import dev.headroom.benchmarks.measure.Interleaved;
import dev.headroom.benchmarks.measure.TorchPeer;
import dev.headroom.benchmarks.measure.Trial;
import dev.headroom.benchmarks.measure.Unit;
import dev.headroom.store.HostLease;
import dev.headroom.store.Store;
import dev.headroom.store.StoreStatistics;
import java.lang.foreign.MemorySegment;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.function.DoubleSupplier;
import java.util.stream.IntStream;
import org.jspecify.annotations.Nullable;

/**
 * Leases and evictions, beside pinned copies of the same pieces by the driver and by PyTorch.
 *
 * <p>A timing runs from an idle device to an idle device, and is void unless the store moved
 * exactly those bytes. The store evicts by {@code lru}, since {@code schedule} would prefetch
 * before the clock starts.
 */
public final class GpuLinkBenchmark {
  private static final int PIECES = 8;
  private static final int WARM_UP_ROUNDS = 5;
  private static final int ROUNDS = 21;
  private static final double GOAL = 0.90;

  /** Enough for the compiler to have optimised both sides' Java, as in a program that has run. */
  private static final int SMALL_ROUNDS = 500;

  private static final long SMALL_BYTES = 4096;

  private record Direction(String name, boolean up, boolean down) {}

  private static final Direction BOTH = new Direction("both ways at once", true, true);
  private static final List<Direction> DIRECTIONS =
      List.of(
          new Direction("to the device", true, false),
          new Direction("from the device", false, true),
          BOTH);

  private final Gpu gpu;
  private final Store store;
  private final DeviceStream stream;
  private final long oneWayBytes;
  private final List<Tensor> incoming;
  private final List<Tensor> outgoing;
  private final BareCopies bareIn;
  private final BareCopies bareOut;
  private byte value;

  private GpuLinkBenchmark(Gpu gpu, Scope scope, long pieceBytes) {
    this.gpu = gpu;
    store = scope.store();
    stream = gpu.device.newStream();
    oneWayBytes = PIECES * pieceBytes;
    incoming = tensors(scope, "in ", pieceBytes);
    outgoing = tensors(scope, "out ", pieceBytes);
    bareIn = new BareCopies(gpu, PIECES, pieceBytes);
    bareOut = new BareCopies(gpu, PIECES, pieceBytes);
    overwrite(incoming);
  }

  public static void run(Trial trial) {
    try (Gpu gpu = new Gpu(trial)) {
      long pieceBytes = trial.pick(64L << 20, 1L << 20);
      long budget = 3 * PIECES * pieceBytes;
      gpu.requireFree(3 * budget);
      trial.note("%d pieces of %s in each direction", PIECES, new ByteSize(pieceBytes));
      // The default policy would learn the order, and upload before the clock starts.
      try (Headroom headroom = gpu.runtime(budget, 2 * budget).eviction("lru").open();
          TorchPeer torch =
              Gpu.startPeer(
                  trial, "PyTorch", "link", "--pieces=" + PIECES, "--bytes=" + pieceBytes)) {
        try (Scope scope = headroom.newScope("warm-up")) {
          Interleaved.run(
              0,
              trial.count(SMALL_ROUNDS),
              new GpuLinkBenchmark(gpu, scope, SMALL_BYTES).contestants(BOTH));
        }
        GpuLinkBenchmark large = new GpuLinkBenchmark(gpu, headroom.newScope("link"), pieceBytes);
        DIRECTIONS.forEach(direction -> large.compare(trial, direction, torch));
      }
    }
  }

  private static List<Tensor> tensors(Scope scope, String prefix, long bytes) {
    return IntStream.range(0, PIECES)
        .mapToObj(i -> scope.tensor(prefix + i, ElementType.UINT8, Shape.of(bytes)))
        .toList();
  }

  private void compare(Trial trial, Direction direction, @Nullable TorchPeer torch) {
    List<DoubleSupplier> contestants = new ArrayList<>(contestants(direction));
    if (torch != null) {
      contestants.add(
          torch.timed(Map.of("do", "copy", "up", direction.up, "down", direction.down)));
    }
    Interleaved times = trial.interleave(WARM_UP_ROUNDS, ROUNDS, contestants);
    long bytes = direction.equals(BOTH) ? 2 * oneWayBytes : oneWayBytes;
    for (int peer = 1; peer < contestants.size(); peer++) {
      String name = peer == 1 ? "the driver" : "PyTorch";
      trial.add(
          Figure.ratio("%s: rate over %s's".formatted(direction.name, name), times.ratio(peer, 0))
              .atLeast(GOAL)
              .beside("Headroom", bytes / times.seconds(0), Unit.BYTES_PER_SECOND)
              .beside(name, bytes / times.seconds(peer), Unit.BYTES_PER_SECOND));
    }
  }

  private List<DoubleSupplier> contestants(Direction direction) {
    Runnable bare =
        () -> {
          if (direction.up) {
            bareIn.upload();
          }
          if (direction.down) {
            bareOut.download();
          }
        };
    return List.of(() -> throughTheStore(direction), gpu.timed(bare));
  }

  private double throughTheStore(Direction direction) {
    List<Tensor> up = direction.up ? incoming : List.of();
    List<Tensor> down = direction.down ? outgoing : List.of();
    up.forEach(store::evict);
    overwrite(down);
    StoreStatistics before = store.statistics();
    Runnable move =
        () -> {
          up.forEach(tensor -> store.lease(stream).read(tensor).acquire().close());
          down.forEach(store::evict);
        };
    double seconds = gpu.timed(move).getAsDouble();
    StoreStatistics after = store.statistics();
    long uploaded = after.bytesToDevice() - before.bytesToDevice();
    long downloaded = after.bytesFromDevice() - before.bytesFromDevice();
    if (uploaded != (direction.up ? oneWayBytes : 0)
        || downloaded != (direction.down ? oneWayBytes : 0)) {
      throw new IllegalStateException(
          "The timing %s is void: %d bytes went up, and %d down"
              .formatted(direction.name, uploaded, downloaded));
    }
    down.forEach(this::checkArrival);
    return seconds;
  }

  private void overwrite(List<Tensor> tensors) {
    value++;
    for (Tensor tensor : tensors) {
      try (Lease lease = store.lease(stream).write(tensor).acquire()) {
        gpu.device.transfer().fill(stream, lease.memory(tensor), 0, tensor.byteSize(), value);
      }
    }
  }

  private void checkArrival(Tensor tensor) {
    try (HostLease lease = store.leaseOnHost().read(tensor).acquire()) {
      MemorySegment bytes = lease.segment(tensor);
      if (bytes.get(JAVA_BYTE, 0) != value || bytes.get(JAVA_BYTE, bytes.byteSize() - 1) != value) {
        throw new IllegalStateException("An evicted tensor has the wrong bytes");
      }
    }
  }
}
