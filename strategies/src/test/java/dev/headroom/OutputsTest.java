package dev.headroom;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import dev.headroom.api.Buffer;
import dev.headroom.api.ByteSize;
import dev.headroom.api.DeviceMemory;
import dev.headroom.api.DeviceStream;
import dev.headroom.api.ElementType;
import dev.headroom.api.Lease;
import dev.headroom.api.OutOfBudgetException;
import dev.headroom.api.Shape;
import dev.headroom.api.Tensor;
import dev.headroom.backend.host.Host;
import dev.headroom.store.DiscardedException;
import dev.headroom.store.Sink;
import dev.headroom.store.Store;
import dev.headroom.store.TensorOptions;
import java.lang.foreign.Arena;
import java.lang.foreign.MemorySegment;
import java.lang.foreign.ValueLayout;
import java.util.Arrays;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import java.util.stream.IntStream;
import org.junit.jupiter.api.AutoClose;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.Timeout;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.EnumSource;

/** Outputs whose size is known only once a kernel has run. */
@Timeout(20)
class OutputsTest {
  private static final int ROOM = 64 << 10;
  private static final int[] VALUES = IntStream.range(0, ROOM).map(i -> 7 * i + 1).toArray();

  @AutoClose private Headroom runtime;
  private Store store;
  private Scope scope;
  private DeviceStream stream;

  enum Setting {
    PLAIN,
    DEBUG_MODE,
    NO_SLICES
  }

  private void open(Setting setting) {
    Headroom.Builder builder =
        Headroom.builder().backend(Host.backend()).deviceBudget(ByteSize.ofMebibytes(2));
    if (setting == Setting.NO_SLICES) {
      builder.device(new MinimalDevice());
    }
    runtime = builder.debugMemory(setting == Setting.DEBUG_MODE).open();
    store = runtime.store();
    scope = runtime.newScopeWithTotalLimit("join", ByteSize.ofMebibytes(1));
    stream = runtime.device().newStream();
  }

  private void compute(DeviceStream on, DeviceMemory memory) {
    MemorySegment values = Arena.ofAuto().allocateFrom(ValueLayout.JAVA_INT, VALUES);
    runtime.device().transfer().upload(on, values, memory, 0);
    on.synchronize();
  }

  private Tensor computed(String name) {
    Tensor tensor = scope.tensor(name, ElementType.INT32, Shape.of(ROOM / 4, 4));
    try (Lease lease = store.lease(stream).write(tensor).acquire()) {
      compute(stream, lease.memory(tensor));
    }
    return tensor;
  }

  private void assertHoldsTheFirstValues(Tensor tensor, int count) {
    int[] seen = new int[count];
    try (Lease lease = store.lease(stream).read(tensor).acquire()) {
      assertThat(lease.memory(tensor).byteSize()).isEqualTo(4L * count);
      store.readBack(lease, tensor, 0, Sink.of(seen));
    }
    assertThat(seen).isEqualTo(Arrays.copyOf(VALUES, count));
  }

  @ParameterizedTest
  @EnumSource
  void aFilledBufferBecomesATensorThatCanLeaveTheDevice(Setting setting) {
    open(setting);
    for (int round = 0; round < 20; round++) {
      Buffer buffer = scope.buffer(4L * ROOM, stream);
      compute(stream, buffer.memory(stream));
      int[] count = new int[1];
      store.readBack(stream, buffer, 4 * 143, Sink.of(count));
      Tensor tensor = scope.adopt("rows" + round, ElementType.INT32, Shape.of(count[0]), buffer);

      assertThatThrownBy(() -> buffer.memory(stream)).isInstanceOf(IllegalStateException.class);
      assertThat(store.evict(tensor)).isTrue();
      assertHoldsTheFirstValues(tensor, 1002);
    }
    assertThat(scope.statistics().liveBytes()).isZero();
    scope.close();
    assertThat(runtime.pool().statistics().liveBytes()).isZero();
  }

  @Test
  void adoptingKeepsTheAddressAndWaitsForNoKernel() {
    open(Setting.PLAIN);
    Buffer buffer = scope.buffer(1 << 20, stream);
    DeviceStream other = runtime.device().newStream();
    MemorySegment memory = Host.segment(buffer.memory(other));
    CompletableFuture<Boolean> gate = new CompletableFuture<>();
    Host.launch(
        other,
        () -> {
          gate.join();
          memory.copyFrom(MemorySegment.ofArray(VALUES));
        });
    Tensor tensor = scope.adopt("rows", ElementType.INT32, Shape.of(100), buffer);
    try (Lease lease = store.lease(stream).read(tensor).acquire()) {
      assertThat(Host.segment(lease, tensor).address()).isEqualTo(memory.address());
    } finally {
      gate.complete(true);
    }
    assertHoldsTheFirstValues(tensor, 100);
    assertThat(runtime.pool().statistics().liveBytes()).isLessThan(1024);
    // The rest of the scope's limit is free again, and no more.
    scope.tensor("rest", ElementType.UINT8, Shape.of((1 << 20) - 400));
    assertThatThrownBy(() -> scope.tensor("more", ElementType.UINT8, Shape.of(1)))
        .isInstanceOf(OutOfBudgetException.class);
  }

