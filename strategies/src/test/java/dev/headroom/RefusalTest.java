package dev.headroom;

import static dev.headroom.Workloads.KIB;
import static dev.headroom.Workloads.MIB;
import static dev.headroom.Workloads.runtime;
import static dev.headroom.Workloads.tensor;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.catchThrowableOfType;
import static org.assertj.core.api.Assertions.tuple;

import dev.headroom.api.Buffer;
import dev.headroom.api.ByteSize;
import dev.headroom.api.DeviceStream;
import dev.headroom.api.Lease;
import dev.headroom.api.OutOfBudgetException;
import dev.headroom.api.OutOfBudgetException.Attempt;
import dev.headroom.api.OutOfBudgetException.Limit;
import dev.headroom.api.OutOfBudgetException.Owner;
import dev.headroom.api.OutOfBudgetException.Step;
import dev.headroom.api.Tensor;
import dev.headroom.pool.AllocationMode;
import dev.headroom.store.LeaseRequest;
import dev.headroom.store.Store;
import java.io.ByteArrayInputStream;
import java.io.ByteArrayOutputStream;
import java.io.IOException;
import java.io.ObjectInputStream;
import java.io.ObjectOutputStream;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import org.assertj.core.api.ThrowableAssert.ThrowingCallable;
import org.assertj.core.groups.Tuple;
import org.junit.jupiter.api.AutoClose;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

class RefusalTest {
  @AutoClose private final Headroom headroom = runtime(8 * MIB).diskBudget(new ByteSize(0)).open();
  private final Store store = headroom.store();
  private final Scope model = headroom.newScope("model");
  private final DeviceStream stream = headroom.device().newStream();

  private static OutOfBudgetException refusalOf(ThrowingCallable request) {
    OutOfBudgetException refusal = catchThrowableOfType(OutOfBudgetException.class, request);
    assertThat(refusal.summary()).doesNotContain("\n").endsWith(refusal.remedy().orElseThrow());
    assertThat(refusal)
        .hasMessageStartingWith(refusal.summary())
        .hasMessageContainingAll(" live", " leased", " cached", "largest free block");
    return refusal;
  }

  @Test
  void deviceRefusalGivesEveryFigureOfACaseWorkedOutOnPaper() {
    Scope cache = headroom.newScope("cache");
    for (int i = 0; i < 2; i++) {
      cache.buffer(2 * MIB, stream);
    }
    Tensor idle = tensor(model, "idle", MIB);
    try (var _ =
        store
            .lease(stream)
            .read(tensor(model, "h.0.w", MIB), tensor(model, "h.11.w", MIB))
            .acquire()) {
      store.lease(stream).read(idle).acquire().close();
      OutOfBudgetException refusal = refusalOf(() -> model.buffer(3 * MIB, stream));

      assertThat(refusal.limit()).isEqualTo(Limit.DEVICE);
      assertThat(refusal.requestedBytes()).isEqualTo(3 * MIB);
      assertThat(refusal.budgetBytes()).isEqualTo(8 * MIB);
      assertThat(refusal.leasedBytes()).hasValue(2 * MIB);
      assertThat(refusal.liveBytes()).hasValue(6 * MIB);
      assertThat(refusal.cachedBytes())
          .hasValue(headroom.pool().statistics().reservedBytes() - 6 * MIB);
      assertThat(refusal.largestFreeBlockBytes())
          .hasValue(headroom.pool().statistics().largestFreeBlockBytes());
      assertThat(refusal.owners())
          .extracting(Owner::scope, Owner::byteSize, RefusalTest::parts)
          .containsExactly(
              tuple("cache", 4L * MIB, List.of(tuple(Optional.empty(), 2L, 4L * MIB))),
              tuple("model", 2L * MIB, List.of(tuple(Optional.of("h.0.w"), 2L, 2L * MIB))));
      assertThat(refusal.attempts())
          .extracting(Attempt::step, Attempt::byteSize)
          .contains(tuple(Step.FREE_MEMORY, 0L), tuple(Step.EVICTION, 1L << 20));
      assertThat(refusal)
          .hasMessageContainingAll(
              "Close buffers of scope 'cache', which hold 4 MiB",
              "6 MiB live, of which 2 MiB leased",
              "'model' holds 2 MiB: 2 MiB in 2 tensors like 'h.0.w'",
              "evicting (1 MiB)");
    }
  }

  @Test
  void remedyNamesWhatIsInTheWay() {
    Tensor large = tensor(model, "large", 6 * MIB);
    Tensor other = tensor(model, "other", 4 * MIB);
    try (var _ = store.lease(stream).read(large).acquire()) {
      assertThat(refusalOf(store.lease(stream).read(other)::acquire).summary())
          .contains("Close other leases");
    }
    store.setKeepResident(large, true);
    assertThat(refusalOf(store.lease(stream).read(other)::acquire).summary())
        .contains("Keep fewer tensors resident");
    assertThat(refusalOf(() -> headroom.pool().setBudget(new ByteSize(MIB))).owners())
        .extracting(Owner::scope)
        .containsExactly("model");

    OutOfBudgetException hopeless = refusalOf(() -> model.buffer(9 * MIB, stream));
    assertThat(hopeless.summary()).contains("too large even alone");
    assertThat(hopeless.attempts()).isEmpty();
  }

