package dev.headroom.store.internal;

import static dev.headroom.store.internal.Rig.KIB;
import static dev.headroom.store.internal.Rig.MIB;
import static dev.headroom.store.internal.Rig.noise;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatIllegalArgumentException;
import static org.assertj.core.api.Assertions.assertThatIllegalStateException;
import static org.assertj.core.api.Assertions.assertThatThrownBy;
import static org.assertj.core.api.Assertions.catchThrowableOfType;

import dev.headroom.api.ByteSize;
import dev.headroom.api.DeviceStream;
import dev.headroom.api.ElementType;
import dev.headroom.api.Lease;
import dev.headroom.api.OutOfBudgetException;
import dev.headroom.api.Shape;
import dev.headroom.api.Tensor;
import dev.headroom.store.HostLease;
import dev.headroom.store.LeaseRequest;
import dev.headroom.store.Source;
import dev.headroom.store.Store;
import dev.headroom.store.TensorOptions;
import java.lang.foreign.MemorySegment;
import java.lang.foreign.ValueLayout;
import java.time.Duration;
import java.util.Arrays;
import java.util.List;
import java.util.concurrent.CancellationException;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.CountDownLatch;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.TimeoutException;
import java.util.concurrent.atomic.AtomicBoolean;
import java.util.stream.IntStream;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.Test;

class LeaseTest {
  private final Rig rig = new Rig(_ -> {});
  private final Store store = rig.store;

  @AfterEach
  void close() {
    rig.close();
  }

  @Test
  void aNewTensorIsZerosEvenInRecycledMemory() {
    rig.computed("old", noise(1, 3 * MIB)).close();
    assertThat(rig.seenByKernel(rig.zeros("new", 3 * MIB))).isEqualTo(new byte[3 * MIB]);
  }

  @Test
  void aLeaseLargerThanTheBudgetFailsAtOnceWithBothSizesAndEvictsNothing() {
    Tensor resident = rig.computed("resident", noise(1, KIB));
    Tensor huge = rig.zeros("huge", 5 * MIB);
    OutOfBudgetException failure =
        catchThrowableOfType(OutOfBudgetException.class, () -> rig.touch(huge));
    assertThat(failure).hasMessageContainingAll("'huge'", "5 MiB", "4 MiB");
    assertThat(failure.isRetriable()).isFalse();
    assertThat(store.isResident(resident)).isTrue();

    rig.pool.setBudget(new ByteSize(failure.sufficientBytes().orElseThrow()));
    rig.touch(huge);
  }

  @Test
  void aHopelessLeaseDoesNotWaitForOtherThreads() {
    Tensor huge = rig.zeros("huge", 5 * MIB);
    try (Lease _ =
        Rig.onOtherThread(() -> store.lease(rig.stream).read(rig.zeros("held", KIB)).acquire())
            .join()) {
      assertThatThrownBy(() -> rig.touch(huge)).isInstanceOf(OutOfBudgetException.class);
    }
  }

  @Test
  void aLeaseThatFillsTheBudgetSucceedsWhereverItsResidentTensorsLie() {
    Tensor before = rig.computed("before", noise(1, MIB));
    Tensor middle = rig.computed("middle", noise(2, MIB));
    Tensor large = rig.holding("large", noise(3, 3 * MIB));
    rig.touch(middle, large);
    assertThat(rig.seenByKernel(middle)).isEqualTo(noise(2, MIB));
    assertThat(rig.seenByKernel(before)).isEqualTo(noise(1, MIB));
  }

  @Test
  void memoryIsNotReusedUnderARunningKernelOnAnyTier() {
    DeviceStream slow = rig.device.newStream();
    CountDownLatch gate = rig.hold(slow);
    Tensor weights = rig.holding("weights", noise(1, 3 * MIB));
    CompletableFuture<byte[]> seen = rig.observe(slow, weights);
    weights.close();

    // Its upload is held back behind the kernel, so its host copy must outlive it too.
    Tensor second = rig.holding("second", noise(2, 3 * MIB));
    CompletableFuture<byte[]> secondSeen = rig.observe(rig.stream, second);
    second.close();
    rig.holding("third", noise(3, 3 * MIB));
    gate.countDown();
    assertThat(seen.join()).isEqualTo(noise(1, 3 * MIB));
    assertThat(secondSeen.join()).isEqualTo(noise(2, 3 * MIB));
  }

