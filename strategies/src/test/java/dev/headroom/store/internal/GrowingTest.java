package dev.headroom.store.internal;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import dev.headroom.api.DeviceException;
import dev.headroom.api.DeviceMemory;
import dev.headroom.api.ElementType;
import dev.headroom.api.Lease;
import dev.headroom.api.OutOfBudgetException;
import dev.headroom.api.Shape;
import dev.headroom.api.Tensor;
import dev.headroom.backend.host.Host;
import dev.headroom.space.Ledger;
import dev.headroom.store.HostLease;
import dev.headroom.store.LeaseRequest;
import dev.headroom.store.Sink;
import dev.headroom.store.Source;
import dev.headroom.store.TensorOptions;
import java.io.IOException;
import java.lang.foreign.MemorySegment;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Arrays;
import java.util.HashSet;
import java.util.List;
import java.util.Set;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.CountDownLatch;
import java.util.stream.IntStream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.Timeout;
import org.junit.jupiter.api.condition.EnabledOnOs;
import org.junit.jupiter.api.condition.OS;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

/** Tensors that grow, and forks. */
@Timeout(30)
class GrowingTest {
  private static final int ROW = 4 * Rig.KIB;
  private static final byte[] ROWS = Rig.noise(1, 2048 * ROW);

  private static Rig withDevice(long bytes) {
    return new Rig(options -> options.device = bytes);
  }

  private static Tensor growable(TensorScope scope, String name) {
    return scope.createGrowable(
        name, ElementType.UINT8, Shape.of(ROW), 1 << 16, TensorOptions.defaults());
  }

  /** Appends the next of {@link #ROWS}, or others, and returns the address. */
  private static long append(Rig rig, Tensor tensor, int count, byte[] from) {
    long start = tensor.byteSize();
    try (Lease lease = rig.store.lease(rig.stream).append(tensor, count).acquire()) {
      MemorySegment memory = Host.segment(lease, tensor);
      assertThat(memory.byteSize())
          .isEqualTo(tensor.byteSize())
          .isEqualTo(start + (long) count * ROW);
      Host.launch(
          rig.stream,
          () ->
              MemorySegment.copy(
                  MemorySegment.ofArray(from), start, memory, start, (long) count * ROW));
      return memory.address();
    }
  }

  @Test
  void aLeaseOnTheFirstRowsKeepsItsMemoryWhileTheRestJoinThem() {
    try (Rig rig = withDevice(64 * Rig.MIB)) {
      Tensor cache = growable(rig.scope, "cache");
      append(rig, cache, 17);
      rig.store.evict(cache);
      Tensor old = cache.rows(0, 16);
      try (Lease reading = rig.store.lease(rig.stream).read(old).acquire()) {
        DeviceMemory before = reading.memory(old);

        try (Lease all = rig.store.lease(rig.stream).read(cache).acquire()) {
          assertThat(all.memory(cache).deviceAddress()).isEqualTo(before.deviceAddress());
        }

        assertThat(reading.memory(old).byteSize()).isEqualTo(16 * ROW);
        rig.stream.synchronize();
        assertThat(Host.segment(before).mismatch(MemorySegment.ofArray(ROWS))).isEqualTo(16 * ROW);
      }
    }
  }

  private static long append(Rig rig, Tensor tensor, int count) {
    return append(rig, tensor, count, ROWS);
  }

  private static void assertHolds(Rig rig, Tensor tensor, int rows) {
    assertThat(tensor.shape()).isEqualTo(Shape.of(rows, ROW));
    assertThat(Arrays.mismatch(rig.seenByKernel(tensor), Arrays.copyOf(ROWS, rows * ROW)))
        .isEqualTo(-1);
  }

