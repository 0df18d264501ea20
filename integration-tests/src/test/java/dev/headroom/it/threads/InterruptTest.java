package dev.headroom.it.threads;

import static dev.headroom.it.threads.Obstacles.BYTES;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;
import static org.assertj.core.api.Assertions.catchThrowable;

import dev.headroom.DeviceGroup;
import dev.headroom.Headroom;
import dev.headroom.api.ByteSize;
import dev.headroom.api.ElementType;
import dev.headroom.api.Shape;
import dev.headroom.api.Tensor;
import dev.headroom.store.Sink;
import dev.headroom.store.Source;
import java.io.IOException;
import java.lang.foreign.Arena;
import java.lang.foreign.MemorySegment;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Duration;
import java.util.List;
import java.util.SplittableRandom;
import java.util.concurrent.CancellationException;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.TimeoutException;
import java.util.function.Consumer;
import java.util.stream.Stream;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.Timeout;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.MethodSource;

/** Each blocking call runs on a virtual thread with the only carrier, and is interrupted there. */
@Timeout(60)
class InterruptTest {
  private final Carriers carriers = new Carriers(1);
  private final Obstacles on = new Obstacles();

  /** A call that blocks while an obstacle is there. */
  record Wait(String name, Consumer<Obstacles> obstacle, Consumer<Obstacles> call) {
    @Override
    public String toString() {
      return name;
    }
  }

  private record Ending(Throwable thrown, boolean isInterrupted) {}

  @AfterEach
  void close() {
    try (carriers) {
      on.close();
    }
  }

  static Stream<Wait> waitsThatEnd() {
    return Stream.of(
        new Wait(
            "a lease behind a lease",
            Obstacles::lease,
            on -> on.store.lease(on.stream).read(on.tensor).acquire()),
        new Wait(
            "a lease with a time limit",
            Obstacles::lease,
            on -> on.store.lease(on.stream).read(on.tensor).tryAcquire(Duration.ofDays(1))),
        new Wait(
            "a host lease behind a lease",
            Obstacles::lease,
            on -> on.store.leaseOnHost().write(on.tensor).acquire()),
        new Wait(
            "a lease behind a copy",
            Obstacles::slowCopy,
            on -> on.store.lease(on.stream).write(on.tensor).acquire()),
        new Wait(
            "a copy in behind a lease",
            Obstacles::lease,
            on -> on.store.copyIn(Source.of(new byte[BYTES]), on.tensor).join()),
        new Wait(
            "a copy out behind a lease",
            Obstacles::lease,
            on -> on.store.copyOut(on.tensor, Sink.of(new byte[BYTES])).join()),
        new Wait(
            "a lease without memory",
            Obstacles::lease,
            on -> on.store.lease(on.stream).write(on.slowTensor()).acquire()),
        new Wait(
            "a lease whose source is slow",
            _ -> {},
            on -> on.store.lease(on.stream).read(on.slowTensor()).acquire()),
        new Wait("a buffer without memory", Obstacles::lease, on -> on.scope.buffer(1, on.stream)),
        new Wait(
            "a lower budget",
            Obstacles::lease,
            on -> on.runtime.pool().setBudget(new ByteSize(BYTES / 2))),
        new Wait(
            "a copy between tensors",
            Obstacles::lease,
            on -> {
              try (DeviceGroup group = DeviceGroup.of(List.of(on.runtime))) {
                group.copy(on.tensor, on.slowTensor());
              }
            }));
  }

  @ParameterizedTest
  @MethodSource("waitsThatEnd")
  void interruptCancelsTheCallAndLosesNothing(Wait wait) throws InterruptedException {
    Ending ending = interrupt(wait).join();

    assertThat(ending.thrown).isInstanceOf(CancellationException.class);
    assertThat(ending.isInterrupted).isTrue();
    on.remove();
    on.checkIntact();
  }

  static Stream<Wait> waitsThatGoOn() {
    return Stream.of(
        new Wait("a stream", Obstacles::kernel, on -> on.stream.synchronize()),
        new Wait("a trim", Obstacles::kernelOnFreedBuffer, on -> on.runtime.pool().clear()),
        new Wait(
            "a buffer that needs idle memory",
            Obstacles::kernelOnFreedBuffer,
            on -> on.scope.buffer(BYTES, on.stream).close()),
        new Wait(
            "a host lease behind a kernel",
            Obstacles::kernel,
            on -> on.store.leaseOnHost().read(on.tensor).acquire().close()),
        new Wait(
            "a host lease whose source is slow",
            _ -> {},
            on -> on.store.leaseOnHost().read(on.slowTensor()).acquire().close()),
        new Wait(
            "a copy into confined memory",
            Obstacles::kernel,
            on -> {
              try (Arena arena = Arena.ofConfined()) {
                on.store.copyOut(on.tensor, Sink.of(arena.allocate(BYTES))).join();
              }
            }),
        new Wait("closing a scope", Obstacles::slowCopy, on -> on.scope.close()),
        new Wait("aborting a scope", Obstacles::lease, on -> on.scope.abort(Duration.ofDays(1))),
        new Wait("clearing the store", Obstacles::slowCopy, on -> on.store.closeAllTensors()));
  }

