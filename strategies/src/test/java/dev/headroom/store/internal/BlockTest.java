package dev.headroom.store.internal;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import dev.headroom.api.DeviceException;
import dev.headroom.api.DeviceStream;
import dev.headroom.api.ElementType;
import dev.headroom.api.Lease;
import dev.headroom.api.Shape;
import dev.headroom.api.Tensor;
import dev.headroom.api.Tier;
import dev.headroom.backend.host.Host;
import dev.headroom.store.LeaseRequest;
import dev.headroom.store.Source;
import dev.headroom.store.TensorOptions;
import dev.headroom.store.forecast.SchedulePolicy;
import dev.headroom.store.move.Machinery;
import dev.headroom.store.table.Body;
import dev.headroom.store.table.Tiles;
import java.io.IOException;
import java.lang.foreign.MemorySegment;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.concurrent.CancellationException;
import java.util.concurrent.CountDownLatch;
import java.util.concurrent.FutureTask;
import java.util.function.Consumer;
import java.util.function.Predicate;
import org.junit.jupiter.api.AutoClose;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.Timeout;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.ValueSource;

/** What blocks cost, and whom they keep waiting. {@link BlockModelTest} compares their values. */
@Timeout(20)
class BlockTest {
  private static final long[] CUBE = Grid.at(32, 32, 32);

  private final Grid grid = new Grid(1, 64, 128, 128);
  @AutoClose private final Rig rig = new Rig(_ -> {});

  private long uploaded() {
    return rig.store.statistics().bytesToDevice();
  }

  private long downloaded() {
    return rig.store.statistics().bytesFromDevice();
  }

  private void forEachCube(Consumer<long[]> action) {
    for (long z = 0; z < 64; z += 32) {
      for (long y = 0; y < 128; y += 32) {
        for (long x = 0; x < 128; x += 32) {
          action.accept(Grid.at(z, y, x));
        }
      }
    }
  }

  @Test
  void aBlockMovesAndHoldsOnlyItsOwnBytes() {
    Tensor block = grid.copiedInto(rig).block(Grid.at(3, 5, 7), CUBE);

    assertThat(block.shape()).isEqualTo(Shape.of(CUBE));
    assertThat(rig.seenByKernel(block)).isEqualTo(grid.get(Grid.at(3, 5, 7), CUBE));
    assertThat(rig.seenByKernel(block)).isEqualTo(grid.get(Grid.at(3, 5, 7), CUBE));
    assertThat(uploaded()).isEqualTo(block.byteSize());
    assertThat(rig.store.statistics().device().storedBytes()).isEqualTo(block.byteSize());
    assertThat(rig.store.isResident(block)).isTrue();
    assertThat(rig.store.evict(block)).isTrue();
    assertThat(rig.store.tierOf(block)).contains(Tier.HOST);
    assertThat(downloaded()).isZero();
  }

  @Test
  void viewsOfViewsNameTheSameElements() {
    Tensor tensor = grid.copiedInto(rig);
    Tensor direct = tensor.block(Grid.at(12, 9, 20), Grid.at(4, 5, 6));
    Tensor nested =
        tensor
            .rows(10, 20)
            .block(Grid.at(1, 4, 8), Grid.at(9, 30, 40))
            .block(Grid.at(0, 5, 12), Grid.at(9, 5, 6))
            .rows(1, 4);

    assertThat(nested.sharesStorageWith(direct)).isTrue();
    assertThat(
            tensor
                .block(Grid.at(5, 0, 0), Grid.at(2, 128, 128))
                .sharesStorageWith(tensor.rows(5, 2)))
        .isTrue();
    try (Lease lease = rig.store.lease(rig.stream).read(direct).acquire()) {
      assertThat(lease.memory(nested).byteSize()).isEqualTo(120);
    }
    assertThat(rig.copiedOut(nested.range(7, 50)))
        .isEqualTo(Arrays.copyOfRange(grid.get(Grid.at(12, 9, 20), Grid.at(4, 5, 6)), 7, 57));
    assertThat(rig.seenByKernel(tensor.block(Grid.at(64, 3, 3), Grid.at(0, 5, 5)))).isEmpty();
  }

