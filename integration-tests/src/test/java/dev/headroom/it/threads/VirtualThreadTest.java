package dev.headroom.it.threads;

import static java.lang.foreign.ValueLayout.JAVA_INT;
import static org.assertj.core.api.Assertions.assertThat;

import dev.headroom.Headroom;
import dev.headroom.Scope;
import dev.headroom.api.Availability;
import dev.headroom.api.Buffer;
import dev.headroom.api.ByteSize;
import dev.headroom.api.Device;
import dev.headroom.api.DeviceStream;
import dev.headroom.api.ElementType;
import dev.headroom.api.Lease;
import dev.headroom.api.Shape;
import dev.headroom.api.Tensor;
import dev.headroom.backend.host.Host;
import dev.headroom.backend.opencl.OpenCl;
import dev.headroom.it.support.Prerequisites;
import dev.headroom.pool.PoolStatistics;
import dev.headroom.store.Sink;
import dev.headroom.store.Source;
import java.lang.foreign.MemorySegment;
import java.lang.management.ManagementFactory;
import java.lang.management.ThreadMXBean;
import java.lang.ref.WeakReference;
import java.util.ArrayList;
import java.util.List;
import java.util.Queue;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.ConcurrentLinkedQueue;
import java.util.concurrent.Semaphore;
import java.util.function.IntConsumer;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import org.jocl.CL;
import org.jocl.cl_event;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.Timeout;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

/** Thousands of virtual threads share one runtime and two carriers. */
@Timeout(120)
class VirtualThreadTest {
  private static final int THREADS = 3000;
  private static final int BYTES = 4096;

  private final Carriers carriers = new Carriers(2);
  private final Headroom.Builder builder =
      Headroom.builder()
          .backend("host")
          .deviceBudget(new ByteSize(4 * BYTES))
          .hostBudget(ByteSize.parse("1MiB"))
          .diskBudget(new ByteSize(0));

  @AfterEach
  void restoreCarriers() {
    carriers.close();
  }

  /** With one tensor they wait for each other's leases, and with many for the memory of four. */
  @ParameterizedTest
  @ValueSource(ints = {1, 64})
  void everyUpdateArrivesThoughEachLeaseGivesUpItsCarrier(int tensorCount) {
    try (Headroom headroom = builder.open()) {
      Scope scope = headroom.newScope("counters");
      List<Tensor> counters =
          IntStream.range(0, tensorCount)
              .mapToObj(i -> scope.tensor("t" + i, ElementType.INT32, Shape.of(BYTES / 4)))
              .toList();
      List<DeviceStream> streams = Stream.generate(headroom.device()::newStream).limit(2).toList();

      runAll(
          i -> {
            Tensor counter = counters.get(i % tensorCount);
            DeviceStream stream = streams.get(i % 2);
            try (Lease lease = headroom.store().lease(stream).update(counter).acquire()) {
              MemorySegment bytes = Host.segment(lease, counter);
              Host.launch(stream, () -> bytes.set(JAVA_INT, 0, bytes.get(JAVA_INT, 0) + 1));
              stream.synchronize();
            }
          });

      int sum = 0;
      for (Tensor counter : counters) {
        int[] first = new int[1];
        headroom.store().copyOut(counter, 0, Sink.of(first)).join();
        sum += first[0];
      }
      assertThat(sum).isEqualTo(THREADS);
    }
  }

  /** In the debug mode a stream's spin lock is held across waits, while others spin on it. */
  @ParameterizedTest
  @ValueSource(booleans = {false, true})
  void buffersAreNeverSharedAndNothingIsKeptForEachThread(boolean debugMemory) {
    try (Headroom headroom =
        builder.deviceBudget(ByteSize.parse("64MiB")).debugMemory(debugMemory).open()) {
      Scope scope = headroom.newScope("buffers");
      DeviceStream stream = headroom.device().newStream();
      Semaphore places = new Semaphore(16);

      runAll(
          debugMemory ? THREADS / 10 : THREADS,
          i -> {
            places.acquireUninterruptibly();
            try (Buffer buffer = scope.zeroedBuffer(BYTES, stream)) {
              MemorySegment bytes = Host.segment(buffer, stream);
              Host.launch(stream, () -> bytes.set(JAVA_INT, 0, bytes.get(JAVA_INT, 0) + i));
              stream.synchronize();
              assertThat(bytes.get(JAVA_INT, 0)).isEqualTo(i);
            } finally {
              places.release();
            }
          });

      PoolStatistics pool = headroom.pool().statistics();
      assertThat(pool.liveBytes()).isZero();
      assertThat(pool.reservedBytes()).isLessThan((long) THREADS * BYTES / 2);
    }
  }

  @Test
  void copiesShareAFewWorkersAndNoEndedThreadIsKept() {
    try (Headroom headroom = builder.hostBudget(ByteSize.parse("32MiB")).open()) {
      Scope scope = headroom.newScope("copies");
      DeviceStream stream = headroom.device().newStream();
      ThreadMXBean platformThreads = ManagementFactory.getThreadMXBean();
      platformThreads.resetPeakThreadCount();
      int before = platformThreads.getThreadCount();
      Queue<WeakReference<Thread>> threads = new ConcurrentLinkedQueue<>();

      runAll(
          i -> {
            threads.add(new WeakReference<>(Thread.currentThread()));
            try (Tensor tensor = scope.tensor("t" + i, ElementType.INT32, Shape.of(1))) {
              headroom.store().copyIn(Source.of(new int[] {i}), tensor).join();
              headroom.store().lease(stream).update(tensor).acquire().close();
              int[] back = new int[1];
              headroom.store().copyOut(tensor, Sink.of(back)).join();
              assertThat(back).containsExactly(i);
            }
          });

      assertThat(platformThreads.getPeakThreadCount() - before).isLessThan(30);
      System.gc();
      // The last few may still be on their way out.
      assertThat(threads.stream().filter(thread -> !thread.refersTo(null)).count()).isLessThan(10);
    }
  }

  @Test
  void waitForAnOpenClQueueLeavesTheCarrierFree() throws InterruptedException {
    Availability openCl = OpenCl.backend().availability();
    Prerequisites.require(openCl.isAvailable(), "OpenCL is missing: " + openCl);
    try (var _ = new Carriers(1);
        Device device = OpenCl.backend().open(0);
        DeviceStream stream = device.newStream()) {
      cl_event gate = CL.clCreateUserEvent(OpenCl.context(device), null);
      CL.clEnqueueBarrierWithWaitList(OpenCl.queue(stream), 1, new cl_event[] {gate}, null);
      List<Thread> waiters = new ArrayList<>();
      try {
        waiters.add(Carriers.startAndAwaitParking(stream::synchronize));
        waiters.add(Carriers.startAndAwaitParking(stream::close));
      } finally {
        CL.clSetUserEventStatus(gate, CL.CL_COMPLETE);
      }
      for (Thread waiter : waiters) {
        waiter.join();
      }
      CL.clReleaseEvent(gate);
      assertThat(stream.isClosed()).isTrue();
    }
  }

  private static void runAll(IntConsumer task) {
    runAll(THREADS, task);
  }

  private static void runAll(int count, IntConsumer task) {
    CompletableFuture<Void> start = new CompletableFuture<>();
    List<CompletableFuture<Void>> all =
        IntStream.range(0, count)
            .mapToObj(i -> start.thenRunAsync(() -> task.accept(i), Thread::startVirtualThread))
            .toList();
    start.complete(null);
    all.forEach(CompletableFuture::join);
  }
}