  @Test
  @EnabledOnOs(value = OS.LINUX, disabledReason = "Only there has the host backend virtual memory")
  void withVirtualMemoryCachesThatGrowSideBySideNeverMove() {
    try (Rig rig = withDevice(256 * Rig.MIB)) {
      for (int chat = 0; chat < 3; chat++) {
        Tensor keys = growable(rig.scope, "keys");
        Tensor values = growable(rig.scope, "values");
        Set<Long> addresses = new HashSet<>();
        for (int row = 0; row < 2048; row++) {
          addresses.add(append(rig, keys, 1));
          addresses.add(append(rig, values, 1));
        }
        assertThat(addresses).hasSize(2);
        assertHolds(rig, keys, 2048);
        keys.close();
        values.close();
      }
      assertThat(rig.pool.peakReservedBytes()).isEqualTo(2L * ROWS.length);
      assertThat(rig.store.statistics().bytesFromDevice()).isZero();
    }
  }

  @Test
  void withoutItTheyMoveSeldomAndSpareAtMostAQuarter() {
    try (Rig rig = withDevice(30 * Rig.MIB)) {
      List<Tensor> caches = List.of(growable(rig.scope, "keys"), growable(rig.scope, "values"));
      long copied = 0;
      long address = 0;
      for (int row = 1; row <= 1500; row++) {
        long now = append(rig, caches.getFirst(), 1);
        copied += now == address ? 0 : row;
        address = now;
        append(rig, caches.getLast(), 1);
        assertThat(rig.pool.statistics().liveBytes()).isLessThanOrEqualTo(2L * row * ROW * 5 / 4);
      }
      assertThat(copied).isLessThan(7 * 1500);
      caches.forEach(cache -> assertHolds(rig, cache, 1500));
      assertThat(rig.store.statistics().bytesFromDevice()).isZero();
    }
  }

  @ParameterizedTest
  @CsvSource({
    "2, 8, true",
    "2, 8, false",
    "8, 8, false",
    "1, 8, true",
    "3, 12, false",
    "2, 64, true",
    "8, 64, true",
    "16, 64, false"
  })
  void cachesThatGrowToFillTheBudgetSeldomLeaveTheDevice(
      int count, int mebibytes, boolean inOneLease) {
    long budget = (long) mebibytes * Rig.MIB;
    int rows = (int) (budget / 256 / count / ROW);
    try (Rig rig =
        new Rig(
            options -> {
              options.device = budget;
              options.host = 2 * budget;
            })) {
      List<Tensor> caches =
          IntStream.range(0, count).mapToObj(i -> growable(rig.scope, "cache " + i)).toList();
      for (int step = 0; step < 250; step++) {
        for (List<Tensor> together :
            inOneLease ? List.of(caches) : caches.stream().map(List::of).toList()) {
          LeaseRequest<Lease> request = rig.store.lease(rig.stream);
          together.forEach(cache -> request.append(cache, rows));
          try (Lease lease = request.acquire()) {
            together.forEach(lease::memory);
          }
        }
      }
      assertThat(rig.store.statistics().bytesToDevice()).isLessThan(6 * budget);
    }
  }

  @Test
  void guessingRowsAndDroppingMostOfThemDoesNotMoveACacheEachTime() {
    try (Rig rig = withDevice(8 * Rig.MIB)) {
      Tensor keys = growable(rig.scope, "keys");
      for (int rows = 4; rows <= 1400; rows += 4) {
        append(rig, keys, 16);
        rig.store.truncate(keys, rows);
      }
      assertHolds(rig, keys, 1400);
      assertThat(rig.store.statistics().bytesToDevice()).isLessThan(4 * keys.byteSize());
    }
  }

  @Test
  void aCacheThatIsForkedAfterEachRowReturnsInFewPieces() {
    try (Rig rig = withDevice(4 * Rig.MIB)) {
      Tensor keys = growable(rig.scope, "keys 0");
      for (int row = 1; row <= 200; row++) {
        append(rig, keys, 1);
        keys = rig.scope.fork("keys " + row, keys, TensorOptions.defaults());
        rig.copiedOut(keys.rows(row - 1, 1));
      }
      long pieces = rig.store.statistics().host().hits();
      assertHolds(rig, keys, 200);
      assertThat(rig.store.statistics().host().hits() - pieces).isLessThan(20);
    }
  }

