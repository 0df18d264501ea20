package dev.headroom.store.internal;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatIllegalArgumentException;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import dev.headroom.Headroom;
import dev.headroom.Scope;
import dev.headroom.api.ByteSize;
import dev.headroom.api.DataException;
import dev.headroom.api.DeviceException;
import dev.headroom.api.DeviceStream;
import dev.headroom.api.ElementType;
import dev.headroom.api.Lease;
import dev.headroom.api.Shape;
import dev.headroom.api.Tensor;
import dev.headroom.backend.host.Host;
import dev.headroom.store.Sink;
import dev.headroom.store.Source;
import dev.headroom.store.TensorOptions;
import dev.headroom.store.WritableSource;
import java.io.IOException;
import java.lang.foreign.MemorySegment;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.StandardCopyOption;
import java.time.Duration;
import java.util.Arrays;
import java.util.concurrent.CountDownLatch;
import java.util.function.Supplier;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.Timeout;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.ValueSource;

/** Tensors whose changes go back to their source. */
@Timeout(20)
class WritableTensorTest {
  private static final long[] SLAB = Grid.at(4, 128, 128);
  private static final long[] CUBE = Grid.at(32, 32, 32);

  private final Grid grid = new Grid(1, 128, 128, 128);
  private final byte[] original = grid.bytes().clone();
  private final Platter file = new Platter(original);
  private long diskBytes;

  private Rig newRig() {
    return new Rig(
        options -> {
          options.device = 128 * Rig.KIB;
          options.host = 512 * Rig.KIB;
          options.disk = diskBytes;
        });
  }

  private void updateAll(Rig rig, Tensor tensor, long[] extent) {
    for (long z = 0; z < 128; z += extent[0]) {
      for (long y = 0; y < 128; y += extent[1]) {
        for (long x = 0; x < 128; x += extent[2]) {
          update(rig, tensor, Grid.at(z, y, x), extent);
        }
      }
    }
  }

  private void update(Rig rig, Tensor tensor, long[] origin, long[] extent) {
    Tensor block = tensor.block(origin, extent);
    try (Lease lease = rig.store.lease(rig.stream).update(block).acquire()) {
      MemorySegment memory = Host.segment(lease, block);
      byte[] values = grid.scramble(origin, extent, Arrays.hashCode(origin));
      Host.launch(rig.stream, () -> memory.copyFrom(MemorySegment.ofArray(values)));
    }
  }

  private void assertSaved() {
    assertThat(Arrays.mismatch(file.durable, grid.bytes())).isEqualTo(-1);
  }

  @ParameterizedTest
  @CsvSource({"false,0", "true,0", "false,9000000", "true,9000000"})
  void aFileOfSixteenBudgetsIsDownloadedOnceAndNeverSpilled(boolean inCubes, long disk) {
    diskBytes = disk;
    try (Rig rig = newRig()) {
      Tensor tensor = grid.writableIn(rig, file);
      updateAll(rig, tensor, inCubes ? CUBE : SLAB);
      rig.store.flush(tensor).join();

      assertSaved();
      assertThat(rig.store.statistics().bytesFromDevice()).isEqualTo(tensor.byteSize());
      assertThat(rig.store.statistics().bytesToDisk()).isZero();
      long written = file.bytesWritten.get();
      rig.store.evictAll();
      rig.store.flush(tensor).join();
      assertThat(file.bytesWritten).hasValue(written);
      assertThat(rig.store.statistics().bytesFromDevice()).isEqualTo(tensor.byteSize());
    }
  }

  @ParameterizedTest
  @ValueSource(strings = {"tensor", "scope", "abort", "clear", "runtime"})
  void everyWayOfClosingFlushes(String way) {
    Headroom runtime =
        Headroom.builder().backend(Host.backend()).deviceBudget(ByteSize.ofMebibytes(1)).open();
    Scope scope = runtime.newScope("files");
    Tensor tensor = scope.writableTensor("grid", ElementType.UINT8, Shape.of(grid.sizes()), file);
    scope.alias("other", tensor).close();
    var _ =
        runtime
            .store()
            .copyIn(
                Source.of(grid.scramble(Grid.at(1, 2, 3), CUBE, 1)),
                tensor.block(Grid.at(1, 2, 3), CUBE));
    switch (way) {
      case "tensor" -> tensor.close();
      case "scope" -> scope.close();
      case "abort" -> scope.abort(Duration.ZERO);
      case "clear" -> runtime.store().closeAllTensors();
      default -> runtime.close();
    }
    assertSaved();
    runtime.close();
  }