  @Test
  void aWriterWaitsForReadersOnOtherStreams() {
    Tensor tensor = rig.computed("x", noise(1, KIB));
    DeviceStream reader = rig.device.newStream();
    CountDownLatch gate = rig.hold(reader);
    CompletableFuture<byte[]> seen = rig.observe(reader, tensor);
    rig.write(tensor, noise(2, KIB));
    CompletableFuture<byte[]> later = rig.observe(rig.stream, tensor);
    assertThatThrownBy(() -> later.get(50, TimeUnit.MILLISECONDS))
        .isInstanceOf(TimeoutException.class);
    gate.countDown();
    assertThat(seen.join()).isEqualTo(noise(1, KIB));
    assertThat(later.join()).isEqualTo(noise(2, KIB));
  }

  @Test
  void theCallerDoesNotWaitForTheDeviceToEvictAndUpload() {
    CountDownLatch gate = rig.hold(rig.stream);
    List<Tensor> tensors =
        IntStream.range(0, 12).mapToObj(i -> rig.computed("t" + i, noise(i, MIB))).toList();
    List<CompletableFuture<byte[]>> seen =
        tensors.stream().map(tensor -> rig.observe(rig.stream, tensor)).toList();
    assertThat(seen).noneMatch(CompletableFuture::isDone);
    gate.countDown();
    for (int i = 0; i < seen.size(); i++) {
      assertThat(seen.get(i).join()).isEqualTo(noise(i, MIB));
    }
  }

  @Test
  void uploadsAndWriteBacksRunBesideAKernel() {
    Tensor finished = rig.computed("finished", noise(1, MIB));
    Tensor next = rig.holding("next", noise(2, MIB));
    rig.hold(rig.stream);
    store.writeBack(List.of(finished));
    store.prefetch(List.of(next));
    assertThat(rig.copiedOut(finished)).isEqualTo(noise(1, MIB));
    assertThat(rig.observe(rig.device.newStream(), next).join()).isEqualTo(noise(2, MIB));
    assertThat(store.statistics().bytesFromDevice()).isEqualTo(MIB);
  }

  @Test
  void aCleanTensorIsDroppedAndAnOverwrittenOneIsNotFetched() {
    Tensor tensor = rig.holding("x", noise(1, MIB));
    rig.touch(tensor);
    store.evict(tensor);
    rig.write(tensor, noise(2, MIB));
    assertThat(store.statistics().bytesFromDevice()).isZero();
    assertThat(store.statistics().bytesToDevice()).isEqualTo(MIB);
  }

  @Test
  void tiedTensorsHaveOneStateAndCountOnce() {
    Tensor embedding = rig.holding("embedding", noise(1, 3 * MIB));
    Tensor head = rig.scope.alias("head", embedding);
    try (Lease lease = store.lease(rig.stream).read(embedding).write(head).acquire()) {
      assertThat(lease.memory(head)).isSameAs(lease.memory(embedding));
    }
    assertThat(rig.copiedOut(head)).isEqualTo(noise(1, 3 * MIB));
    assertThat(store.statistics().tensorBytes()).isEqualTo(3 * MIB);
    rig.write(head, noise(2, 3 * MIB));
    head.close();
    assertThat(rig.seenByKernel(embedding)).isEqualTo(noise(2, 3 * MIB));
  }

  @Test
  void aLeaseOnManyTensorsFindsEachAndMergesRepeats() {
    List<Tensor> tensors = IntStream.range(0, 40).mapToObj(i -> rig.zeros("t" + i, 1 + i)).toList();
    try (Lease lease = store.lease(rig.stream).read(tensors).update(tensors).acquire()) {
      assertThat(tensors).allMatch(tensor -> lease.memory(tensor).byteSize() == tensor.byteSize());
      assertThat(store.statistics().device().misses()).isEqualTo(40);
    }
    assertThatIllegalArgumentException()
        .isThrownBy(
            () -> store.lease(rig.stream).read(tensors).write(tensors.getLast().range(0, 1)));
  }

  @Test
  void readsShareAndAnUpdateWaitsForThem() {
    Tensor tensor = rig.zeros("x", KIB);
    Lease first = store.lease(rig.stream).read(tensor).acquire();
    Lease second = store.lease(rig.stream).read(tensor).acquire();
    LeaseRequest<Lease> update = store.lease(rig.stream).update(tensor);
    assertThat(Rig.onOtherThread(update::tryAcquire).join()).isEmpty();
    assertThat(Rig.onOtherThread(() -> update.tryAcquire(Duration.ofMillis(5))).join()).isEmpty();
    CompletableFuture<Lease> waiting = Rig.untilBlocked(update::acquire);
    first.close();
    assertThat(waiting).isNotDone();
    second.close();
    waiting.join().close();
    assertThat(store.statistics().device().stallTime()).isPositive();
  }

