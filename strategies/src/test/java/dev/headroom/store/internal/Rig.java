package dev.headroom.store.internal;

import static org.assertj.core.api.Assertions.assertThat;

import dev.headroom.api.Device;
import dev.headroom.api.DeviceStream;
import dev.headroom.api.ElementType;
import dev.headroom.api.Lease;
import dev.headroom.api.Shape;
import dev.headroom.api.Tensor;
import dev.headroom.backend.host.Host;
import dev.headroom.codec.Codec;
import dev.headroom.order.Timelines;
import dev.headroom.pool.internal.DevicePool;
import dev.headroom.store.Deduplication;
import dev.headroom.store.EvictionPolicy;
import dev.headroom.store.Sink;
import dev.headroom.store.Source;
import dev.headroom.store.StoreStatistics;
import dev.headroom.store.TensorOptions;
import dev.headroom.store.TierStatistics;
import dev.headroom.store.forecast.LruPolicy;
import dev.headroom.store.move.Machinery;
import dev.headroom.store.move.SpillChannels;
import dev.headroom.store.move.SpillFile;
import java.lang.foreign.MemorySegment;
import java.lang.foreign.ValueLayout;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.SplittableRandom;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.CountDownLatch;
import java.util.concurrent.atomic.AtomicReference;
import java.util.concurrent.locks.LockSupport;
import java.util.function.Consumer;
import java.util.function.Supplier;

/** A store on the host backend, whose books are checked as it closes. */
final class Rig implements AutoCloseable {
  static final int KIB = 1 << 10;
  static final int MIB = 1 << 20;

  final Device device;
  final DevicePool pool;
  final TensorStore store;
  final TensorScope scope;
  final DeviceStream stream;
  private final Timelines timelines;
  private final List<CountDownLatch> gates = new ArrayList<>();

  static final class Options {
    long device = 4 * MIB;
    long host = 64 * MIB;
    long disk;
    EvictionPolicy eviction = new LruPolicy();
    Deduplication deduplication = Deduplication.WHEN_FREE;
    Codec codec;
    Path folder = Path.of(System.getProperty("java.io.tmpdir"));
    SpillFile.Opener opener = SpillChannels::open;
    Map<String, String> backend = Map.of();
  }

  Rig(Consumer<Options> configure) {
    Options options = new Options();
    configure.accept(options);
    device = Host.backend().withOptions(options.backend).open(0);
    timelines = new Timelines(device);
    pool = new DevicePool(device, timelines, options.device, 0);
    Codec codec = options.codec;
    store =
        new TensorStore(
            device,
            pool,
            timelines,
            new StoreSettings(
                options.host,
                options.disk,
                options.folder,
                options.eviction,
                options.deduplication,
                codec,
                _ -> codec),
            options.opener);
    scope = store.newScope("test", null);
    stream = device.newStream();
  }

  static byte[] noise(long seed, int length) {
    byte[] bytes = new byte[length];
    new SplittableRandom(seed).nextBytes(bytes);
    return bytes;
  }

  Tensor zeros(String name, long byteSize) {
    return scope.create(
        name, ElementType.UINT8, Shape.of(byteSize), null, TensorOptions.defaults());
  }

  Tensor backed(String name, Source source) {
    return scope.create(
        name, ElementType.UINT8, Shape.of(source.byteSize()), source, TensorOptions.defaults());
  }

  Tensor holding(String name, byte[] contents) {
    Tensor tensor = zeros(name, contents.length);
    store.copyIn(Source.of(contents), tensor).join();
    return tensor;
  }

  /** A tensor whose only copy is on the device. */
  Tensor computed(String name, byte[] contents) {
    Tensor tensor = zeros(name, contents.length);
    write(tensor, contents);
    return tensor;
  }

  void write(Tensor tensor, byte[] contents) {
    try (Lease lease = store.lease(stream).write(tensor).acquire()) {
      MemorySegment memory = Host.segment(lease, tensor);
      Host.launch(stream, () -> memory.copyFrom(MemorySegment.ofArray(contents)));
    }
  }

