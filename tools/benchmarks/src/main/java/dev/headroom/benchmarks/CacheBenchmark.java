package dev.headroom.benchmarks;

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
import dev.headroom.paging.BlockPool;
import dev.headroom.paging.BlockRequest;
import dev.headroom.paging.BlockSequence;
import dev.headroom.simulated.SimulatedDevice;
import java.util.List;
import java.util.function.DoubleSupplier;
import java.util.function.Supplier;
import java.util.stream.IntStream;

/**
 * Key-value caches that grow, fork and page: their memory, their traffic and the caller's time.
 *
 * <p>Rows have 4 KiB, and the budgets limit nothing. Two tensors gain a row in turn until each has
 * 2,048, on the simulated device. On the host backend, one grows as far and is evicted after every
 * 64 rows, and eight forks of 1,000 tokens each add a token, which the figure leaves out. A long
 * sequence is leased to update its last block.
 *
 * <p>Without virtual memory the pool reserves more than the rows, since a cache that moves leaves a
 * gap, which other tensors can use.
 */
final class CacheBenchmark {
  private static final Shape ROW = Shape.of(2048);
  private static final long ROW_BYTES = ElementType.FLOAT16.byteSize(ROW);
  private static final int ROWS = 2048;
  private static final int TURN_ROWS = 64;
  private static final int PREFIX_ROWS = 1000;
  private static final int FORKS = 8;
  private static final int BLOCK_ROWS = 16;
  private static final int LONG_SEQUENCE = 4096;
  private static final int LEASES = 10_000;

  /** Far above every cache here, so that nothing but the store's own thrift limits it. */
  private static final ByteSize AMPLE = ByteSize.ofGibibytes(1);

  private CacheBenchmark() {}

  static void run(Trial trial) {
    trial.simulated("the device of the growing caches, whose calls only count");
    grow(trial, true);
    grow(trial, false);
    writeBack(trial);
    forkTensor(trial);
    forkSequence(trial);
    leaseSequence(trial);
  }

  private static void grow(Trial trial, boolean virtualMemory) {
    String kind = virtualMemory ? "growing with virtual memory" : "growing without";
    try (Device device = SimulatedDevice.builder().virtualMemory(virtualMemory).build();
        Headroom headroom = Headroom.builder().device(device).deviceBudget(AMPLE).open()) {
      DeviceStream stream = device.newStream();
      long held = growSideBySide(headroom, stream);
      trial.add(
          Figure.ratio(kind + ": device memory over the rows", held / (2.0 * ROWS * ROW_BYTES))
              .atMost(1.25)
              .beside("rows of two caches", 2.0 * ROWS * ROW_BYTES, Unit.BYTES)
              .beside(
                  "reserved at the peak",
                  (double) headroom.pool().statistics().peakReservedBytes(),
                  Unit.BYTES));
      DoubleSupplier chat = Interleaved.timed(() -> growSideBySide(headroom, stream));
      double seconds = trial.interleave(50, 31, List.of(chat)).seconds(0) / (2 * ROWS);
      trial.add(
          Figure.of(kind + ": the caller's time a token", seconds, Unit.SECONDS).atMost(10e-6));
    }
  }

  /** Returns what the two held in the end. Alone, a cache could always grow where it lies. */
  private static long growSideBySide(Headroom headroom, DeviceStream stream) {
    try (Scope scope = headroom.newScope("chat")) {
      Tensor keys = newCache(scope, "keys");
      Tensor values = newCache(scope, "values");
      for (int row = 0; row < ROWS; row++) {
        decode(scope, stream, keys, 1);
        decode(scope, stream, values, 1);
      }
      return headroom.pool().statistics().liveBytes();
    }
  }

  private static void writeBack(Trial trial) {
    try (Headroom headroom = onHost()) {
      Scope scope = headroom.newScope("chat");
      DeviceStream stream = headroom.device().newStream();
      Tensor cache = newCache(scope, "keys");
      for (int row = 0; row < ROWS; row += TURN_ROWS) {
        decode(scope, stream, cache, TURN_ROWS);
        headroom.store().evict(cache);
      }
      long written = headroom.store().statistics().bytesFromDevice();
      trial.add(
          Figure.ratio(
                  "evicted after each turn: bytes written back over the rows",
                  (double) written / cache.byteSize())
              .atMost(1)
              .beside("turns", (double) ROWS / TURN_ROWS, Unit.COUNT));
    }
  }

