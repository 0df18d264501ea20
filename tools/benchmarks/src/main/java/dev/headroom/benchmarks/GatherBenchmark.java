package dev.headroom.benchmarks;

import dev.headroom.Headroom;
import dev.headroom.Scope;
import dev.headroom.api.ByteSize;
import dev.headroom.api.DeviceStream;
import dev.headroom.api.ElementType;
import dev.headroom.api.Shape;
import dev.headroom.backend.host.Host;
import dev.headroom.benchmarks.measure.Figure;
import dev.headroom.benchmarks.measure.Interleaved;
import dev.headroom.benchmarks.measure.Trial;
import dev.headroom.benchmarks.measure.Unit;
import dev.headroom.mpi.MpiCollectives;
import dev.headroom.shard.Communicator;
import dev.headroom.shard.Job;
import dev.headroom.shard.ShardedStore;
import dev.headroom.shard.ShardedTensor;
import dev.headroom.store.HostLease;
import java.lang.foreign.Arena;
import java.lang.foreign.MemorySegment;
import java.lang.management.ManagementFactory;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.locks.LockSupport;
import java.util.function.DoubleSupplier;
import java.util.stream.LongStream;
import java.util.stream.Stream;

/**
 * Headroom's all-gather beside a bare MPI_Allgather of the same bytes, in the same job. It runs on
 * each rank.
 *
 * <p>Each call also checks that the ranks agree, which shows at small sizes. A lease makes a new
 * tensor where the bare call reuses one buffer, and passes between two threads on the rank's one
 * core. Leases are timed in a new JVM, and after 20,000 small ones.
 */
final class GatherBenchmark {
  private static final double GOAL = 0.90;
  private static final long LAYER_BYTES = 7 << 20;

  /** The whole that is gathered. A layer is about as large as the standard run's. */
  private static final long[] SIZES = {1 << 20, LAYER_BYTES, 64 << 20};

  /** Timings are short and many, so that the median leaves out those that were disturbed. */
  private static final long BYTES_A_TIMING = 4 << 20;

  private static final long BYTES_A_COMPARISON = 1 << 30;
  private static final int FEWEST_ROUNDS = 15;
  private static final int PAGE = 4096;
  private static final int LAYERS = 12;

  /** Enough for the compiler to have optimised each call's checks. */
  private static final int WARM_UP_CALLS = 20_000;

  private static final Duration LONG_WAIT = Duration.ofMillis(500);

  private final Trial trial;
  private final Communicator rank;
  private final BareMpi bare;

  private GatherBenchmark(Trial trial, Communicator rank, BareMpi bare) {
    this.trial = trial;
    this.rank = rank;
    this.bare = bare;
  }

  static void run(Trial trial) {
    MpiCollectives mpi = new MpiCollectives();
    try (Job job = Job.join(mpi, 1)) {
      job.run(
          rank -> {
            Trial own = rank.rank() == 0 ? trial : trial.silent();
            own.note("on %d ranks of %s", rank.size(), mpi.libraryFile());
            new GatherBenchmark(own, rank, new BareMpi(mpi.libraryFile())).measure();
            return null;
          });
    }
  }

  private void measure() {
    try (Arena arena = Arena.ofShared()) {
      // Large enough to take the same path as the timed ones.
      MemorySegment small = arena.allocate(2L * PAGE * rank.size());
      for (int call = 0; call < trial.count(WARM_UP_CALLS); call++) {
        rank.allGather("warm-up", small);
        bare.allGatherInPlace(small, 2 * PAGE);
      }
      for (long size : SIZES) {
        int pieceBytes = (int) (size / rank.size());
        MemorySegment all = arena.allocate((long) pieceBytes * rank.size(), PAGE).fill((byte) 1);
        compareInPlace(all, pieceBytes);
      }
      compareThroughTheStore(arena);
    }
    measureWaiting();
  }

  private void compareInPlace(MemorySegment all, int pieceBytes) {
    long calls = Math.max(1, BYTES_A_TIMING / all.byteSize());
    long bytes = calls * all.byteSize();
    Interleaved timings =
        interleave(
            bytes,
            List.of(
                slowestRank(calls, () -> rank.allGather("weights", all)),
                slowestRank(calls, () -> bare.allGatherInPlace(all, pieceBytes))));
    trial.add(
        Figure.ratio(
                "%s: rate over MPI_Allgather's".formatted(new ByteSize(all.byteSize())),
                timings.ratio(1, 0))
            .atLeast(GOAL)
            .beside("Headroom", bytes / timings.seconds(0), Unit.BYTES_PER_SECOND)
            .beside("MPI_Allgather", bytes / timings.seconds(1), Unit.BYTES_PER_SECOND)
            .beside(
                "more for each call",
                (timings.seconds(0) - timings.seconds(1)) / calls,
                Unit.SECONDS));
  }