  @Test
  void aThreadThatWouldWaitForItsOwnLeaseFailsAtOnce() {
    Tensor tensor = rig.zeros("x", 3 * MIB);
    try (Lease _ = store.lease(rig.stream).read(tensor).acquire()) {
      assertThatIllegalStateException()
          .isThrownBy(() -> rig.write(tensor, new byte[0]))
          .withMessageContainingAll("own lease", "'x'");
      assertThatThrownBy(() -> rig.touch(rig.zeros("y", 3 * MIB)))
          .isInstanceOf(OutOfBudgetException.class);
    }
  }

  @Test
  void twoThreadsThatLeaseCrosswiseDoNotHang() {
    Tensor one = rig.zeros("one", KIB);
    Tensor other = rig.zeros("other", KIB);
    CompletableFuture<Boolean> crossing;
    try (Lease _ = store.lease(rig.stream).update(one).acquire()) {
      crossing =
          Rig.untilBlocked(
              () -> {
                try (Lease _ = store.lease(rig.stream).update(other).acquire()) {
                  rig.touch(one);
                }
                return true;
              });
      assertThatIllegalStateException()
          .isThrownBy(() -> rig.touch(other))
          .withMessageContaining("waits for this one");
    }
    assertThat(crossing.join()).isTrue();
  }

  @Test
  void ofTwoThreadsThatHoldMemoryAndWaitForMoreOneRetriesAfterTheOtherHasFinished() {
    List<Tensor> tensors =
        IntStream.range(0, 4).mapToObj(i -> rig.zeros("t" + i, 2 * MIB)).toList();
    AtomicBoolean served = new AtomicBoolean();
    CompletableFuture<Boolean> other;
    try (Lease _ = store.lease(rig.stream).read(tensors.get(0)).acquire()) {
      other =
          Rig.untilBlocked(
              () -> {
                try (Lease _ = store.lease(rig.stream).read(tensors.get(1)).acquire();
                    Lease _ = store.lease(rig.stream).read(tensors.get(2)).acquire()) {
                  served.set(true);
                }
                return true;
              });
      assertThatThrownBy(() -> rig.touch(tensors.get(3)))
          .isInstanceOfSatisfying(
              OutOfBudgetException.class, e -> assertThat(e.isRetriable()).isTrue());
    }
    try (Lease _ = store.lease(rig.stream).read(tensors.get(0)).acquire()) {
      assertThat(served).isTrue();
      rig.touch(tensors.get(3));
    }
    assertThat(other.join()).isTrue();
  }

  @Test
  void anInterruptEndsAWaitAndLeavesNothingHeld() {
    Tensor tensor = rig.zeros("x", KIB);
    try (Lease _ =
        Rig.onOtherThread(() -> store.lease(rig.stream).update(tensor).acquire()).join()) {
      Thread.currentThread().interrupt();
      assertThatThrownBy(() -> rig.touch(tensor)).isInstanceOf(CancellationException.class);
      assertThat(Thread.interrupted()).isTrue();
    }
    rig.write(tensor, noise(1, KIB));
  }

  @Test
  void closeWithOpenLeaseNamesTheTensorAndFreesNothing() {
    Tensor tensor = rig.computed("precious", noise(1, KIB));
    try (Lease _ = store.lease(rig.stream).read(tensor).acquire()) {
      for (Runnable close :
          List.<Runnable>of(
              tensor::close, rig.scope::close, store::closeAllTensors, rig.store::stop)) {
        assertThatIllegalStateException()
            .isThrownBy(close::run)
            .withMessageContaining("'precious'");
      }
    }
    assertThat(rig.copiedOut(tensor)).isEqualTo(noise(1, KIB));
  }

  @Test
  void closedAndForeignHandlesAreRefused() {
    Tensor tensor = rig.zeros("x", KIB);
    LeaseRequest<Lease> request = store.lease(rig.stream).read(tensor);
    Lease lease = request.acquire();
    assertThatIllegalArgumentException().isThrownBy(() -> lease.memory(rig.zeros("y", KIB)));
    lease.close();
    lease.close();
    assertThatIllegalStateException().isThrownBy(() -> lease.memory(tensor));
    tensor.close();
    tensor.close();
    assertThatIllegalStateException().isThrownBy(request::acquire);
    try (Rig other = new Rig(_ -> {})) {
      Tensor foreign = other.zeros("foreign", KIB);
      assertThatIllegalArgumentException().isThrownBy(() -> rig.touch(foreign));
      assertThatIllegalArgumentException().isThrownBy(() -> store.lease(other.stream).acquire());
      assertThat(store.contains(foreign)).isFalse();
    }
  }