  @Test
  void aSourceThatOneTensorWritesBacksNoOtherInAnyRuntime() {
    Shape shape = Shape.of(grid.sizes());
    TensorOptions options = TensorOptions.defaults();
    try (Rig rig = newRig();
        Rig other = newRig()) {
      Supplier<Tensor> plain =
          () -> other.scope.create("plain", ElementType.UINT8, shape, file, options);
      try (Tensor _ = plain.get();
          Tensor _ = rig.scope.create("twin", ElementType.UINT8, shape, file, options)) {
        assertThatIllegalArgumentException()
            .isThrownBy(() -> grid.writableIn(rig, file))
            .withMessageContainingAll("'grid'", "the platter", "'plain'");
      }

      try (Tensor writable = grid.writableIn(rig, file)) {
        assertThatIllegalArgumentException().isThrownBy(plain::get);
        assertThatIllegalArgumentException().isThrownBy(() -> grid.writableIn(other, file));
        update(rig, writable, Grid.at(1, 2, 3), CUBE);
      }

      assertThat(other.copiedOut(plain.get())).isEqualTo(grid.bytes());
    }
  }

  @Test
  void aFullDiskFailsTheFlushAndTheCloseAndLosesNothing() {
    diskBytes = 8 * Rig.MIB;
    try (Rig rig = newRig()) {
      Tensor tensor = grid.writableIn(rig, file);
      file.isFull = true;
      updateAll(rig, tensor, CUBE);
      update(rig, tensor, Grid.at(7, 0, 0), SLAB);

      assertThatThrownBy(rig.store.flush(tensor)::join)
          .cause()
          .isInstanceOf(DataException.class)
          .hasMessageContainingAll("'grid'", "the platter", "No space left on device");
      assertThatThrownBy(tensor::close).isInstanceOf(DataException.class);
      assertThatThrownBy(rig.scope::close).isInstanceOf(DataException.class);
      assertThat(rig.copiedOut(tensor)).isEqualTo(grid.bytes());

      file.isFull = false;
      tensor.close();
      assertSaved();
    }
  }

  @Test
  void withNowhereElseToGoALeaseNamesTheFullDiskAndWorksOnceThereIsRoom() {
    try (Rig rig = newRig()) {
      Tensor tensor = grid.writableIn(rig, file);
      file.isFull = true;
      assertThatThrownBy(() -> updateAll(rig, tensor, SLAB))
          .isInstanceOf(DataException.class)
          .hasMessageContaining("No space");

      file.isFull = false;
      updateAll(rig, tensor, SLAB);
      tensor.close();
      assertSaved();
    }
  }

  @Test
  void anErrorInTheSourceFailsTheLeaseThatNeedsTheRoom() {
    try (Rig rig = newRig()) {
      Tensor tensor = grid.writableIn(rig, file);
      file.beforeWriting =
          () -> {
            throw new InternalError("a fault in mapped memory");
          };
      assertThatThrownBy(() -> updateAll(rig, tensor, SLAB)).hasMessageContaining("mapped memory");
      file.beforeWriting = () -> {};
    }
  }

  @Test
  void whatAFailedSyncHasDroppedIsWrittenAgain() {
    try (Rig rig = newRig()) {
      Tensor tensor = grid.writableIn(rig, file);
      update(rig, tensor, Grid.at(0, 0, 0), SLAB);
      file.failsToSync = true;
      assertThatThrownBy(rig.store.flush(tensor)::join).hasMessageContaining("Input/output error");

      file.failsToSync = false;
      rig.store.flush(tensor).join();
      assertSaved();
    }
  }

  @Test
  void discardingGivesUpChangesThatCannotBeWritten() {
    try (Rig rig = newRig()) {
      Tensor tensor = grid.writableIn(rig, file);
      update(rig, tensor, Grid.at(0, 0, 0), CUBE);
      rig.store.discard(tensor);
      file.isFull = true;
      tensor.close();
      assertThat(file.written).isEqualTo(original);
    }
  }

