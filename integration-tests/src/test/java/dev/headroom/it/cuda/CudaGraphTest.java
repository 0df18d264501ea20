package dev.headroom.it.cuda;

import static java.lang.foreign.ValueLayout.JAVA_INT;
import static java.lang.foreign.ValueLayout.JAVA_LONG;
import static jcuda.driver.JCudaDriver.cuGraphLaunch;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatExceptionOfType;
import static org.assertj.core.api.Assertions.assertThatIllegalArgumentException;
import static org.assertj.core.api.Assertions.assertThatIllegalStateException;

import dev.headroom.Headroom;
import dev.headroom.Scope;
import dev.headroom.api.Buffer;
import dev.headroom.api.ByteSize;
import dev.headroom.api.DeviceStream;
import dev.headroom.api.ElementType;
import dev.headroom.api.Lease;
import dev.headroom.api.OutOfBudgetException;
import dev.headroom.api.Shape;
import dev.headroom.api.Tensor;
import dev.headroom.api.Tier;
import dev.headroom.backend.cuda.Cuda;
import dev.headroom.store.Region;
import dev.headroom.store.Sink;
import dev.headroom.store.Source;
import dev.headroom.store.Store;
import java.lang.foreign.FunctionDescriptor;
import java.lang.foreign.Linker;
import java.lang.foreign.MemorySegment;
import java.lang.invoke.MethodHandle;
import java.nio.file.Path;
import java.time.Duration;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.FutureTask;
import jcuda.driver.CUgraphExec;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.EnumSource;
import org.junit.jupiter.params.provider.ValueSource;

/** Graphs over regions and tensors, captured in the global mode while the runtime goes on. */
class CudaGraphTest extends GraphFixture {
  private static final long BUDGET = 8 * GRANULE;

  @TempDir private Path folder;
  private Headroom headroom;
  private Store store;
  private Scope scope;
  private Region region;
  private DeviceStream other;

  private void open(boolean logs) {
    Headroom.Builder builder =
        Headroom.builder()
            .device(device)
            .deviceBudget(new ByteSize(BUDGET))
            .hostBudget(new ByteSize(8 * BUDGET))
            .spillFolder(folder);
    headroom = (logs ? builder.eventLog(folder.resolve("log")) : builder).open();
    store = headroom.store();
    scope = headroom.newScope("program");
    region = scope.region("model");
    other = device.newStream();
  }

  private void open() {
    open(false);
  }

  @AfterEach
  void closeRuntime() {
    if (headroom != null) {
      headroom.close();
      assertThat(driver.peakBytes(0)).isLessThanOrEqualTo(BUDGET);
      assertThat(driver.liveBytes(0) + driver.livePinnedBytes()).isZero();
    }
  }

  private Lease update() {
    return store.lease(stream).update(region).acquire();
  }

  /** Sends twice as many bytes of another scope's tensors through the device as it holds. */
  private void churn(long leasedBytes) {
    try (Scope stranger = headroom.newScope("stranger")) {
      for (int i = 0; i < 2 * BUDGET / leasedBytes; i++) {
        Tensor tensor = stranger.tensor("t" + i, ElementType.UINT8, Shape.of(leasedBytes));
        try (Lease lease = store.lease(other).write(tensor).acquire()) {
          device.transfer().fill(other, lease.memory(tensor), 0, leasedBytes, (byte) 9);
        }
      }
      byte[] first = new byte[8];
      store.copyOut(stranger.tensors().getFirst(), 0, Sink.of(first)).join();
      assertThat(first).containsOnly(9);
    }
  }

  private void churnElsewhere() {
    CompletableFuture.runAsync(() -> churn(GRANULE), task -> Thread.ofPlatform().start(task))
        .join();
  }

  /** Returns once a task has asked so often whether a capture goes on that it must be waiting. */
  private void startAndSeeItWait(FutureTask<?> task) {
    long enough = driver.calls("cuStreamIsCapturing") + 50;
    Thread.ofPlatform().start(task);
    while (!task.isDone() && driver.calls("cuStreamIsCapturing") < enough) {
      Thread.onSpinWait();
    }
    assertThat(task).isNotDone();
  }