  @Test
  void aCacheThatLeavesAfterEachRowWritesEachBackOnceAndReturnsInFewPieces() {
    try (Rig rig = withDevice(4 * Rig.MIB)) {
      Tensor keys = growable(rig.scope, "keys");
      for (int row = 0; row < 200; row++) {
        append(rig, keys, 1);
        rig.store.evict(keys);
        rig.copiedOut(keys.rows(row, 1));
        rig.checkBooks();
      }
      assertThat(rig.store.statistics().bytesFromDevice()).isEqualTo(200L * ROW);
      long pieces = rig.store.statistics().host().hits();
      assertHolds(rig, keys, 200);
      assertThat(rig.store.statistics().host().hits() - pieces).isLessThan(20);
    }
  }

  @Test
  void rowsThatWereNeverAskedForOrAreTruncatedGoAgain() {
    try (Rig rig = withDevice(Rig.MIB)) {
      TensorScope limited = rig.store.newScope("chat", new Ledger(10L * ROW));
      Tensor keys = growable(limited, "keys");
      Object key = keys.storageKey();
      append(rig, keys, 6);
      try (Lease _ = rig.store.lease(rig.stream).append(keys, 4).acquire()) {
        assertThat(keys.shape()).isEqualTo(Shape.of(10, ROW));
      }
      assertHolds(rig, keys, 6);
      assertThatThrownBy(() -> append(rig, keys, 5))
          .isInstanceOf(OutOfBudgetException.class)
          .hasMessageContaining("chat");
      rig.store.truncate(keys, 2);
      append(rig, keys, 8);
      assertHolds(rig, keys, 10);
      assertThat(keys.storageKey()).isEqualTo(key);
      assertThat(rig.store.statistics().tensorBytes()).isEqualTo(10L * ROW);
    }
  }

  @Test
  void anAppendThatCannotBeServedChangesNothing() {
    try (Rig rig = withDevice(16 * ROW)) {
      Tensor keys =
          rig.scope.createGrowable(
              "keys", ElementType.UINT8, Shape.of(ROW), 20, TensorOptions.defaults());
      append(rig, keys, 15);
      append(rig, keys, 1);
      assertThatThrownBy(() -> append(rig, keys, 1)).isInstanceOf(OutOfBudgetException.class);
      assertThatThrownBy(() -> append(rig, keys, 5))
          .isInstanceOf(IndexOutOfBoundsException.class)
          .hasMessageContaining("16 of its 20 rows");
      assertThatThrownBy(() -> rig.store.lease(rig.stream).append(keys.rows(0, 16), 1))
          .hasMessageContaining("Scope.growable");
      assertThatThrownBy(() -> rig.store.lease(rig.stream).append(keys, 1).write(keys))
          .hasMessageContaining("no other way");
      assertHolds(rig, keys, 16);
    }
  }

  @Test
  void aFailedAppendLosesNoEarlierRowHoweverFarTheCallerIsAhead() {
    try (Rig rig = withDevice(Rig.MIB)) {
      Tensor keys = growable(rig.scope, "keys");
      CountDownLatch gate = rig.hold(rig.stream);
      for (int row = 0; row < 40; row++) {
        append(rig, keys, 1);
      }
      append(rig, keys, 1, new byte[0]);
      gate.countDown();
      assertThatThrownBy(rig.stream::synchronize).isInstanceOf(DeviceException.class);

      assertThatThrownBy(() -> rig.copiedOut(keys)).hasMessageContaining("at bytes " + 40 * ROW);
      rig.store.truncate(keys, 40);
      assertThat(rig.copiedOut(keys)).isEqualTo(Arrays.copyOf(ROWS, 40 * ROW));
    }
  }

