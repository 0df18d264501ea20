package dev.headroom.safety;

import static dev.headroom.safety.Caller.LIMIT;
import static dev.headroom.safety.Caller.promptly;
import static dev.headroom.safety.Rig.KIB;
import static dev.headroom.safety.Rig.noise;
import static java.lang.foreign.ValueLayout.JAVA_BYTE;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatIllegalStateException;

import dev.headroom.Scope;
import dev.headroom.api.DataException;
import dev.headroom.api.Lease;
import dev.headroom.api.OutOfBudgetException;
import dev.headroom.api.Tensor;
import dev.headroom.backend.host.Host;
import dev.headroom.store.HostLease;
import dev.headroom.store.LeaseRequest;
import java.lang.foreign.MemorySegment;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.CopyOnWriteArrayList;
import java.util.concurrent.Executor;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.TimeoutException;
import java.util.concurrent.locks.LockSupport;
import java.util.function.BiFunction;
import java.util.function.Function;
import java.util.function.Supplier;
import java.util.stream.Stream;
import org.junit.jupiter.api.AutoClose;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.MethodSource;
import org.junit.jupiter.params.provider.ValueSource;

/** A lease that is asked for without waiting keeps its place, and holds nothing once it is off. */
@GivesUp
class AsyncLeaseTest {
  private static final int SIZE = 64 * KIB;

  @AutoClose private final Rig rig = new Rig(4 * SIZE);
  private final Tensor tensor = rig.computed(rig.scope, SIZE, 1);

  private LeaseRequest<Lease> lease() {
    return rig.store.lease(rig.stream);
  }

  private static <T> T result(CompletableFuture<T> future) {
    assertThat(future).succeedsWithin(LIMIT);
    return future.join();
  }

  private static Throwable failure(CompletableFuture<?> future) {
    return result(future.handle((_, thrown) -> thrown));
  }

  /** Shows that no lease or waiter is left to hold any memory. */
  private void assertAllMemoryIsFree() {
    promptly(() -> rig.computed(rig.scope, 4 * SIZE, 9));
  }

  @ParameterizedTest
  @ValueSource(booleans = {false, true})
  void requestsAreServedInTheOrderOfTheCalls(boolean forMemory) {
    Supplier<Tensor> wanted = () -> forMemory ? rig.zeros(rig.scope, 4 * SIZE) : tensor;
    Lease first = lease().update(wanted.get()).acquire();
    List<Integer> served = new CopyOnWriteArrayList<>();
    List<CompletableFuture<Void>> turns = new ArrayList<>();
    for (int i = 0; i < 20; i++) {
      int place = i;
      turns.add(
          lease()
              .update(wanted.get())
              .acquireAsync()
              .thenAccept(
                  lease -> {
                    served.add(place);
                    lease.close();
                  }));
    }
    assertThat(served).isEmpty();

    first.close();

    turns.forEach(AsyncLeaseTest::result);
    assertThat(served).isSorted().hasSize(turns.size());
  }

  @ParameterizedTest
  @ValueSource(booleans = {false, true})
  void cancellingGivesUpThePlaceToThoseBehindIt(boolean forMemory) {
    Tensor second = forMemory ? rig.zeros(rig.scope, 2 * SIZE) : tensor;
    try (Lease _ = lease().read(tensor).acquire()) {
      CompletableFuture<Lease> ahead =
          lease().update(forMemory ? rig.zeros(rig.scope, 4 * SIZE) : tensor).acquireAsync();
      CompletableFuture<Lease> behind = lease().read(second).acquireAsync();

      assertThat(ahead.cancel(false)).isTrue();

      result(behind).close();
    }
    rig.assertHolds(tensor, 1);
    assertAllMemoryIsFree();
  }