  @ParameterizedTest
  @ValueSource(strings = {"host", "source", "changed blocks"})
  void halosComeFromTheNeighboursOnTheDevice(String place) {
    Tensor tensor = place.equals("source") ? grid.backedIn(rig) : grid.copiedInto(rig);
    if (place.equals("changed blocks")) {
      forEachCube(at -> rig.write(tensor.block(at, CUBE), grid.scramble(at, CUBE, at[2])));
      rig.store.evict(tensor);
    }

    forEachCube(
        inner -> {
          long[] origin = new long[3];
          long[] extent = new long[3];
          for (int axis = 0; axis < 3; axis++) {
            origin[axis] = Math.max(0, inner[axis] - 2);
            extent[axis] = Math.min(grid.sizes()[axis], inner[axis] + 34) - origin[axis];
          }
          assertThat(rig.seenByKernel(tensor.block(origin, extent)))
              .isEqualTo(grid.get(origin, extent));
        });
    assertThat(uploaded()).isEqualTo(tensor.byteSize());
  }

  @ParameterizedTest
  @CsvSource({"256, 64, false", "256, 64, true", "512, 61, false", "512, 64, true"})
  void slabsWithHalosUploadAVolumeOfEightBudgetsOnceInEachPass(
      int planes, int side, boolean isDeclared) {
    Grid volume = new Grid(2, planes, side, 4L * side);
    try (Rig tight =
        new Rig(
            options -> {
              options.device = volume.bytes().length / 8;
              options.eviction = new SchedulePolicy();
            })) {
      Tensor in = volume.copiedInto(tight);
      Tensor out =
          tight.scope.create("out", ElementType.UINT8, in.shape(), null, TensorOptions.defaults());
      List<LeaseRequest<Lease>> pass = new ArrayList<>();
      for (int z = 0; z < planes; z += 8) {
        int from = Math.max(0, z - 4);
        pass.add(
            tight
                .store
                .lease(tight.stream)
                .read(in.rows(from, Math.min(planes, z + 12) - from))
                .write(out.rows(z, 8)));
      }
      if (isDeclared) {
        tight.store.declareOrder(tight.stream, pass);
      }
      for (int i = 0; i < 4 * pass.size(); i++) {
        try (Lease lease = pass.get(i % pass.size()).acquire()) {
          lease.memory(out.rows(8L * (i % pass.size()), 8));
        }
      }
      assertThat(tight.store.statistics().bytesToDevice())
          .isLessThan(4 * in.byteSize() * 103 / 100);
    }
  }

  @Test
  void blocksAndTheWholeTakeTurnsWithoutLeavingTheDevice() {
    Tensor tensor = grid.zerosIn(rig);
    for (int round = 0; round < 2; round++) {
      int seed = round;
      forEachCube(
          origin ->
              rig.write(tensor.block(origin, CUBE), grid.scramble(origin, CUBE, seed + origin[1])));
      assertThat(rig.seenByKernel(tensor)).isEqualTo(grid.bytes());
      assertThat(rig.seenByKernel(tensor.block(Grid.at(9, 9, 9), CUBE)))
          .isEqualTo(grid.get(Grid.at(9, 9, 9), CUBE));
    }
    assertThat(uploaded() + downloaded()).isZero();
  }

  @Test
  void aBlockThatIsUpdatedOftenIsDownloadedOnce() {
    Tensor tensor = grid.copiedInto(rig);
    Tensor block = tensor.block(Grid.at(1, 2, 3), CUBE);
    for (int i = 0; i < 5; i++) {
      rig.write(block, grid.scramble(Grid.at(1, 2, 3), CUBE, i));
    }
    rig.store.evict(tensor);

    assertThat(rig.copiedOut(tensor)).isEqualTo(grid.bytes());
    assertThat(downloaded()).isEqualTo(block.byteSize());
  }

  @Test
  void copyingABlockOutOfAResidentTensorDownloadsOnlyTheBlock() {
    Tensor tensor = grid.zerosIn(rig);
    rig.write(tensor, grid.scramble(Grid.at(0, 0, 0), grid.sizes(), 2));

    assertThat(rig.copiedOut(tensor.block(Grid.at(1, 2, 3), CUBE)))
        .isEqualTo(grid.get(Grid.at(1, 2, 3), CUBE));
    assertThat(downloaded()).isEqualTo(32 * 32 * 32);
  }