  @ParameterizedTest
  @EnumSource(names = {"HOST", "DISK"})
  void aGraphIsLaunchedBeforeAndAfterItsRegionWasEvicted(Tier tier) {
    open();
    long small;
    long large;
    CUgraphExec graph;
    try (Lease _ = update()) {
      large = region.allocate(2 * GRANULE);
      small = region.allocate(1024);
      set(stream, region.memory(small), 1);
      graph =
          capture(
              stream,
              () -> {
                advance(stream, small, large);
                advance(stream, large, small);
              });
      launch(graph, stream);
    }
    int expected = 13;
    for (DeviceStream on : List.of(other, stream)) {
      long unmaps = driver.calls("cuMemUnmap");
      if (tier == Tier.DISK) {
        assertThat(region.spill().join()).isTrue();
      }
      churn(BUDGET);
      assertThat(region.tier()).hasValue(tier);
      assertThat(driver.calls("cuMemUnmap")).isGreaterThan(unmaps);
      assertThat(cuGraphLaunch(graph, Cuda.stream(on))).as("with no lease").isNotZero();
      assertThat(driver.takeViolations()).singleElement().asString().contains("not mapped");

      expected = 9 * expected + 4;
      try (Lease _ = store.lease(on).update(region).acquire()) {
        launch(graph, on);
        assertThat(ints(on, region.memory(small))).containsOnly(expected);
        // Still pending when the lease closes.
        launch(graph, on);
      }
      expected = 9 * expected + 4;
    }
  }

  @ParameterizedTest
  @ValueSource(booleans = {false, true})
  void anotherThreadLeasesEvictsPinsAndPollsDuringACapture(boolean logs) {
    open(logs);
    Buffer earlier = scope.buffer(2 * GRANULE, stream);
    set(stream, earlier.memory(stream), 0);
    earlier.close();
    try (Lease _ = update()) {
      long data = region.allocate(1024);
      set(stream, region.memory(data), 1);
      List<String> unsafe = List.of("cuMemHostAlloc", "cuEventQuery");
      List<Long> before = unsafe.stream().map(driver::calls).toList();
      CUgraphExec graph =
          capture(
              stream,
              () -> {
                advance(stream, data, data);
                churnElsewhere();
                advance(stream, data, data);
              });
      for (int i = 0; i < unsafe.size(); i++) {
        assertThat(driver.calls(unsafe.get(i))).as(unsafe.get(i)).isGreaterThan(before.get(i));
      }
      assertThat(store.statistics().bytesFromDevice()).isPositive();
      launch(graph, stream);
      assertThat(ints(stream, region.memory(data))).containsOnly(13);
    }
  }

  @Test
  void memoryThatIsFreedInACaptureStaysTheGraphsUntilItIsForgotten() {
    open();
    // The region grows in the capture, into memory that it must take from these.
    Scope stranger = headroom.newScope("earlier");
    for (int i = 0; i < BUDGET / GRANULE; i++) {
      Tensor tensor = stranger.tensor("t" + i, ElementType.UINT8, Shape.of(GRANULE));
      DeviceStream on = i % 2 == 0 ? stream : other;
      try (Lease lease = store.lease(on).write(tensor).acquire()) {
        set(on, lease.memory(tensor), 9);
      }
    }
    long data;
    long[] working = new long[1];
    CUgraphExec graph;
    try (Lease _ = update()) {
      data = region.allocate(GRANULE);
      set(stream, region.memory(data), 1);
      graph =
          capture(
              stream,
              () -> {
                working[0] = region.allocate(3 * GRANULE);
                advance(stream, data, working[0]);
                region.free(working[0]);
                assertThat(region.allocate(3 * GRANULE)).isEqualTo(working[0]);
                advance(stream, data, working[0] + 2 * GRANULE);
                advance(stream, working[0] + 2 * GRANULE, data);
                region.free(working[0]);
              });
    }
    churn(BUDGET);
    try (Lease _ = update()) {
      long later = region.allocate(GRANULE);
      set(stream, region.memory(later), 2);
      launch(graph, stream);
      assertThat(ints(stream, region.memory(data))).containsOnly(13);
      assertThat(ints(stream, region.memory(later))).containsOnly(2);
      assertThat(region.liveBytes()).isEqualTo(5 * GRANULE);

      region.forgetGraphs();
      assertThat(region.liveBytes()).isEqualTo(2 * GRANULE);
      assertThat(region.allocate(3 * GRANULE)).isEqualTo(working[0]);
    }
  }

  @Test
  void aLaterCaptureOfTheSameLeaseGetsNothingThatAnEarlierOneFreed() {
    open();
    long[] addresses = new long[2];
    try (Lease _ = update()) {
      capture(
          stream,
          () -> {
            addresses[0] = region.allocate(1024);
            region.free(addresses[0]);
          });
      capture(stream, () -> addresses[1] = region.allocate(1024));
    }

    assertThat(addresses).doesNotHaveDuplicates();
  }