  static Stream<BiFunction<CompletableFuture<Lease>, Executor, CompletableFuture<?>>> closers() {
    Function<Lease, Boolean> close =
        lease -> {
          lease.close();
          return true;
        };
    return Stream.of(
        (future, on) -> future.thenAcceptAsync(Lease::close, on),
        (future, on) -> future.thenApplyAsync(close, on),
        (future, on) ->
            future.thenComposeAsync(
                lease -> CompletableFuture.completedFuture(close.apply(lease)), on),
        (future, on) -> future.handleAsync((lease, _) -> close.apply(lease), on),
        (future, on) -> future.whenCompleteAsync((lease, _) -> lease.close(), on));
  }

  @ParameterizedTest
  @MethodSource("closers")
  void aStageThatTimesOutWhileQueuedLeavesNothingHeld(
      BiFunction<CompletableFuture<Lease>, Executor, CompletableFuture<?>> closer) {
    CompletableFuture<Runnable> queued = new CompletableFuture<>();
    CompletableFuture<?> stage =
        closer.apply(lease().update(tensor).acquireAsync(), queued::complete);
    Runnable late = result(queued);

    assertThat(failure(stage.orTimeout(0, TimeUnit.SECONDS))).isInstanceOf(TimeoutException.class);

    assertAllMemoryIsFree();
    late.run();
    rig.assertHolds(tensor, 1);
  }

  @Test
  void thePlaceIsGivenUpOnceEveryStageHasTimedOutOrIsCancelled() {
    try (Lease _ = lease().read(tensor).acquire()) {
      CompletableFuture<Lease> waiting = lease().update(tensor).acquireAsync();
      CompletableFuture<?> looking = waiting.thenApply(Lease::stream);
      CompletableFuture<?> closing = waiting.thenAccept(Lease::close);

      looking.cancel(false);
      assertThat(waiting).isNotDone();
      var _ = closing.orTimeout(0, TimeUnit.SECONDS);

      // A stage that looked at the failure would keep the place.
      assertThat(waiting).failsWithin(LIMIT);
      assertThat(waiting).isCancelled();
    }
    assertAllMemoryIsFree();
  }

  @Test
  void anActionThatHasStartedKeepsItsLeaseThoughItsStageIsCancelled() {
    CompletableFuture<Lease> taken = new CompletableFuture<>();
    CompletableFuture<?> stage =
        lease()
            .update(tensor)
            .acquireAsync()
            .thenCompose(
                lease -> {
                  taken.complete(lease);
                  return new CompletableFuture<Void>();
                });

    try (Lease lease = result(taken)) {
      stage.cancel(false);
      assertThat(lease.memory(tensor).byteSize()).isEqualTo(SIZE);
    }
  }

  @Test
  void aCancelledRequestStopsWaitingThoughItsObstacleStays() {
    Tensor free = rig.zeros(rig.scope, SIZE);
    try (Lease _ = lease().read(tensor).acquire()) {
      CompletableFuture<Lease> waiting = lease().update(tensor, free).scratch(KIB).acquireAsync();
      long withScratch = rig.store.statistics().tensorBytes();

      waiting.cancel(false);

      // Its scratch memory is all that shows of a request, which ends on a thread of its own.
      promptly(
          () -> {
            while (rig.store.statistics().tensorBytes() == withScratch) {
              LockSupport.parkNanos(100_000);
            }
          });
      assertThat(withScratch).isEqualTo(2 * SIZE + KIB);
    }
  }

  @Test
  void aColdTensorHoldsUpNeitherTheCallerNorItsStream() {
    Gate disk = rig.newGate();
    Tensor cold = rig.backed(rig.scope, Rig.source(noise(1, SIZE), disk::pass));

    CompletableFuture<Lease> loading = lease().read(cold).acquireAsync();
    disk.awaitArrival();

    promptly(() -> rig.assertHolds(tensor, 1));
    assertThat(loading).isNotDone();
    disk.open();
    try (Lease lease = result(loading)) {
      // With no synchronizing, since the bytes have arrived.
      assertThat(Host.segment(lease, cold).mismatch(MemorySegment.ofArray(noise(1, SIZE))))
          .isEqualTo(-1);
    }
  }