  @Test
  void aTensorLargerThanTheBudgetIsUsedInTiles() {
    Tensor table =
        rig.scope.create(
            "table",
            ElementType.FLOAT32,
            Shape.of(10_000, 300),
            Source.of(noise(1, 12_000_000)),
            TensorOptions.defaults());
    byte[] expected = noise(1, 12_000_000);
    Tensor tile = table.rows(4001, 1000);
    assertThat(tile.shape()).isEqualTo(Shape.of(1000, 300));
    assertThat(rig.seenByKernel(tile))
        .isEqualTo(Arrays.copyOfRange(expected, 4001 * 1200, 5001 * 1200));
    assertThat(store.statistics().bytesToDevice()).isEqualTo(1_200_000);
    assertThat(store.statistics().device().storedBytes()).isEqualTo(1_200_000);

    rig.write(table.rows(9000, 3), noise(2, 3600));
    store.evictAll();
    assertThat(store.statistics().bytesFromDevice()).isEqualTo(3600);
    System.arraycopy(noise(2, 3600), 0, expected, 9000 * 1200, 3600);
    assertThat(rig.copiedOut(table)).isEqualTo(expected);
  }

  @Test
  void rangesExcludeOnlyWhereTheyOverlap() {
    Tensor tensor = rig.computed("x", noise(1, 4 * KIB));
    try (Lease _ = store.lease(rig.stream).update(tensor.range(0, KIB)).acquire()) {
      store.lease(rig.stream).update(tensor.range(KIB, 5)).acquire().close();
      assertThat(store.lease(rig.stream).read(tensor.range(KIB - 1, 2)).tryAcquire()).isEmpty();
    }
    assertThatIllegalArgumentException()
        .isThrownBy(() -> store.lease(rig.stream).read(tensor).write(tensor.range(0, 1)));
    assertThatThrownBy(() -> tensor.range(4 * KIB, 1))
        .isInstanceOf(IndexOutOfBoundsException.class);
  }

  @Test
  void rangesPastFourGibibytesWork() {
    Tensor tensor = rig.zeros("vast", 1L << 40);
    for (long start : new long[] {(1L << 31) - 100, (1L << 32) - 100, (1L << 40) - KIB}) {
      rig.write(tensor.range(start, KIB), noise(start, KIB));
      store.evictAll();
      assertThat(rig.seenByKernel(tensor.range(start, KIB))).isEqualTo(noise(start, KIB));
      assertThat(rig.copiedOut(tensor.range(start, KIB))).isEqualTo(noise(start, KIB));
    }
  }

  @Test
  void aHostLeaseReadsAndUpdatesWithoutTheDevice() {
    Tensor tensor = rig.backed("x", Source.of(noise(1, 6 * MIB)));
    try (HostLease lease = store.leaseOnHost().update(tensor).acquire()) {
      assertThat(lease.segment(tensor).toArray(ValueLayout.JAVA_BYTE)).isEqualTo(noise(1, 6 * MIB));
      lease.segment(tensor).copyFrom(MemorySegment.ofArray(noise(2, 6 * MIB)));
    }
    try (HostLease lease = store.leaseOnHost().read(tensor).acquire()) {
      assertThat(lease.segment(tensor).isReadOnly()).isTrue();
    }
    assertThat(rig.pool.statistics().peakReservedBytes()).isZero();
    assertThat(rig.seenByKernel(tensor.range(0, MIB)))
        .isEqualTo(Arrays.copyOf(noise(2, 6 * MIB), MIB));
  }

  @Test
  void aHostLeaseTooLargeSaysWhatWouldDo() {
    LeaseRequest<HostLease> request = store.leaseOnHost().write(rig.zeros("x", 60 * MIB));
    assertThatThrownBy(request::acquire)
        .isInstanceOf(OutOfBudgetException.class)
        .hasMessageContainingAll("64 MiB", "60 MiB");
    try (Rig larger = new Rig(options -> options.host = request.sufficientBudgetBytes())) {
      larger.store.leaseOnHost().write(larger.zeros("x", 60 * MIB)).acquire().close();
    }
  }
}