  @Test
  void aLossyCodecNeverRoundsAReadOnlyTensorAfterItWasFirstSeen() {
    open(Setting.PLAIN);
    Scope rounding = scope.with(TensorOptions.defaults().withReadOnly(true).withCodec("bfloat16"));
    Buffer buffer = scope.buffer(4L * ROOM, stream);
    compute(stream, buffer.memory(stream));
    Tensor adopted = rounding.adopt("adopted", ElementType.FLOAT32, Shape.of(ROOM), buffer);
    for (Tensor tensor : List.of(rounding.fork("fork", adopted), adopted)) {
      store.spill(tensor).join();
      assertHoldsTheFirstValues(tensor, ROOM);
    }
  }

  @Test
  void aBufferThatCannotBeAdoptedStaysOpen() {
    open(Setting.PLAIN);
    Buffer buffer = scope.buffer(400, stream);
    scope.tensor("taken", ElementType.INT32, Shape.of(1));
    assertThatThrownBy(() -> scope.adopt("t", ElementType.INT32, Shape.of(101), buffer))
        .hasMessageContaining("cannot hold");
    assertThatThrownBy(() -> scope.adopt("taken", ElementType.INT32, Shape.of(9), buffer))
        .hasMessageContaining("already has");
    assertThatThrownBy(
            () -> runtime.newScope("other").adopt("t", ElementType.INT32, Shape.of(9), buffer))
        .hasMessageContaining("scope 'other'");
    try (Buffer _ = scope.share(buffer)) {
      assertThatThrownBy(() -> scope.adopt("t", ElementType.INT32, Shape.of(9), buffer))
          .hasMessageContaining("shared");
    }
    assertThat(scope.adopt("t", ElementType.INT32, Shape.of(0), buffer).byteSize()).isZero();
    assertThat(scope.statistics().liveBytes()).isZero();
  }

  @ParameterizedTest
  @EnumSource
  void truncatingKeepsTheFirstRowsUnderEveryNameAndFreesTheRest(Setting setting) {
    open(setting);
    Tensor tensor = computed("rows");
    Tensor alias = scope.alias("alias", tensor);
    Tensor inside = tensor.rows(0, 10);
    Tensor beyond = tensor.rows(20, 10);
    store.truncate(tensor, 25);

    assertThat(List.of(tensor.shape(), alias.shape())).containsOnly(Shape.of(25, 4));
    assertHoldsTheFirstValues(alias, 100);
    assertHoldsTheFirstValues(inside, 40);
    assertThatThrownBy(() -> store.lease(stream).read(beyond))
        .isInstanceOf(IllegalStateException.class);
    assertThat(store.statistics().tensorBytes()).isEqualTo(400);
    assertThat(store.statistics().device().storedBytes()).isLessThan(1000);
    assertThat(store.statistics().bytesFromDevice())
        .isLessThanOrEqualTo(setting == Setting.PLAIN ? 0 : 400);
    scope.tensor("rest", ElementType.UINT8, Shape.of((1 << 20) - 400));

    assertThatThrownBy(() -> store.truncate(tensor, 26))
        .isInstanceOf(IndexOutOfBoundsException.class);
    assertThatThrownBy(() -> store.truncate(inside, 1)).hasMessageContaining("is a view");
    store.truncate(alias, 0);
    assertHoldsTheFirstValues(tensor, 0);
  }

  @Test
  void aDiscardedRangeTakesNoMemoryAndIsNeverDownloaded() {
    open(Setting.PLAIN);
    Tensor tensor = computed("rows");
    store.discard(tensor.range(1024, ROOM - 1024));

    assertThat(store.statistics().device().storedBytes()).isEqualTo(4096);
    store.evict(tensor);
    assertThat(store.statistics().bytesFromDevice()).isEqualTo(4096);
    assertHoldsTheFirstValues(tensor.range(0, 1024), 1024);
    assertThatThrownBy(() -> store.lease(stream).read(tensor).acquire())
        .isInstanceOf(DiscardedException.class);
  }

  @Test
  void readingBackRefusesAPartOutsideTheMemory() {
    open(Setting.PLAIN);
    Buffer buffer = scope.buffer(6, stream);
    assertThatThrownBy(() -> store.readBack(stream, buffer, 4, Sink.of(new int[1])))
        .isInstanceOf(IndexOutOfBoundsException.class);
  }
}