  @Test
  void aForkOutlivesSavingTheOriginalOverItsOwnFile(@TempDir Path folder) throws IOException {
    byte[] before = Arrays.copyOf(ROWS, 4 * ROW);
    Path file = Files.write(folder.resolve("rows"), before);
    try (Rig rig = withDevice(Rig.MIB)) {
      Tensor original = rig.backed("rows", Source.ofFile(file, 0, before.length));
      Tensor snapshot = rig.scope.fork("snapshot", original, TensorOptions.defaults());
      rig.write(original, new byte[before.length]);
      rig.store.copyOut(original, Sink.ofFile(file, 0, before.length)).join();
      assertThat(rig.copiedOut(snapshot)).isEqualTo(before);
    }
  }

  @Test
  void aReadThatWaitsBehindAnAppendSeesItsRows() {
    try (Rig rig = withDevice(Rig.MIB)) {
      Tensor keys = growable(rig.scope, "keys");
      LeaseRequest<Lease> read = rig.store.lease(rig.stream).read(keys);
      CompletableFuture<Lease> waiting;
      try (HostLease lease = rig.store.leaseOnHost().append(keys, 1).acquire()) {
        lease.segment(keys).copyFrom(MemorySegment.ofArray(ROWS).asSlice(0, ROW));
        CompletableFuture<Lease> second =
            rig.store.lease(rig.stream).append(keys, 2).acquireAsync();
        waiting = read.acquireAsync();
        var _ =
            second.thenAccept(
                granted -> {
                  try (granted) {
                    granted.memory(keys);
                  }
                });
      }
      try (Lease lease = waiting.join()) {
        assertThat(lease.memory(keys).byteSize()).isEqualTo(3L * ROW);
      }
      rig.store.truncate(keys, 1);
      assertHolds(rig, keys, 1);
    }
  }

  @Test
  void forksHoldOneCopyOfTheirPrefixAndOutliveTheOriginal() {
    try (Rig rig = withDevice(8 * Rig.MIB)) {
      Tensor prefix = growable(rig.scope, "keys");
      CountDownLatch kernel = rig.hold(rig.stream);
      append(rig, prefix, 1000);
      List<Tensor> forks =
          IntStream.range(0, 8)
              .mapToObj(
                  i ->
                      rig.store
                          .newScope("chat " + i, null)
                          .fork("keys", prefix, TensorOptions.defaults()))
              .toList();
      kernel.countDown();
      rig.scope.close();
      for (int i = 0; i < 8; i++) {
        append(rig, forks.get(i), 2, Rig.noise(10 + i, 1002 * ROW));
      }
      rig.store.evictAll();

      assertThat(rig.store.statistics().host().storedBytes()).isEqualTo((1000L + 8 * 2) * ROW);
      rig.write(forks.get(1).rows(3, 1), new byte[ROW]);
      for (int i = 0; i < 8; i++) {
        byte[] expected = Rig.noise(10 + i, 1002 * ROW);
        System.arraycopy(ROWS, 0, expected, 0, 1000 * ROW);
        Arrays.fill(expected, 3 * ROW, (i == 1 ? 4 : 3) * ROW, (byte) 0);
        assertThat(Arrays.mismatch(rig.seenByKernel(forks.get(i)), expected)).isEqualTo(-1);
      }
    }
  }

  @Test
  void aForkDependsOnNoSourceThatMayChangeOrClose() {
    try (Rig rig = withDevice(Rig.MIB)) {
      Grid grid = new Grid(2, 50, 1000);
      byte[] behind = grid.bytes().clone();
      Tensor fromSource = rig.backed("weights", Source.of(behind));
      Tensor inFile = grid.writableIn(rig, new Platter(grid.bytes()));
      Tensor elsewhere =
          rig.store.newScope("other", null).fork("weights", fromSource, TensorOptions.defaults());
      Tensor snapshot = rig.scope.fork("snapshot", inFile, TensorOptions.defaults());
      fromSource.close();
      Arrays.fill(behind, (byte) 0);
      rig.write(inFile, behind);
      inFile.close();

      assertThat(rig.copiedOut(elsewhere)).isEqualTo(grid.bytes());
      assertThat(rig.copiedOut(snapshot)).isEqualTo(grid.bytes());
    }
  }
}