  @ParameterizedTest
  @MethodSource("waitsThatGoOn")
  void callOutlastsAnInterruptAndKeepsIt(Wait wait) throws InterruptedException {
    outlast(wait);
    on.checkIntact();
  }

  @Test
  void closingTheRuntimeOutlastsAnInterrupt() throws InterruptedException {
    outlast(new Wait("closing", Obstacles::kernel, on -> on.runtime.close()));

    assertThat(on.runtime.pool().statistics().reservedBytes()).isZero();
    assertThat(on.store.statistics().host().reservedBytes()).isZero();
  }

  @Test
  void moveOutlastsAnInterrupt() throws InterruptedException {
    try (Headroom target = Obstacles.open()) {
      outlast(
          new Wait(
              "moving", Obstacles::lease, on -> on.runtime.moveTo(target, Duration.ofDays(1))));

      assertThat(target.store().contains(on.tensor)).isTrue();
    }
  }

  @Test
  void cancellingTheFutureOfACopyLeavesTheCopyRunning() {
    Tensor target = on.scope.tensor("target", ElementType.UINT8, Shape.of(BYTES));

    assertThat(on.store.copyIn(on.slowSource(), target).cancel(true)).isTrue();

    on.remove();
    on.checkIntact();
  }

  @Test
  void interruptedThreadOpensLogsReadsFilesAndCloses(@TempDir Path folder) throws IOException {
    byte[] bytes = new byte[BYTES];
    new SplittableRandom(2).nextBytes(bytes);
    Path input = Files.write(folder.resolve("input"), bytes);
    Path output = folder.resolve("output");
    Headroom logging;

    Thread.currentThread().interrupt();
    try {
      logging = spilling(folder).eventLog(folder.resolve("log")).open();
      try (logging) {
        Tensor tensor = logging.newScope("s").tensor("t", ElementType.UINT8, Shape.of(BYTES));
        logging.store().copyIn(Source.ofFile(input, 0, BYTES), tensor).join();
        assertThat(logging.store().spill(tensor).join()).isTrue();
        logging.store().copyOut(tensor, Sink.ofFile(output, 0, BYTES)).join();
      }
    } finally {
      assertThat(Thread.interrupted()).isTrue();
    }

    assertThat(output).hasBinaryContent(bytes);
    assertThat(logging.diagnostics().droppedEvents()).isZero();
  }

  /** The spill file has no name, so nothing could open it again. */
  @Test
  void sinkThatInterruptsItsThreadDoesNotCloseTheSpillFile(@TempDir Path folder) {
    byte[] bytes = new byte[BYTES];
    new SplittableRandom(3).nextBytes(bytes);
    byte[] taken = new byte[BYTES];
    Sink interrupting =
        new Sink() {
          @Override
          public long byteSize() {
            return BYTES;
          }

          @Override
          public void write(long offset, MemorySegment piece) {
            MemorySegment.ofArray(taken).asSlice(offset).copyFrom(piece);
            Thread.currentThread().interrupt();
          }
        };
    try (Headroom headroom = spilling(folder).open()) {
      Tensor tensor = headroom.newScope("s").tensor("t", ElementType.UINT8, Shape.of(BYTES));
      headroom.store().copyIn(Source.of(bytes), tensor).join();
      assertThat(headroom.store().spill(tensor).join()).isTrue();

      headroom.store().copyOut(tensor, interrupting).join();
    }

    assertThat(taken).isEqualTo(bytes);
  }

  private static Headroom.Builder spilling(Path folder) {
    return Headroom.builder()
        .backend("host")
        .deviceBudget(new ByteSize(BYTES))
        .hostBudget(new ByteSize(4 * BYTES))
        .spillFolder(folder);
  }

  private void outlast(Wait wait) throws InterruptedException {
    CompletableFuture<Ending> ending = interrupt(wait);
    assertThatThrownBy(() -> ending.get(10, TimeUnit.MILLISECONDS))
        .isInstanceOf(TimeoutException.class);

    on.remove();

    assertThat(ending.join()).isEqualTo(new Ending(null, true));
  }

  private CompletableFuture<Ending> interrupt(Wait wait) throws InterruptedException {
    wait.obstacle.accept(on);
    CompletableFuture<Ending> ending = new CompletableFuture<>();
    Carriers.startAndAwaitParking(
            () -> {
              Throwable thrown = catchThrowable(() -> wait.call.accept(on));
              ending.complete(new Ending(thrown, Thread.interrupted()));
            })
        .interrupt();
    return ending;
  }
}