  @Test
  void scatteredFreeMemoryIsNamedAsTheCause() {
    List<Buffer> buffers = new ArrayList<>();
    for (int i = 0; i < 32; i++) {
      buffers.add(model.buffer(256 * KIB, stream));
    }
    for (int i = 0; i < 32; i += 2) {
      buffers.get(i).close();
    }
    OutOfBudgetException refusal = refusalOf(() -> model.buffer(MIB, stream));
    assertThat(refusal.cachedBytes()).hasValue(4 * MIB);
    assertThat(refusal.largestFreeBlockBytes()).hasValue(256 * KIB);
    assertThat(refusal.summary()).contains("Enough is free");
  }

  @Test
  void scopeLimitListsBuffersAndTensorsWhicheverAsks() {
    Scope limited = headroom.newScopeWithTotalLimit("request", new ByteSize(4 * MIB));
    tensor(limited, "kv", 2 * MIB);
    limited.buffer(MIB, stream);
    for (ThrowingCallable request :
        List.<ThrowingCallable>of(
            () -> limited.buffer(2 * MIB, stream),
            () -> tensor(limited, "more", 2 * MIB),
            () -> limited.declare(Map.of("a", 2 * MIB), AllocationMode.EAGER, stream))) {
      OutOfBudgetException refusal = refusalOf(request);
      assertThat(refusal.liveBytes()).hasValue(3 * MIB);
      assertThat(refusal.sufficientBytes()).hasValue(5 * MIB);
      assertThat(parts(refusal.owners().getFirst()))
          .containsExactly(
              tuple(Optional.of("kv"), 1L, 2L * MIB), tuple(Optional.empty(), 1L, 1L << 20));
    }
  }

  @Test
  void deviceLimitOfAScopeListsItsLeases() {
    model.setDeviceLimit(new ByteSize(3 * MIB));
    try (var _ = store.lease(stream).read(tensor(model, "a", 2 * MIB)).acquire()) {
      assertThat(
              refusalOf(store.lease(stream).read(tensor(model, "b", 2 * MIB))::acquire)
                  .leasedBytes())
          .hasValue(2 * MIB);
      assertThat(refusalOf(() -> model.setDeviceLimit(new ByteSize(MIB))))
          .hasMessageContaining("tensor 'a'");
    }
  }

  @Test
  void hostRefusalListsHostLeases() {
    try (var _ = store.leaseOnHost().write(tensor(model, "held", 10 * MIB)).acquire()) {
      OutOfBudgetException refusal =
          refusalOf(store.leaseOnHost().write(tensor(model, "more", 10 * MIB))::acquire);
      assertThat(refusal.limit()).isEqualTo(Limit.HOST);
      assertThat(refusal.leasedBytes()).hasValue(10 * MIB);
      assertThat(refusal).hasMessageContaining("10 MiB in tensor 'held'");
      assertThat(
              refusalOf(store.leaseOnHost().read(tensor(model, "huge", 99 * MIB))::acquire)
                  .owners())
          .hasSize(1);
    }
  }

  @Test
  void diskRefusalListsWhatWasSpilled(@TempDir Path folder) {
    try (Headroom small =
        runtime(MIB)
            .hostBudget(new ByteSize(MIB))
            .diskBudget(new ByteSize(MIB))
            .spillFolder(folder)
            .open()) {
      Scope scope = small.newScope("activations");
      DeviceStream own = small.device().newStream();
      OutOfBudgetException refusal =
          refusalOf(
              () -> {
                for (int i = 0; i < 8; i++) {
                  small
                      .store()
                      .lease(own)
                      .update(tensor(scope, "a" + i, MIB / 2))
                      .acquire()
                      .close();
                }
              });
      assertThat(refusal.limit()).isEqualTo(Limit.DISK);
      assertThat(refusal.liveBytes()).hasValue(small.store().statistics().disk().storedBytes());
      assertThat(refusal.owners()).extracting(Owner::scope).containsExactly("activations");
      assertThat(refusal.attempts()).extracting(Attempt::step).contains(Step.SPILLING);
    }
  }

  @Test
  void refusalSurvivesSerialization() throws IOException, ClassNotFoundException {
    model.buffer(6 * MIB, stream);
    OutOfBudgetException refusal = refusalOf(() -> model.buffer(6 * MIB, stream));
    ByteArrayOutputStream bytes = new ByteArrayOutputStream();
    try (ObjectOutputStream out = new ObjectOutputStream(bytes)) {
      out.writeObject(refusal);
    }
    try (ObjectInputStream in =
        new ObjectInputStream(new ByteArrayInputStream(bytes.toByteArray()))) {
      assertThat(((OutOfBudgetException) in.readObject()).owners()).isEqualTo(refusal.owners());
    }
  }