  @Test
  void updatingByBlocksNeedsNoSecondCopyOnTheHost() {
    try (Rig tight =
        new Rig(
            options -> {
              options.device = 128 * Rig.KIB;
              options.host = 1400 * Rig.KIB;
            })) {
      Tensor tensor = grid.copiedInto(tight);
      for (int round = 0; round < 3; round++) {
        int seed = round;
        forEachCube(
            origin ->
                tight.write(
                    tensor.block(origin, CUBE), grid.scramble(origin, CUBE, seed + origin[2])));
      }
      assertThat(tight.copiedOut(tensor)).isEqualTo(grid.bytes());
    }
  }

  @Test
  void onlyBlocksThatShareAnElementExcludeEachOther() {
    Tensor tensor = grid.copiedInto(rig);
    Predicate<Tensor> isFree =
        view ->
            Rig.onOtherThread(() -> rig.store.lease(rig.stream).read(view).tryAcquire())
                .join()
                .stream()
                .peek(Lease::close)
                .findAny()
                .isPresent();
    try (Lease _ =
        rig.store.lease(rig.stream).update(tensor.block(Grid.at(0, 0, 32), CUBE)).acquire()) {
      assertThat(tensor.block(Grid.at(0, 0, 0), CUBE)).matches(isFree);
      assertThat(tensor.block(Grid.at(0, 0, 64), CUBE)).matches(isFree);
      assertThat(tensor.range(64, 96)).matches(isFree);
      assertThat(tensor.range(64, 97)).matches(isFree.negate());
      assertThat(tensor.block(Grid.at(31, 31, 1), CUBE)).matches(isFree.negate());
      assertThat(tensor).matches(isFree.negate());
    }
  }

  @Test
  void foldingABlockLeavesAReaderBetweenItsRowsOnTheDevice() {
    try (Rig spilling = new Rig(options -> options.disk = 16 * Rig.MIB)) {
      Tensor tensor = grid.copiedInto(spilling);
      Tensor block = tensor.block(Grid.at(0, 0, 0), CUBE);
      Tensor between = tensor.range(64 * 128, 32 * 128);
      spilling.seenByKernel(tensor);
      spilling.write(block, grid.scramble(Grid.at(0, 0, 0), CUBE, 1));
      spilling.store.spill(block).join();

      try (var _ = spilling.store.lease(spilling.stream).read(between).acquire()) {
        long before = spilling.store.statistics().bytesToDevice();

        assertThat(spilling.seenByKernel(tensor)).isEqualTo(grid.bytes());
        assertThat(spilling.store.statistics().bytesToDevice() - before)
            .isLessThanOrEqualTo(tensor.byteSize() - between.byteSize());
      }
    }
  }

  @Test
  void aLoadThatOutlivesItsLeaseReadsNothingThatAnotherLeaseIsWriting() throws Exception {
    CountDownLatch isReading = new CountDownLatch(1);
    CountDownLatch mayGoOn = new CountDownLatch(1);
    Source bytes = Source.of(grid.bytes());
    Source slowAtFirst =
        new Source() {
          @Override
          public long byteSize() {
            return bytes.byteSize();
          }

          @Override
          public void read(long offset, MemorySegment target) throws IOException {
            if (offset == 0) {
              isReading.countDown();
              Rig.await(mayGoOn);
            }
            bytes.read(offset, target);
          }
        };
    Tensor tensor =
        rig.scope.create(
            "slow",
            ElementType.UINT8,
            Shape.of(grid.sizes()),
            slowAtFirst,
            TensorOptions.defaults());
    Tensor block = tensor.block(Grid.at(0, 0, 0), CUBE);
    FutureTask<Void> asking = new FutureTask<>(() -> rig.touch(block), null);
    Thread asker = Thread.ofPlatform().start(asking);
    isReading.await();
    asker.interrupt();
    assertThatThrownBy(asking::get).hasCauseInstanceOf(CancellationException.class);

    try (var _ = rig.store.lease(rig.stream).update(tensor.rows(16, 16)).acquire()) {
      mayGoOn.countDown();
      Machinery with = rig.store.core.with;
      try (var _ = with.guard.enter()) {
        while (with.filler.isLoading()) {
          with.await(Tier.DISK);
        }
      }
      assertThat(downloaded()).isZero();
    }
    assertThat(rig.seenByKernel(block)).isEqualTo(grid.get(Grid.at(0, 0, 0), CUBE));
  }