  @Test
  void aCaptureReusesWhatALeaseOnAnotherStreamHasFreed() {
    open();
    try (Lease _ = store.lease(stream).read(region).acquire()) {
      long result = region.allocate(1024);
      long freed =
          elsewhere(
              () -> {
                try (Lease _ = store.lease(other).read(region).acquire()) {
                  long working = region.allocate(1024);
                  set(other, region.memory(working), 9);
                  region.free(working);
                  return working;
                }
              });
      CUgraphExec graph =
          capture(
              stream,
              () -> {
                assertThat(region.allocate(1024)).isEqualTo(freed);
                set(stream, region.memory(freed), 1);
                advance(stream, freed, result);
              });
      launch(graph, stream);
      assertThat(ints(stream, region.memory(result))).containsOnly(4);
      assertThat(ints(stream, region.memory(freed))).containsOnly(1);
    }
  }

  @Test
  void aLeaseOnAnotherStreamAllocatesDuringACapture() {
    open();
    try (Lease _ = store.lease(stream).read(region).acquire()) {
      long data = region.allocate(1024);
      set(stream, region.memory(data), 1);
      CUgraphExec graph =
          capture(
              stream,
              () -> {
                long working = region.allocate(1024);
                advance(stream, data, working);
                advance(stream, working, data);
                region.free(working);
                long taken =
                    elsewhere(
                        () -> {
                          try (Lease _ = store.lease(other).read(region).acquire()) {
                            return region.allocate(1024);
                          }
                        });
                assertThat(taken).isNotEqualTo(working);
              });
      launch(graph, stream);
      assertThat(ints(stream, region.memory(data))).containsOnly(13);
    }
  }

  @Test
  void aLeaseThatWaitsForWhatAWarmUpFreedDoesNotHoldUpTheCapture() {
    open();
    try (Lease _ = store.lease(stream).read(region).acquire()) {
      long data = region.allocate(1024);
      long warmUp = region.allocate(1024);
      set(stream, region.memory(warmUp), 1);
      advance(stream, warmUp, data);
      region.free(warmUp);
      FutureTask<Long> reuse =
          new FutureTask<>(
              () -> {
                try (Lease _ = store.lease(other).read(region).acquire()) {
                  long taken = region.allocate(1024);
                  device.transfer().fill(other, region.memory(taken), 0, 1024, (byte) 0);
                  return taken;
                }
              });
      CUgraphExec graph =
          capture(
              stream,
              () -> {
                startAndSeeItWait(reuse);
                long working = region.allocate(2 * GRANULE);
                advance(stream, data, working);
                advance(stream, working, data);
              });
      assertThat(reuse).succeedsWithin(Duration.ofSeconds(30)).isEqualTo(warmUp);
      launch(graph, stream);
      assertThat(ints(stream, region.memory(data))).containsOnly(40);
      assertThat(ints(other, region.memory(warmUp))).containsOnly(0);
    }
  }

  @Test
  void twoCapturesAtOnceShareNoMemory() {
    open();
    try (Lease _ = store.lease(stream).read(region).acquire()) {
      begin(stream);
      long freed = region.allocate(1024);
      region.free(freed);
      long taken =
          elsewhere(
              () -> {
                try (Lease _ = store.lease(other).read(region).acquire()) {
                  begin(other);
                  long address = region.allocate(1024);
                  var _ = end(other);
                  return address;
                }
              });
      var _ = end(stream);
      assertThat(taken).isNotEqualTo(freed);
    }
  }

  @Test
  void whoeverNeedsMemoryThatTheStreamFreedEarlierWaitsForTheCaptureToEnd() {
    open();
    Tensor kept = scope.tensor("kept", ElementType.INT32, Shape.of(INTS), Source.of(new int[INTS]));
    store.setKeepResident(kept, true);
    store.lease(stream).read(kept).acquire().close();
    long most = BUDGET - 2 * GRANULE;
    FutureTask<int[]> reuse =
        new FutureTask<>(
            () -> {
              try (Buffer buffer = scope.buffer(most, other)) {
                device.transfer().fill(other, buffer.memory(other), 0, most, (byte) 0);
                other.synchronize();
                stream.synchronize();
                return ints(other, buffer.memory(other));
              }
            });
    CUgraphExec graph;
    try (Buffer buffer = scope.buffer(most, stream)) {
      set(stream, buffer.memory(stream), 9);
    }
    try (Lease lease = store.lease(stream).update(kept).acquire()) {
      long data = Cuda.address(lease.memory(kept));
      graph =
          capture(
              stream,
              () -> {
                startAndSeeItWait(reuse);
                advance(stream, data, data);
              });
      assertThat(reuse).succeedsWithin(Duration.ofSeconds(30)).isEqualTo(new int[INTS]);
      launch(graph, stream);
    }
    churn(GRANULE);
    try (Lease lease = store.lease(stream).update(kept).acquire()) {
      launch(graph, stream);
      assertThat(ints(stream, lease.memory(kept))).containsOnly(4);
    }
  }