  void touch(Tensor... tensors) {
    store.lease(stream).read(tensors).acquire().close();
  }

  /** Enqueues a kernel that notes what it sees of a tensor. */
  CompletableFuture<byte[]> observe(DeviceStream on, Tensor tensor) {
    CompletableFuture<byte[]> seen = new CompletableFuture<>();
    try (Lease lease = store.lease(on).read(tensor).acquire()) {
      MemorySegment memory = Host.segment(lease, tensor);
      Host.launch(on, () -> seen.complete(memory.toArray(ValueLayout.JAVA_BYTE)));
    }
    return seen;
  }

  byte[] seenByKernel(Tensor tensor) {
    return observe(stream, tensor).join();
  }

  byte[] copiedOut(Tensor tensor) {
    byte[] bytes = new byte[Math.toIntExact(tensor.byteSize())];
    store.copyOut(tensor, Sink.of(bytes)).join();
    return bytes;
  }

  /** Holds a stream's later work until the latch is counted down. */
  CountDownLatch hold(DeviceStream on) {
    CountDownLatch gate = new CountDownLatch(1);
    gates.add(gate);
    Host.launch(on, () -> await(gate));
    return gate;
  }

  static void await(CountDownLatch latch) {
    try {
      latch.await();
    } catch (InterruptedException e) {
      throw new AssertionError(e);
    }
  }

  static <T> CompletableFuture<T> onOtherThread(Supplier<T> work) {
    return CompletableFuture.supplyAsync(work, job -> Thread.ofPlatform().daemon().start(job));
  }

  /** Starts work on another thread, and returns once that is blocked or done. */
  static <T> CompletableFuture<T> untilBlocked(Supplier<T> work) {
    return until(Thread.State.TIMED_WAITING, work);
  }

  static <T> CompletableFuture<T> until(Thread.State state, Supplier<T> work) {
    AtomicReference<Thread> thread = new AtomicReference<>();
    CompletableFuture<T> result =
        CompletableFuture.supplyAsync(
            work, job -> thread.set(Thread.ofPlatform().daemon().start(job)));
    while (!result.isDone() && thread.get().getState() != state) {
      LockSupport.parkNanos(100_000);
    }
    return result;
  }

  /** Checks each counter against the sum of what is really held. */
  void checkBooks() {
    store.validate();
    StoreStatistics statistics = store.statistics();
    Machinery with = store.core.with;
    try (var _ = with.guard.enter()) {
      long staging = 9 * with.hostMemory.pageBytes();
      assertThat(with.hostMemory.spareBytes() + statistics.host().storedBytes() + staging)
          .isEqualTo(statistics.host().budgetBytes());
      assertThat(with.spillFile.spareBytes() + statistics.disk().storedBytes())
          .isLessThanOrEqualTo(statistics.disk().budgetBytes());
      assertThat(with.table.frames().pinnedBytes()).isZero();
    }
    for (TierStatistics tier : List.of(statistics.device(), statistics.host(), statistics.disk())) {
      assertThat(tier.peakReservedBytes()).isLessThanOrEqualTo(tier.budgetBytes());
    }
  }

  @Override
  public void close() {
    gates.forEach(CountDownLatch::countDown);
    try {
      checkBooks();
      store.closeAllTensors();
      checkBooks();
      assertThat(pool.statistics().liveBytes()).isZero();
      assertThat(store.statistics().tensorBytes()).isZero();
      assertThat(store.statistics().duplicateBytesSaved()).isZero();
      assertThat(store.statistics().host().count()).isZero();
      SpillFile file = store.core.with.spillFile;
      assertThat(file.unusedBytes()).isEqualTo(file.ledger().held());
      store.stop();
      timelines.drain();
      store.close();
      pool.close();
    } finally {
      device.close();
    }
  }
}
