package dev.headroom.benchmarks.allocation;

import java.util.Arrays;
import java.util.SplittableRandom;
import java.util.concurrent.TimeUnit;
import org.openjdk.jmh.annotations.Benchmark;
import org.openjdk.jmh.annotations.BenchmarkMode;
import org.openjdk.jmh.annotations.Mode;
import org.openjdk.jmh.annotations.OutputTimeUnit;
import org.openjdk.jmh.annotations.Param;
import org.openjdk.jmh.annotations.Scope;
import org.openjdk.jmh.annotations.Setup;
import org.openjdk.jmh.annotations.State;
import org.openjdk.jmh.annotations.TearDown;
import org.openjdk.jmh.infra.ThreadParams;

/** Frees one of a thread's live blocks, and allocates another in its place. */
@BenchmarkMode(Mode.AverageTime)
@OutputTimeUnit(TimeUnit.NANOSECONDS)
@SuppressWarnings("NullAway.Init") // JMH sets the fields up.
public class FreeAndAllocate {
  /** The allocator. */
  @State(Scope.Benchmark)
  public static class Shared {
    @Param(Contender.HEADROOM)
    public String contender;

    @Param("FOUR_KIB")
    public String workload;

    private Contender opened;

    @Setup
    public void open() {
      opened = Contender.named(contender);
    }

    @TearDown
    public void close() {
      opened.shutdown().run();
    }
  }

  /** One thread's blocks. */
  @State(Scope.Thread)
  public static class Live {
    /** A prime, so that a slot does not always get the same size. */
    private static final int SIZE_COUNT = 4099;

    /** Keeps threads' arrays apart in the collector's card table, which each store writes to. */
    private static final int PADDING = 1 << 14;

    private Contender.Client client;
    private Object[] blocks;
    private int[] sizes;
    private int[] victims;
    private int nextSize;
    private int nextVictim;

    @Setup
    public void fill(Shared shared, ThreadParams thread) {
      Workload workload = Workload.valueOf(shared.workload);
      SplittableRandom random = new SplittableRandom(thread.getThreadIndex());
      double spread = (double) workload.largest / workload.smallest;
      sizes = new int[SIZE_COUNT];
      Arrays.setAll(sizes, _ -> (int) (workload.smallest * Math.pow(spread, random.nextDouble())));
      int count = workload.replacedBlocks;
      victims = new int[count * Math.ceilDiv(SIZE_COUNT, count)];
      Arrays.setAll(victims, i -> workload.freesAtRandom ? random.nextInt(count) : i % count);
      client = shared.opened.clients().get();
      blocks = new Object[workload.liveBlocks + PADDING];
      for (int i = 0; i < workload.liveBlocks; i++) {
        blocks[i] = client.allocate(sizes[i % SIZE_COUNT]);
      }
    }
  }

  @Benchmark
  public void replace(Live live) {
    int victim = live.victims[live.nextVictim];
    live.client.free(live.blocks[victim]);
    live.blocks[victim] = live.client.allocate(live.sizes[live.nextSize]);
    live.nextVictim = live.nextVictim + 1 == live.victims.length ? 0 : live.nextVictim + 1;
    live.nextSize = live.nextSize + 1 == live.sizes.length ? 0 : live.nextSize + 1;
  }
}
