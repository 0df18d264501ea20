package dev.headroom.store.internal;

import static dev.headroom.store.internal.Rig.KIB;
import static dev.headroom.store.internal.Rig.MIB;
import static dev.headroom.store.internal.Rig.noise;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;
import static org.assertj.core.api.Assertions.catchThrowable;

import dev.headroom.api.DataException;
import dev.headroom.api.OutOfBudgetException;
import dev.headroom.api.Tensor;
import dev.headroom.api.Tier;
import dev.headroom.store.HostLease;
import dev.headroom.store.Sink;
import dev.headroom.store.Source;
import java.io.IOException;
import java.lang.foreign.Arena;
import java.lang.foreign.MemorySegment;
import java.lang.foreign.ValueLayout;
import java.nio.file.Path;
import java.util.Arrays;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.CountDownLatch;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.function.Predicate;
import java.util.stream.IntStream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

class LowerTiersTest {
  private static final int SIZE = 256 * KIB;

  @TempDir Path folder;
  private final FaultyChannel disk = new FaultyChannel();

  private Rig spilling(long diskBudget) {
    return new Rig(
        options -> {
          options.device = MIB;
          options.host = MIB;
          options.disk = diskBudget;
          options.folder = folder;
          options.opener = disk::openIn;
        });
  }

  private static List<Tensor> compute(Rig rig, int count) {
    return IntStream.range(0, count).mapToObj(i -> rig.computed("t" + i, noise(i, SIZE))).toList();
  }

  /** Computes tensors until that fails, and returns the failure. Those before it are whole. */
  private static Throwable overfill(Rig rig) {
    Throwable failure = catchThrowable(() -> compute(rig, 100));
    List<Tensor> tensors = rig.store.tensors();
    for (int i = 0; i < tensors.size() - 1; i++) {
      assertThat(rig.copiedOut(tensors.get(i))).isEqualTo(noise(i, SIZE));
    }
    return failure;
  }

  @Test
  void aTensorIsFollowedDownTheTiersAndComesBackWhole() {
    try (Rig rig = spilling(4 * MIB)) {
      assertThat(rig.store.tierOf(rig.zeros("unused", SIZE))).isEmpty();
      Tensor tensor = compute(rig, 1).getFirst();
      assertThat(rig.store.tierOf(tensor)).contains(Tier.DEVICE);
      rig.store.evict(tensor);
      assertThat(rig.store.tierOf(tensor)).contains(Tier.HOST);
      assertThat(rig.store.spill(tensor).join()).isTrue();
      assertThat(rig.store.tierOf(tensor)).contains(Tier.DISK);
      assertThat(rig.store.statistics().host().storedBytes()).isZero();
      assertThat(rig.seenByKernel(tensor)).isEqualTo(noise(0, SIZE));
    }
  }

  @Test
  void aTensorThatTheDiskCannotTakeStaysOnTheHost() {
    try (Rig rig = spilling(0)) {
      Tensor tensor = compute(rig, 1).getFirst();
      assertThat(rig.store.spill(tensor).join()).isFalse();
      assertThat(rig.store.tierOf(tensor)).contains(Tier.HOST);
      assertThat(rig.copiedOut(tensor)).isEqualTo(noise(0, SIZE));
    }
  }

  @Test
  void pinnedMemoryIsRoundedToPagesAndNotToPowersOfTwo() {
    try (Rig rig =
        new Rig(
            options -> {
              options.device = 256 * MIB;
              options.host = 512 * MIB;
            })) {
      long staging = rig.store.statistics().host().reservedBytes();
      Tensor tensor = rig.zeros("x", 129_500_000);
      rig.store.lease(rig.stream).update(tensor).acquire().close();
      rig.store.evict(tensor);
      assertThat(rig.store.statistics().host().reservedBytes() - staging)
          .isBetween(129_500_000L - 4096, 129_500_000L + 4096);
      rig.store.closeAllTensors();
      assertThat(rig.store.statistics().host().reservedBytes()).isEqualTo(staging);
    }
  }