  private static void forkTensor(Trial trial) {
    try (Headroom headroom = onHost()) {
      Scope scope = headroom.newScope("prefix");
      DeviceStream stream = headroom.device().newStream();
      Tensor prefix = newCache(scope, "keys");
      decode(scope, stream, prefix, PREFIX_ROWS);
      for (int i = 0; i < FORKS; i++) {
        Scope chat = headroom.newScope("chat " + i);
        decode(chat, stream, chat.fork("keys", prefix), 1);
      }
      headroom.store().evictAll();
      long held = headroom.store().statistics().host().storedBytes();
      trial.add(copies("on the host", held, prefix.byteSize(), ROW_BYTES));
    }
  }

  private static void forkSequence(Trial trial) {
    try (Headroom headroom = onHost()) {
      DeviceStream stream = headroom.device().newStream();
      int blocks = Math.ceilDiv(PREFIX_ROWS, BLOCK_ROWS);
      Shape block = Shape.of(BLOCK_ROWS, ROW.elementCount());
      BlockPool pool =
          headroom
              .newScope("chats")
              .blockPool("keys", ElementType.FLOAT16, block, (1 + FORKS) * blocks);
      BlockSequence prefix = newSequence(pool, stream, blocks);
      BlockRequest batch = pool.lease(stream);
      IntStream.range(0, FORKS).forEach(_ -> batch.update(prefix.fork(), blocks - 1, 1));
      batch.acquire().close();
      long held = pool.statistics().usedSlots() * pool.blockBytes();
      trial.add(copies("in a block pool", held, blocks * pool.blockBytes(), pool.blockBytes()));
    }
  }

  /** Each fork has added a token, which takes a row or a block that is its own. */
  private static Figure copies(String where, long held, long prefixBytes, long ownBytes) {
    return Figure.ratio(
            "eight forks " + where + ": copies of the prefix",
            (double) (held - FORKS * ownBytes) / prefixBytes)
        .atMost(1)
        .beside("prefix", (double) prefixBytes, Unit.BYTES)
        .beside("held with a token more in each", (double) held, Unit.BYTES);
  }

  private static void leaseSequence(Trial trial) {
    try (Headroom headroom = onHost()) {
      DeviceStream stream = headroom.device().newStream();
      BlockPool pool =
          headroom.newScope("chats").blockPool("keys", ElementType.FLOAT16, ROW, LONG_SEQUENCE + 1);
      BlockSequence chat = newSequence(pool, stream, LONG_SEQUENCE);
      BlockSequence single = newSequence(pool, stream, 1);
      Interleaved times =
          trial.interleave(
              20,
              15,
              List.of(
                  leasing(() -> pool.lease(stream).update(chat, LONG_SEQUENCE - 1, 1)),
                  leasing(() -> pool.lease(stream).update(single, 0, 1)),
                  leasing(() -> pool.lease(stream).read(chat))));
      trial.add(
          Figure.of(
                  "leasing 4,096 resident blocks, to update the last",
                  times.seconds(0),
                  Unit.SECONDS)
              .atMost(50e-6)
              .beside("a sequence of one", times.seconds(1), Unit.SECONDS)
              .beside("only to read", times.seconds(2), Unit.SECONDS));
    }
  }

  /** The time of one lease. */
  private static DoubleSupplier leasing(Supplier<BlockRequest> request) {
    DoubleSupplier all =
        Interleaved.timed(
            () -> IntStream.range(0, LEASES).forEach(_ -> request.get().acquire().close()));
    return () -> all.getAsDouble() / LEASES;
  }

  private static Headroom onHost() {
    return Headroom.builder().backend("host").deviceBudget(AMPLE).hostBudget(AMPLE).open();
  }

  private static Tensor newCache(Scope scope, String name) {
    return scope.growable(name, ElementType.FLOAT16, ROW, 16 * ROWS);
  }

  private static BlockSequence newSequence(BlockPool pool, DeviceStream stream, int blocks) {
    BlockSequence sequence = pool.newSequence();
    pool.lease(stream).append(sequence, blocks).acquire().close();
    return sequence;
  }

  /** Appends rows one by one, with a fill in a kernel's place. */
  private static void decode(Scope scope, DeviceStream stream, Tensor cache, int tokens) {
    for (int token = 0; token < tokens; token++) {
      try (Lease lease = scope.store().lease(stream).append(cache, 1).acquire()) {
        long offset = cache.byteSize() - ROW_BYTES;
        stream.device().transfer().fill(stream, lease.memory(cache), offset, ROW_BYTES, (byte) 1);
      }
    }
  }
}