  @Test
  void aFailedKernelLosesItsBlockAndNotTheBytesBetweenItsRows() {
    Tensor tensor = grid.copiedInto(rig);
    Tensor broken = tensor.block(Grid.at(0, 0, 32), CUBE);
    DeviceStream failing = rig.device.newStream();
    try (Lease lease = rig.store.lease(failing).update(broken).acquire()) {
      MemorySegment memory = Host.segment(lease, broken);
      Host.launch(failing, () -> memory.fill((byte) 1).asSlice(-1));
    }
    rig.store.evict(tensor);
    assertThatThrownBy(failing::synchronize).isInstanceOf(DeviceException.class);
    rig.write(tensor.block(Grid.at(0, 0, 16), CUBE), grid.scramble(Grid.at(0, 0, 16), CUBE, 3));

    assertThat(rig.seenByKernel(tensor.block(Grid.at(0, 0, 8), CUBE)))
        .isEqualTo(grid.get(Grid.at(0, 0, 8), CUBE));
    assertThat(rig.seenByKernel(tensor.block(Grid.at(0, 0, 64), CUBE)))
        .isEqualTo(grid.get(Grid.at(0, 0, 64), CUBE));
    assertThatThrownBy(() -> rig.touch(broken))
        .isInstanceOf(DeviceException.class)
        .hasMessageContaining("lost");
    rig.write(broken, grid.scramble(Grid.at(0, 0, 32), CUBE, 4));
    assertThat(rig.seenByKernel(tensor)).isEqualTo(grid.bytes());
  }

  @Test
  @Timeout(120) // Each of its 32,768 rows is downloaded by itself.
  void aDiscardedTensorThatIsWrittenAgainInBlocksEndsInFewPieces() {
    Tensor tensor = grid.zerosIn(rig);
    rig.store.discard(tensor);
    forEachCube(
        origin ->
            rig.write(
                tensor.block(origin, CUBE), grid.scramble(origin, CUBE, origin[1] + origin[2])));

    assertThat(rig.seenByKernel(tensor)).isEqualTo(grid.bytes());
    try (var _ = rig.store.core.monitor.enter()) {
      Body body = rig.store.own(tensor).entry().body();
      assertThat(body.blocksIn(body.whole())).hasSizeLessThan(40);
    }
  }

  @Test
  void aBadBlockNamesItsCause() {
    Tensor tensor = grid.zerosIn(rig);
    assertThatThrownBy(() -> tensor.block(Grid.at(0, 100, 0), CUBE))
        .isInstanceOf(IndexOutOfBoundsException.class)
        .hasMessageContainingAll("'grid'", "[0, 100, 0]", "[64, 128, 128]", "axis 1");
    assertThatThrownBy(() -> tensor.block(Grid.at(1, 0, 0), Grid.at(Long.MAX_VALUE, 1, 1)))
        .isInstanceOf(IndexOutOfBoundsException.class);
    assertThatThrownBy(() -> tensor.block(Grid.at(0, 0), CUBE))
        .hasMessageContaining("needs 3 indexes");
    assertThatThrownBy(
            () ->
                rig.store
                    .lease(rig.stream)
                    .read(tensor.block(Grid.at(0, 0, 0), CUBE))
                    .write(tensor.block(Grid.at(0, 0, 31), CUBE)))
        .hasMessageContainingAll("[0:32, 0:32, 0:32]", "[0:32, 0:32, 31:63]", "overlap");
  }

  @Test
  void aBlockOfAQuantisedTensorHoldsWholeGroups() {
    Grid packed = new Grid(5, 8, 4 * 18);
    Tensor tensor =
        rig.scope.create(
            "q",
            new ElementType("q4_0", 32, 18),
            Shape.of(8, 128),
            Source.of(packed.bytes()),
            TensorOptions.defaults());

    assertThat(rig.seenByKernel(tensor.block(Grid.at(2, 32), Grid.at(3, 64))))
        .isEqualTo(packed.get(Grid.at(2, 18), Grid.at(3, 36)));
    assertThatThrownBy(() -> tensor.block(Grid.at(2, 16), Grid.at(3, 64)))
        .hasMessageContaining("blocks of 32");
  }

  @Test
  void blocksThatHaveLeftAreForgotten() {
    Tensor tensor = grid.copiedInto(rig);
    for (int i = 0; i < 2000; i++) {
      Tensor block = tensor.block(Grid.at(i % 32, i / 32, 0), CUBE);
      rig.touch(block);
      rig.store.evict(block);
    }
    try (var _ = rig.store.core.monitor.enter()) {
      assertThat(Tiles.of(rig.store.own(tensor).entry())).hasSizeLessThan(100);
    }
  }
}