  @Test
  void withoutADiskAFullHostIsNamedAndLosesNothing() {
    try (Rig rig = spilling(0)) {
      assertThat(overfill(rig))
          .isInstanceOf(OutOfBudgetException.class)
          .hasMessageContainingAll("host budget of 1 MiB", "no disk budget");
      assertThat(rig.store.tensors()).hasSize(4 + 3 + 1);
    }
  }

  @Test
  void copiesOfResidentTensorsMakeWayWhenTheHostIsFull() {
    try (Rig rig = spilling(0)) {
      List<Tensor> tensors = compute(rig, 6);
      for (int i = 0; i < 30; i++) {
        assertThat(rig.seenByKernel(tensors.get(i % 6))).isEqualTo(noise(i % 6, SIZE));
      }
    }
  }

  @Test
  void aCopyGoesStraightToTheDeviceIfOnlyThatHasRoom() {
    try (Rig rig = new Rig(options -> options.host = 128 * KIB)) {
      assertThat(rig.seenByKernel(rig.holding("x", noise(1, 3 * MIB))))
          .isEqualTo(noise(1, 3 * MIB));
      assertThatThrownBy(() -> rig.holding("y", noise(2, 3 * MIB)))
          .hasCauseInstanceOf(OutOfBudgetException.class);
    }
  }

  @Test
  void aSpentDiskBudgetIsNamedAndLosesNothing() {
    try (Rig rig = spilling(2 * MIB)) {
      assertThat(overfill(rig))
          .isInstanceOf(OutOfBudgetException.class)
          .hasMessageContaining("disk budget of 2 MiB");
    }
  }

  @Test
  void aFullDiskIsNamedLosesNothingAndCanRecover() {
    disk.capacity = MIB + 1000;
    try (Rig rig = spilling(64 * MIB)) {
      assertThat(overfill(rig))
          .isInstanceOf(DataException.class)
          .hasMessageContainingAll("No space left", folder.toString());
      rig.checkBooks();
      disk.capacity = Long.MAX_VALUE;
      assertThat(rig.seenByKernel(rig.store.tensors().getFirst())).isEqualTo(noise(0, SIZE));
    }
  }

  @Test
  void shortWritesAreCompleted() {
    disk.longestWrite = 1000;
    try (Rig rig = spilling(64 * MIB)) {
      assertThat(rig.seenByKernel(compute(rig, 16).getFirst())).isEqualTo(noise(0, SIZE));
      assertThat(rig.store.statistics().bytesFromDisk()).isEqualTo(SIZE);
    }
  }

  @ParameterizedTest
  @ValueSource(booleans = {false, true})
  void pinnedMemoryThatTheDiskCannotUseIsTriedOnceAndThenGoneAround(boolean onlyReadsFail) {
    // All threads can reach the driver's memory, and only one that of a detour.
    Thread anyOther = new Thread(() -> {});
    AtomicInteger refusals = new AtomicInteger();
    Predicate<MemorySegment> isPinned =
        memory -> memory.isAccessibleBy(anyOther) && refusals.incrementAndGet() > 0;
    // Its pages are longer than the buffer of the detour, and its last one is not whole.
    byte[] contents = noise(1, 3 * MIB + 300 * KIB + 5);
    try (Rig rig =
        new Rig(
            options -> {
              options.disk = 16 * MIB;
              options.folder = folder;
              options.opener = disk::openIn;
            })) {
      Tensor tensor = rig.computed("t", contents);
      disk.isBadAddress = onlyReadsFail ? _ -> false : isPinned;
      assertThat(rig.store.spill(tensor).join()).isTrue();
      disk.isBadAddress = isPinned;

      assertThat(Arrays.mismatch(rig.seenByKernel(tensor), contents)).isEqualTo(-1);
      assertThat(rig.store.statistics().bytesFromDisk()).isEqualTo(contents.length);
      int refused = refusals.get();
      assertThat(refused).isPositive();
      assertThat(rig.store.spill(rig.computed("u", noise(2, MIB))).join()).isTrue();
      assertThat(refusals).hasValue(refused);
    }
  }