  @ParameterizedTest
  @ValueSource(booleans = {false, true})
  void leasingARegionDuringACaptureIsRefusedAndLeavesItValid(boolean logs) {
    open(logs);
    long data;
    try (Lease _ = update()) {
      data = region.allocate(1024);
      set(stream, region.memory(data), 1);
    }
    CUgraphExec graph =
        capture(
            stream,
            () -> {
              long records = driver.calls("cuEventRecord");
              assertThatIllegalStateException()
                  .isThrownBy(this::update)
                  .withMessageContaining("before the capture begins");
              assertThat(driver.calls("cuEventRecord")).isEqualTo(records);
              advance(stream, data, data);
            });
    assertThat(region.evict()).isTrue();
    try (Lease _ = update()) {
      launch(graph, stream);
      assertThat(ints(stream, region.memory(data))).containsOnly(4);
    }
  }

  @Test
  void aRegionsLeaseMayCloseBeforeTheCaptureEnds() {
    open();
    Lease lease = update();
    long data = region.allocate(1024);
    set(stream, region.memory(data), 1);
    CUgraphExec graph =
        capture(
            stream,
            () -> {
              advance(stream, data, data);
              lease.close();
            });
    churn(BUDGET);
    try (Lease _ = update()) {
      launch(graph, stream);
      assertThat(ints(stream, region.memory(data))).containsOnly(4);
    }
  }

  @Test
  void aLibraryThatAsksForTooMuchComputesInPinnedMemory() throws Throwable {
    open();
    Linker linker = Linker.nativeLinker();
    MethodHandle allocate =
        linker.downcallHandle(
            region.allocateFunction(), FunctionDescriptor.of(JAVA_LONG, JAVA_LONG));
    MethodHandle free =
        linker.downcallHandle(region.freeFunction(), FunctionDescriptor.ofVoid(JAVA_LONG));

    Lease lease = update();
    long data = (long) allocate.invokeExact(GRANULE);
    long excess = (long) allocate.invokeExact(BUDGET);
    assertThat(region.overflowBytes()).isEqualTo(BUDGET);
    set(stream, region.memory(data), 1);
    advance(stream, data, excess);
    advance(stream, excess, data);
    stream.synchronize();
    assertThat(MemorySegment.ofAddress(excess).reinterpret(INTS * Integer.BYTES).toArray(JAVA_INT))
        .containsOnly(4);
    advance(stream, excess, excess);
    free.invokeExact(excess);
    assertThatExceptionOfType(OutOfBudgetException.class)
        .isThrownBy(lease::close)
        .satisfies(e -> assertThat(e.sufficientBytes()).hasValue(BUDGET + GRANULE));

    assertThat(region.overflowBytes()).isZero();
    assertThat(region.evict()).isTrue();
    try (Lease _ = update()) {
      assertThat(ints(stream, region.memory(data))).containsOnly(13);
      free.invokeExact(data);
    }
    assertThat(region.liveBytes()).isZero();
  }

  @Test
  void overflowThatIsFreedInACaptureStaysTheGraphsToo() {
    open();
    Lease lease = update();
    long data = region.allocate(1024);
    set(stream, region.memory(data), 1);
    CUgraphExec graph =
        capture(
            stream,
            () -> {
              for (int step = 0; step < 2; step++) {
                long excess = region.allocateOrOverflow(BUDGET);
                advance(stream, data, excess);
                advance(stream, excess, data);
                region.free(excess);
                assertThatIllegalArgumentException().isThrownBy(() -> region.free(excess));
              }
            });
    assertThatExceptionOfType(OutOfBudgetException.class).isThrownBy(lease::close);
    assertThat(region.overflowBytes()).isEqualTo(2 * BUDGET);
    try (Lease _ = update()) {
      launch(graph, stream);
      assertThat(ints(stream, region.memory(data))).containsOnly(121);
    }
    region.forgetGraphs();
    assertThat(region.overflowBytes()).isZero();
    assertThat(region.liveBytes()).isEqualTo(1024);
  }
}
