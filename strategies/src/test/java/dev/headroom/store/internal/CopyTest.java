package dev.headroom.store.internal;

import static dev.headroom.store.internal.Rig.KIB;
import static dev.headroom.store.internal.Rig.MIB;
import static dev.headroom.store.internal.Rig.noise;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatIllegalArgumentException;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import dev.headroom.api.DataException;
import dev.headroom.api.ElementType;
import dev.headroom.api.Shape;
import dev.headroom.api.Tensor;
import dev.headroom.store.Sink;
import dev.headroom.store.Source;
import dev.headroom.store.Store;
import dev.headroom.store.TensorOptions;
import java.io.IOException;
import java.lang.foreign.Arena;
import java.lang.foreign.MemorySegment;
import java.lang.foreign.ValueLayout;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Arrays;
import java.util.concurrent.Callable;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.CountDownLatch;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.atomic.AtomicInteger;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

class CopyTest {
  @TempDir Path folder;
  private final Rig rig = new Rig(_ -> {});
  private final Store store = rig.store;

  @AfterEach
  void close() {
    rig.close();
  }

  /** A source that does something before each read. */
  private static Source watched(byte[] contents, Callable<?> beforeRead) {
    return new Source() {
      @Override
      public long byteSize() {
        return contents.length;
      }

      @Override
      public void read(long offset, MemorySegment target) throws IOException {
        try {
          beforeRead.call();
        } catch (Exception e) {
          throw new IOException(e.getMessage(), e);
        }
        Source.of(contents).read(offset, target);
      }
    };
  }

  @Test
  void aBackedTensorCostsNothingUntilUsedAndIsReadOnceWhileTheHostHasRoom() {
    AtomicInteger reads = new AtomicInteger();
    long staging = store.statistics().host().reservedBytes();
    Tensor tensor = rig.backed("x", watched(noise(1, MIB), reads::incrementAndGet));
    assertThat(reads).hasValue(0);
    assertThat(store.statistics().host().reservedBytes()).isEqualTo(staging);
    rig.touch(tensor);
    store.evict(tensor);
    assertThat(rig.seenByKernel(tensor)).isEqualTo(noise(1, MIB));
    assertThat(reads).hasValue(1);
  }

  @Test
  void aCopyReturnsAtOnceAndLaterLeasesSeeIt() {
    Tensor tensor = rig.computed("x", noise(1, KIB));
    CountDownLatch gate = new CountDownLatch(1);
    CompletableFuture<Void> copy =
        store.copyIn(watched(noise(2, KIB), () -> gate.await(1, TimeUnit.DAYS)), tensor);
    CompletableFuture<byte[]> seen = Rig.untilBlocked(() -> rig.seenByKernel(tensor));
    assertThat(copy.cancel(true)).isTrue();
    gate.countDown();
    assertThat(seen.join()).isEqualTo(noise(2, KIB));
  }

  @Test
  void aCopyOutOutlivesItsTensor() {
    CountDownLatch gate = rig.hold(rig.stream);
    Tensor tensor = rig.computed("x", noise(1, 3 * MIB));
    byte[] bytes = new byte[3 * MIB];
    CompletableFuture<Void> copy = store.copyOut(tensor, Sink.of(bytes));
    tensor.close();
    rig.computed("x", noise(2, 3 * MIB));
    gate.countDown();
    copy.join();
    assertThat(bytes).isEqualTo(noise(1, 3 * MIB));
  }

  @Test
  void aSourceThatFailsHalfWayChangesNothing() {
    Tensor tensor = rig.computed("x", noise(1, 3 * MIB));
    AtomicInteger reads = new AtomicInteger();
    Source failing =
        watched(
            noise(2, 3 * MIB),
            () -> reads.incrementAndGet() < 3 || Files.exists(folder.resolve("gone").toRealPath()));
    assertThatThrownBy(() -> store.copyIn(failing, tensor).join())
        .cause()
        .isInstanceOf(DataException.class)
        .hasMessageContainingAll("'x'", "gone");
    assertThat(rig.seenByKernel(tensor)).isEqualTo(noise(1, 3 * MIB));
  }

  @Test
  void replacingContentsCountsThemOnce() {
    Tensor tensor = rig.holding("x", noise(1, MIB));
    for (int i = 0; i < 5; i++) {
      rig.touch(tensor);
      store.copyIn(Source.of(noise(i, MIB)), tensor).join();
    }
    assertThat(store.statistics().host().storedBytes()).isEqualTo(MIB);
    assertThat(store.statistics().tensorBytes()).isEqualTo(MIB);
    assertThatIllegalArgumentException()
        .isThrownBy(() -> rig.zeros("x", 1))
        .withMessageContaining("copyIn");
  }

  @Test
  void fileRangesGoInAndOut() throws IOException {
    Path file = Files.write(folder.resolve("in"), noise(1, 10_000));
    Tensor tensor = rig.backed("x", Source.ofFile(file, 3, 9000));
    store.copyOut(tensor, 1, Sink.ofFile(folder.resolve("out"), 2, 10)).join();
    assertThat(Files.readAllBytes(folder.resolve("out")))
        .hasSize(12)
        .endsWith(Arrays.copyOfRange(noise(1, 10_000), 4, 14));
    assertThatThrownBy(() -> Source.ofFile(file, 3, 10_000))
        .isInstanceOf(DataException.class)
        .hasMessageContaining(file.toString());

    Files.write(file, noise(2, 10_001));
    assertThatThrownBy(() -> rig.touch(tensor))
        .isInstanceOf(DataException.class)
        .hasMessageContainingAll(file.toString(), "changed");
  }

  @Test
  void aConfinedSegmentIsCopiedBeforeTheCallReturnsAndCannotBackATensor() {
    Tensor tensor = rig.zeros("x", KIB);
    try (Arena arena = Arena.ofConfined()) {
      Source confined = Source.of(arena.allocateFrom(ValueLayout.JAVA_BYTE, noise(1, KIB)));
      assertThat(store.copyIn(confined, tensor)).isCompleted();
      assertThatIllegalArgumentException().isThrownBy(() -> rig.backed("y", confined));
    }
    assertThat(rig.seenByKernel(tensor)).isEqualTo(noise(1, KIB));
  }

  @Test
  void wrongSizesAndWritesToReadOnlyTensorsAreRefused() {
    Tensor tensor =
        rig.scope.create(
            "x", ElementType.UINT8, Shape.of(8), null, TensorOptions.defaults().withReadOnly(true));
    assertThatIllegalArgumentException()
        .isThrownBy(() -> store.copyIn(Source.of(new byte[7]), tensor));
    assertThatThrownBy(() -> store.copyOut(tensor, 1, Sink.of(new byte[8])))
        .isInstanceOf(IndexOutOfBoundsException.class);
    assertThatIllegalArgumentException()
        .isThrownBy(() -> store.copyIn(Source.of(new byte[4]), tensor, 0))
        .withMessageContaining("read-only");
    assertThatIllegalArgumentException()
        .isThrownBy(() -> rig.write(tensor, new byte[8]))
        .withMessageContaining("read-only");
    store.copyIn(Source.of(noise(1, 8)), tensor).join();
    assertThat(rig.seenByKernel(tensor)).isEqualTo(noise(1, 8));
  }
}