  @Test
  void aCorruptBlockNamesItsTensorAndSparesTheOthers() {
    try (Rig rig = spilling(64 * MIB)) {
      List<Tensor> tensors = compute(rig, 16);
      disk.corruptOffset = 5;
      assertThatThrownBy(() -> rig.touch(tensors.getFirst()))
          .isInstanceOf(DataException.class)
          .hasMessageContainingAll("'t0'", "corrupt");
      for (int i = 1; i < tensors.size(); i++) {
        assertThat(rig.seenByKernel(tensors.get(i))).isEqualTo(noise(i, SIZE));
      }
    }
  }

  @Test
  void aReadErrorIsNamedAndTheNextLeaseTriesAgain() {
    try (Rig rig = spilling(64 * MIB)) {
      Tensor first = compute(rig, 16).getFirst();
      disk.readsFail = true;
      rig.store.prefetch(List.of(first));
      assertThatThrownBy(() -> rig.touch(first))
          .isInstanceOf(DataException.class)
          .hasMessageContaining("Input/output error");
      rig.checkBooks();
      disk.readsFail = false;
      assertThat(rig.seenByKernel(first)).isEqualTo(noise(0, SIZE));
    }
  }

  @Test
  void aSlowDiskHoldsUpOnlyThoseWhoNeedItAndTheyShareTheRead() {
    try (Rig rig = spilling(64 * MIB)) {
      List<Tensor> tensors = compute(rig, 16);
      rig.store.evict(tensors.get(12));
      rig.checkBooks();
      CountDownLatch gate = new CountDownLatch(1);
      disk.beforeRead = () -> Rig.await(gate);
      CompletableFuture<byte[]> one = Rig.untilBlocked(() -> rig.seenByKernel(tensors.getFirst()));
      CompletableFuture<byte[]> other =
          Rig.untilBlocked(() -> rig.seenByKernel(tensors.getFirst()));
      assertThat(rig.seenByKernel(tensors.getLast())).isEqualTo(noise(15, SIZE));
      gate.countDown();
      assertThat(one.join()).isEqualTo(noise(0, SIZE)).isEqualTo(other.join());
      assertThat(rig.store.statistics().bytesToDevice()).isEqualTo(SIZE);
    }
  }

  @Test
  void smallTensorsShareTheDiskAndGiveItBack() throws IOException {
    try (Rig rig = spilling(64 * KIB)) {
      for (int round = 0; round < 3; round++) {
        List<Tensor> tensors = IntStream.range(0, 400).mapToObj(i -> spilled(rig, i)).toList();
        for (int i = 0; i < tensors.size(); i++) {
          assertThat(rig.copiedOut(tensors.get(i))).isEqualTo(small(i));
        }
        tensors.forEach(Tensor::close);
      }
      assertThat(disk.size()).isBetween(32L * KIB, 48L * KIB);
    }
  }

  @Test
  void aFullDiskLosesNoSmallTensorThatWasSpilledBefore() {
    disk.capacity = 4 * KIB + 1000;
    try (Rig rig = spilling(MIB)) {
      assertThatThrownBy(() -> IntStream.range(0, 400).forEach(i -> spilled(rig, i)))
          .hasCauseInstanceOf(DataException.class);
      disk.capacity = Long.MAX_VALUE;
      List<Tensor> tensors = rig.store.tensors();
      assertThat(rig.store.spill(tensors.getLast()).join()).isTrue();
      for (int i = 0; i < tensors.size(); i++) {
        assertThat(rig.copiedOut(tensors.get(i))).isEqualTo(small(i));
      }
    }
  }

  private static byte[] small(int index) {
    return noise(index, 1 + index * 7 % 200);
  }

  private static Tensor spilled(Rig rig, int index) {
    Tensor tensor = rig.computed("t" + index, small(index));
    assertThat(rig.store.spill(tensor).join()).isTrue();
    return tensor;
  }