  /** On the host backend, a lease gathers straight into the device's memory. */
  private void compareThroughTheStore(Arena arena) {
    int pieceBytes = (int) (LAYER_BYTES / Float.BYTES / rank.size() * Float.BYTES);
    long layerBytes = (long) pieceBytes * rank.size();
    List<MemorySegment> pieces =
        Stream.generate(() -> arena.allocate(pieceBytes, PAGE).fill((byte) 1))
            .limit(LAYERS)
            .toList();
    MemorySegment all = arena.allocate(layerBytes, PAGE);
    ByteSize ample = new ByteSize(4 * LAYERS * layerBytes);
    try (Headroom headroom =
            Headroom.builder()
                .backend(Host.backend())
                .deviceBudget(ample)
                .hostBudget(ample)
                .open();
        ShardedStore sharded = ShardedStore.builder(headroom, rank).open()) {
      DeviceStream stream = headroom.device().newStream();
      long bytes = LAYERS * layerBytes;
      List<DoubleSupplier> contestants =
          List.of(
              slowestRank(1, passOver(layersOf(sharded, "model", layerBytes), sharded, stream)),
              slowestRank(
                  1, () -> pieces.forEach(piece -> bare.allGather(piece, all, pieceBytes))));
      Interleaved cold = interleave(bytes, contestants);
      Runnable smallPass = passOver(layersOf(sharded, "warm-up", 16L * PAGE), sharded, stream);
      for (int lease = 0; lease < trial.count(WARM_UP_CALLS); lease += LAYERS) {
        smallPass.run();
      }
      Interleaved warm = interleave(bytes, contestants);
      trial.add(
          Figure.ratio(
                  "sharded leases of %s: rate over MPI_Allgather's"
                      .formatted(new ByteSize(layerBytes)),
                  warm.ratio(1, 0))
              .atLeast(GOAL)
              .beside("leases", bytes / warm.seconds(0), Unit.BYTES_PER_SECOND)
              .beside("MPI_Allgather", bytes / warm.seconds(1), Unit.BYTES_PER_SECOND)
              .beside(
                  "in a new JVM, whose compiler shares the core", cold.ratio(1, 0), Unit.RATIO));
    }
  }

  private static Runnable passOver(
      List<ShardedTensor> layers, ShardedStore sharded, DeviceStream stream) {
    return () -> {
      layers.forEach(layer -> sharded.lease(stream).read(layer).acquire().close());
      sharded.endPass();
      stream.synchronize();
    };
  }

  private static List<ShardedTensor> layersOf(ShardedStore sharded, String name, long layerBytes) {
    Scope scope = sharded.runtime().newScope(name);
    List<ShardedTensor> layers = new ArrayList<>();
    for (int i = 0; i < LAYERS; i++) {
      ShardedTensor layer =
          sharded.tensor(
              scope, "layer " + i, ElementType.FLOAT32, Shape.of(layerBytes / Float.BYTES));
      try (HostLease lease =
          sharded.runtime().store().leaseOnHost().write(layer.shard()).acquire()) {
        lease.segment(layer.shard()).fill((byte) 1);
      }
      layers.add(layer);
    }
    sharded.endPass();
    return layers;
  }

  private Interleaved interleave(long bytesATiming, List<DoubleSupplier> contestants) {
    int rounds = (int) Math.max(FEWEST_ROUNDS, BYTES_A_COMPARISON / bytesATiming);
    return trial.interleave(rounds / 3, rounds, contestants);
  }

  private DoubleSupplier slowestRank(long calls, Runnable operation) {
    return () -> {
      bare.barrier();
      long start = System.nanoTime();
      for (long call = 0; call < calls; call++) {
        operation.run();
      }
      long[] nanos = rank.allGather("time", System.nanoTime() - start);
      return LongStream.of(nanos).max().orElseThrow() / 1e9;
    };
  }

  private void measureWaiting() {
    trial.add(
        Figure.ratio(
                "share of a core used in waiting for a late rank",
                coreShare(() -> rank.barrier("late")))
            .beside("MPI_Barrier", coreShare(bare::barrier), Unit.RATIO));
  }

  private double coreShare(Runnable barrier) {
    barrier.run();
    long start = System.nanoTime();
    long used = ManagementFactory.getThreadMXBean().getCurrentThreadCpuTime();
    if (rank.rank() > 0) {
      LockSupport.parkNanos(LONG_WAIT.toNanos());
    }
    barrier.run();
    used = ManagementFactory.getThreadMXBean().getCurrentThreadCpuTime() - used;
    return (double) used / (System.nanoTime() - start);
  }
}