  @ParameterizedTest
  @ValueSource(longs = {8, 256})
  void tensorsThatCouldBeEvictedDoNotRaiseTheBudgetThatWouldDo(long mebibytes) {
    long budget = mebibytes * MIB;
    headroom.pool().setBudget(new ByteSize(budget));
    model.buffer(2 * MIB, stream);
    store.lease(stream).read(tensor(model, "idle", 4 * MIB)).acquire().close();
    Tensor large = tensor(model, "large", budget);
    OutOfBudgetException refusal = refusalOf(store.lease(stream).write(large)::acquire);
    assertThat(refusal.sufficientBytes()).hasValue(budget + 2 * MIB);
    assertThat(refusal.summary()).contains("Close buffers of scope 'model'");
    headroom.pool().setBudget(new ByteSize(budget + 2 * MIB));
    store.lease(stream).write(large).acquire().close();
  }

  @Test
  void whatIsSetAsideIsNamedWhenItIsInTheWay() {
    try (Headroom shared = runtime(8 * MIB).setAside(new ByteSize(6 * MIB)).open()) {
      Scope scope = shared.newScope("s");
      assertThat(refusalOf(() -> scope.buffer(3 * MIB, shared.device().newStream())))
          .hasMessageContainingAll("Set less aside than 6 MiB", "6 MiB of the budget is set aside");
    }
  }

  @Test
  void buffersOfManySmallScopesAreNamedTogether() {
    for (int i = 0; i < 7; i++) {
      headroom.newScope("request-" + i).buffer(MIB, stream);
    }
    assertThat(refusalOf(() -> model.buffer(4 * MIB, stream)).summary())
        .contains("Close buffers or their scopes, which together hold 7 MiB");
  }

  private void leak(Scope scope) {
    for (int i = 0; i < 100; i++) {
      scope.buffer(100 * KIB, stream);
    }
  }

  @Test
  void lineThatPiledUpBuffersIsNamedWithoutWaitingForTheCollector() {
    for (Scope scope :
        List.of(headroom.newScopeWithTotalLimit("limited", new ByteSize(MIB)), model)) {
      scope.buffer(KIB, stream);
      assertThat(refusalOf(() -> leak(scope)))
          .hasMessageFindingMatch(
              "'" + scope.name() + "', most bytes were allocated at .*RefusalTest.leak");
    }
  }

  @Test
  void threadThatHoldsLeasesIsNamed() {
    try (var _ = store.lease(stream).read(tensor(model, "a", MIB)).acquire();
        var _ = store.lease(stream).read(tensor(model, "b", 6 * MIB)).acquire()) {
      assertThat(refusalOf(() -> model.buffer(2 * MIB, stream)))
          .hasMessageContaining(
              "thread '%s' holds 2 leases, such as a lease on 'b'",
              Thread.currentThread().getName());
    }
  }

  @Test
  void diskIsAdvisedOnlyIfSpillingWouldHelp() {
    Tensor first = tensor(model, "first", 10 * MIB);
    ThrowingCallable second = store.leaseOnHost().write(tensor(model, "second", 10 * MIB))::acquire;
    try (var _ = store.leaseOnHost().update(first).acquire()) {
      assertThat(refusalOf(second))
          .hasMessageContainingAll("Close host leases", "holds a lease on 'first'");
    }
    assertThat(refusalOf(second).summary()).contains("Give a disk budget");
  }

  @Test
  void residentTensorThatTheLeaseItselfNeedsIsCountedOnce() {
    Tensor kept = tensor(model, "kept", 4 * MIB);
    store.setKeepResident(kept, true);
    store.lease(stream).write(kept).acquire().close();
    model.buffer(2 * MIB, stream);
    var request = store.lease(stream).update(kept).write(tensor(model, "more", 3 * MIB));
    OutOfBudgetException refusal = refusalOf(request::acquire);
    assertThat(refusal.requestedBytes()).isEqualTo(7 * MIB);
    assertThat(refusal.sufficientBytes()).hasValue(9 * MIB);
    assertThat(refusal.summary()).contains("Close buffers of scope 'model'");
    headroom.pool().setBudget(new ByteSize(9 * MIB));
    request.acquire().close();
  }

  private static List<Tuple> parts(Owner owner) {
    return owner.largest().stream()
        .map(part -> tuple(part.tensor(), part.count(), part.byteSize()))
        .toList();
  }

  @Test
  void aTensorCountsOnceHoweverManyOfItsRangesAreHeld() {
    Tensor tiled = tensor(model, "kv.1", 8 * MIB);
    LeaseRequest<Lease> request = store.lease(stream).read(tensor(model, "kv.0", MIB));
    for (int i = 0; i < 4; i++) {
      request.read(tiled.range(2L * i * MIB, MIB / 2));
    }
    try (var _ = request.acquire()) {
      OutOfBudgetException refusal = refusalOf(() -> model.buffer(6 * MIB, stream));

      assertThat(parts(refusal.owners().getFirst()))
          .containsExactly(tuple(Optional.of("kv.1"), 2L, 3L * MIB));
    }
  }
}