  @Test
  void spaceOnDiskIsReused() throws IOException {
    try (Rig rig = spilling(64 * MIB)) {
      List<Tensor> tensors = compute(rig, 16);
      for (int round = 0; round < 10; round++) {
        tensors.forEach(tensor -> rig.write(tensor, noise(99, SIZE)));
      }
      assertThat(rig.store.statistics().bytesToDisk()).isGreaterThan(20 * MIB);
      assertThat(disk.size()).isLessThanOrEqualTo(16 * SIZE);
    }
  }

  @Test
  void aTensorLargerThanTheHostBudgetPassesThroughToANamelessFile() {
    try (Rig rig =
        new Rig(
            options -> {
              options.host = 256 * KIB;
              options.disk = 64 * MIB;
              options.folder = folder;
            })) {
      Tensor tensor = rig.computed("x", noise(1, 3 * MIB + 17));
      // An interrupt closes a channel that its thread uses, so the caller's must not reach it.
      rig.store.evict(tensor);
      Thread.currentThread().interrupt();
      try (Arena arena = Arena.ofConfined()) {
        MemorySegment copy = arena.allocate(tensor.byteSize());
        assertThat(rig.store.copyOut(tensor, Sink.of(copy))).isCompleted();
        assertThat(Thread.interrupted()).isTrue();
        assertThat(copy.toArray(ValueLayout.JAVA_BYTE)).isEqualTo(noise(1, 3 * MIB + 17));
      }
      assertThat(rig.seenByKernel(tensor)).isEqualTo(noise(1, 3 * MIB + 17));
      if (folder.getFileSystem().supportedFileAttributeViews().contains("posix")) {
        assertThat(folder).isEmptyDirectory();
      }
    }
    assertThat(folder).isEmptyDirectory();
  }

  @Test
  void aFailedDiskDoesNotStopALeaseThatACleanTensorCanMakeRoomFor() {
    disk.capacity = 0;
    try (Rig rig = spilling(64 * MIB)) {
      Tensor dirty = rig.computed("dirty", noise(1, MIB - 64 * KIB));
      for (int i = 0; i < 3; i++) {
        assertThat(rig.seenByKernel(rig.backed("clean" + i, Source.of(noise(i, 60 * KIB)))))
            .isEqualTo(noise(i, 60 * KIB));
      }
      assertThat(rig.copiedOut(dirty)).isEqualTo(noise(1, MIB - 64 * KIB));
    }
  }

  @Test
  void waitingForHostMemoryBehindAKernelHoldsUpNoOneElse() {
    try (Rig rig = new Rig(options -> options.host = 4 * MIB)) {
      CountDownLatch gate = rig.hold(rig.stream);
      Tensor behindKernel = rig.computed("x", noise(1, 3 * MIB));
      rig.store.evict(behindKernel);
      behindKernel.close();
      CompletableFuture<HostLease> waiting =
          Rig.until(
              Thread.State.WAITING,
              rig.store.leaseOnHost().write(rig.zeros("y", 3 * MIB + 64 * KIB))::acquire);
      assertThat(rig.store.tensors()).hasSize(1);
      gate.countDown();
      waiting.join().close();
    }
  }

  @Test
  void aHostLeaseMovesItsOwnSmallRangeOutOfTheWay() {
    try (Rig rig =
        new Rig(
            options -> {
              options.host = 8 * MIB;
              options.disk = 64 * MIB;
            })) {
      Tensor middle = rig.holding("x", noise(1, 6 * MIB)).range(3 * MIB, 4 * KIB);
      try (HostLease lease =
          rig.store.leaseOnHost().read(middle).write(rig.zeros("y", 5 * MIB)).acquire()) {
        assertThat(lease.segment(middle).toArray(ValueLayout.JAVA_BYTE))
            .isEqualTo(Arrays.copyOfRange(noise(1, 6 * MIB), 3 * MIB, 3 * MIB + 4 * KIB));
      }
    }
  }
}