  @Test
  void itCompletesOnlyOnceAnotherStreamsKernelHasWrittenItsTensor() {
    Gate kernel = rig.newGate();
    rig.launch(
        rig.store.lease(rig.newStream()).update(tensor),
        tensor,
        memory -> {
          kernel.pass();
          memory.fill((byte) 2);
        });
    kernel.awaitArrival();
    rig.store.evict(tensor);

    CompletableFuture<Byte> seen =
        lease()
            .read(tensor)
            .acquireAsync()
            .thenApply(
                lease -> {
                  try (lease) {
                    return Host.segment(lease, tensor).get(JAVA_BYTE, SIZE - 1);
                  }
                });

    promptly(rig.stream::synchronize);
    kernel.open();
    assertThat(result(seen)).isEqualTo((byte) 2);
  }

  @Test
  void cancellingDuringALoadLeavesNothingHeld() {
    Gate disk = rig.newGate();
    Tensor cold = rig.backed(rig.scope, Rig.source(noise(1, SIZE), disk::pass));
    CompletableFuture<Lease> loading = lease().read(cold).update(tensor).acquireAsync();
    disk.awaitArrival();

    assertThat(loading.cancel(false)).isTrue();
    disk.open();

    assertAllMemoryIsFree();
    rig.assertHolds(cold, noise(1, SIZE));
    rig.assertHolds(tensor, 1);
  }

  @Test
  void failuresComeThroughTheFutureAndLeaveNothingHeld() {
    Tensor unreadable = rig.backed(rig.scope, Rig.unreadable(SIZE, () -> {}));
    Tensor huge = rig.zeros(rig.scope, 5 * SIZE);

    assertThat(failure(lease().update(tensor).read(unreadable).acquireAsync()))
        .isInstanceOf(DataException.class)
        .hasMessageContaining(unreadable.name());
    assertThat(failure(lease().update(tensor).write(huge).acquireAsync()))
        .isInstanceOf(OutOfBudgetException.class);

    rig.assertHolds(tensor, 1);
    assertAllMemoryIsFree();
  }

  @Test
  void closingItsScopeFailsARequestThatWaits() {
    Scope leaving = rig.newStranger();
    try (Lease _ = lease().read(tensor).acquire()) {
      CompletableFuture<Lease> waiting = lease().write(rig.zeros(leaving, 4 * SIZE)).acquireAsync();

      promptly(leaving::close);

      assertThat(failure(waiting))
          .isInstanceOf(IllegalStateException.class)
          .hasMessageContaining("closed");
    }
    assertAllMemoryIsFree();
  }

  @Test
  void aRuntimeThatRefusesToCloseStillServesARequestThatWaits() {
    Lease held = lease().update(tensor).acquire();
    CompletableFuture<Lease> waiting = lease().update(tensor).acquireAsync();

    assertThatIllegalStateException().isThrownBy(rig.headroom::close);
    held.close();

    result(waiting).close();
  }

  @Test
  void closingTheRuntimeFailsARequestThatWaitsBehindACopy() {
    Gate disk = rig.newGate();
    CompletableFuture<Void> copy = rig.store.copyOut(tensor, Rig.sink(SIZE, disk::pass));
    disk.awaitArrival();
    CompletableFuture<Lease> waiting = lease().update(tensor).acquireAsync();

    Caller closing = Caller.settled(rig.headroom::close);
    disk.open();

    closing.finish();
    result(copy);
    assertThat(failure(waiting))
        .isInstanceOf(IllegalStateException.class)
        .hasMessageContaining("closed");
  }

  @Test
  void aHostLeaseWaitsForTheKernelInPlaceOfItsCaller() {
    Gate kernel = rig.newGate();
    rig.launch(
        lease().update(tensor),
        tensor,
        memory -> {
          kernel.pass();
          memory.fill((byte) 2);
        });

    CompletableFuture<HostLease> onHost = rig.store.leaseOnHost().read(tensor).acquireAsync();
    kernel.open();

    try (HostLease lease = result(onHost)) {
      assertThat(lease.segment(tensor).mismatch(MemorySegment.ofArray(Rig.filled(SIZE, 2))))
          .isEqualTo(-1);
    }
  }
}