  @Test
  void whatAFailedKernelWroteNeverReachesTheFile() {
    try (Rig rig = newRig()) {
      Tensor tensor = grid.writableIn(rig, file);
      Tensor broken = tensor.rows(100, 2);
      DeviceStream failing = rig.device.newStream();
      try (Lease lease = rig.store.lease(failing).update(broken).acquire()) {
        MemorySegment memory = Host.segment(lease, broken);
        Host.launch(failing, () -> memory.fill((byte) 1).asSlice(-1));
      }
      for (long z = 0; z < 96; z += 4) {
        update(rig, tensor, Grid.at(z, 0, 0), SLAB);
      }
      assertThatThrownBy(rig.store.flush(tensor)::join).cause().isInstanceOf(DeviceException.class);
      assertSaved();
      rig.scope.close();
      assertThatThrownBy(rig.scope::throwUnseenFailure)
          .isInstanceOf(DataException.class)
          .hasMessageContaining("were lost");
    }
  }

  @Test
  void aStuckFileDoesNotKeepOthersFromSpilling() {
    diskBytes = 8 * Rig.MIB;
    CountDownLatch gate = new CountDownLatch(1);
    file.beforeWriting = () -> Rig.await(gate);
    try (Rig rig = newRig()) {
      Tensor tensor = grid.writableIn(rig, file);
      update(rig, tensor, Grid.at(0, 0, 0), SLAB);
      rig.store.evict(tensor);
      try {
        byte[] large = Rig.noise(2, 2 * Rig.MIB);
        assertThat(rig.copiedOut(rig.holding("stranger", large))).isEqualTo(large);
      } finally {
        gate.countDown();
      }
    }
    assertSaved();
  }

  @Test
  void itMovesToAnotherRuntimeWithItsChangesAndItsFile() {
    Headroom.Builder builder =
        Headroom.builder().backend(Host.backend()).deviceBudget(ByteSize.ofMebibytes(1));
    try (Headroom second = builder.open()) {
      try (Headroom first = builder.open()) {
        Tensor tensor =
            first
                .newScope("files")
                .writableTensor("grid", ElementType.UINT8, Shape.of(grid.sizes()), file);
        Tensor block = tensor.block(Grid.at(1, 2, 3), CUBE);
        first.store().copyIn(Source.of(grid.scramble(Grid.at(1, 2, 3), CUBE, 1)), block).join();
        assertThat(first.moveTo(second, Duration.ofSeconds(5)).isComplete()).isTrue();
        second
            .store()
            .copyIn(
                Source.of(grid.scramble(Grid.at(2, 2, 3), Grid.at(1, 32, 32), 2)), block.rows(1, 1))
            .join();
      }
    }
    assertSaved();
  }

  @Test
  void aRealFileIsUpdatedInPlaceUntilSomeoneElseChangesIt(@TempDir Path folder) throws IOException {
    Path path = folder.resolve("volume");
    Files.write(path, original);
    try (Rig rig = newRig()) {
      Tensor tensor = grid.writableIn(rig, WritableSource.ofFile(path, 0, original.length));
      updateAll(rig, tensor, CUBE);
      rig.store.flush(tensor).join();
      assertThat(Files.readAllBytes(path)).isEqualTo(grid.bytes());
      assertThatThrownBy(() -> rig.store.copyOut(tensor, Sink.ofFile(path, 0, original.length)))
          .hasMessageContaining("flush it");

      update(rig, tensor, Grid.at(0, 0, 0), SLAB);
      Files.move(
          Files.write(folder.resolve("new"), original), path, StandardCopyOption.REPLACE_EXISTING);
      assertThatThrownBy(rig.store.flush(tensor)::join).hasMessageContaining("has changed");
      assertThat(Files.readAllBytes(path)).isEqualTo(original);
      assertThat(rig.copiedOut(tensor.rows(0, 4))).isEqualTo(grid.get(Grid.at(0, 0, 0), SLAB));
      rig.store.discard(tensor);
    }
  }

  @Test
  void aSourceThatIsOnlyGivenAsOneIsNeverWritten() {
    diskBytes = 8 * Rig.MIB;
    try (Rig rig = newRig()) {
      Tensor tensor =
          rig.scope.create(
              "grid", ElementType.UINT8, Shape.of(grid.sizes()), file, TensorOptions.defaults());
      updateAll(rig, tensor, CUBE);
      assertThatThrownBy(() -> rig.store.flush(tensor)).hasMessageContaining("writableTensor");
    }
    assertThat(file.bytesWritten).hasValue(0);
  }
}
