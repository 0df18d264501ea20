package dev.headroom.pool.internal;

import static dev.headroom.pool.internal.Rig.KIB;
import static dev.headroom.pool.internal.Rig.MIB;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatIllegalArgumentException;
import static org.assertj.core.api.Assertions.assertThatIllegalStateException;
import static org.assertj.core.api.Assertions.assertThatThrownBy;
import static org.assertj.core.api.Assertions.catchThrowableOfType;

import dev.headroom.api.Buffer;
import dev.headroom.api.ByteSize;
import dev.headroom.api.OutOfBudgetException;
import dev.headroom.order.Timeline;
import dev.headroom.pool.internal.ModelDevice.Traits;
import dev.headroom.space.Ledger;
import dev.headroom.telemetry.internal.Census;
import dev.headroom.telemetry.internal.Subject;
import java.util.ArrayDeque;
import java.util.List;
import java.util.function.Supplier;
import org.junit.jupiter.api.AutoClose;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

class BufferTest {
  @AutoClose private final Rig rig = new Rig(Traits.PLAIN, 16 * MIB);

  /** Evicts the oldest tensor between attempts, as the store does. */
  private final class Evictor implements Reclaimer {
    final ArrayDeque<Resident> tensors = new ArrayDeque<>();

    @Override
    public <T> T retry(long byteSize, Supplier<T> attempt) {
      T result = attempt.get();
      while (result == null && !tensors.isEmpty()) {
        tensors.remove().free();
        result = attempt.get();
      }
      return result;
    }

    @Override
    public void countResident(Census census) {
      census.addTensor(new Subject(1, "model", 2, "weights"), tensors.size() * MIB);
    }
  }

  private Evictor fillWithTensors() {
    Evictor evictor = new Evictor();
    evictor.tensors.addAll(rig.tensors(16, MIB));
    rig.pool.setReclaimer(evictor);
    return evictor;
  }

  @Test
  void sameStreamReuseMakesNoDriverCall() {
    rig.buffers(8, 100 * KIB).forEach(Buffer::close);
    long calls = rig.device.calls;
    for (int i = 1; i <= 1000; i++) {
      rig.buffer(i * 700L).close();
    }
    assertThat(rig.device.calls).isEqualTo(calls);
  }

  @Test
  void memoryIsReusedOnlyAfterTheLastReaderOnAnyStream() {
    ModelDevice.Stream reader = rig.device.newStream();
    Buffer weights = rig.buffer(16 * MIB);
    long address = rig.address(weights);
    reader.touch(weights.memory(reader));
    weights.close();

    // The model fails the fill unless the stream waits for the reader.
    assertThat(rig.address(rig.buffer(16 * MIB))).isEqualTo(address);
    assertThat(rig.stream.clock).containsEntry(reader, 1L);
    assertThat(rig.device.hostWaits).isZero();
  }

  @Test
  void aBufferEvictsTensorsBeforeItFails() {
    Evictor evictor = fillWithTensors();
    assertThat(rig.buffer(7 * MIB).byteSize()).isEqualTo(7 * MIB);
    assertThat(evictor.tensors).hasSizeBetween(8, 9);
  }

  @Test
  void aBufferThatCanNeverFitEvictsNothingAndNamesBothSizes() {
    Evictor evictor = fillWithTensors();
    assertThatThrownBy(() -> rig.buffer(17 * MIB))
        .isInstanceOf(OutOfBudgetException.class)
        .hasMessageContainingAll("17 MiB", "budget of 16 MiB", "'model' holds 16 MiB");
    assertThat(evictor.tensors).hasSize(16);
  }

  @Test
  void aShortageNamesTheLargestFreeBlockTheOwnersAndABudgetThatWorks() {
    List<Buffer> buffers = rig.buffers(8, 2 * MIB);
    buffers.get(0).close();
    buffers.get(4).close();

    OutOfBudgetException shortage =
        catchThrowableOfType(OutOfBudgetException.class, () -> rig.buffer(3 * MIB));

    assertThat(shortage)
        .hasMessageContainingAll("largest free block is 2 MiB", "'test' holds 12 MiB", "19 MiB");
    rig.pool.setBudget(new ByteSize(shortage.sufficientBytes().orElseThrow()));
    assertThat(rig.buffer(3 * MIB).byteSize()).isEqualTo(3 * MIB);
  }

  @Test
  void aRefusalByTheDriverGivesUpIdleMemoryAndThenSaysWhoRefused() {
    rig.device.capacity = 9 * MIB;
    rig.buffers(4, 2 * MIB).forEach(Buffer::close);
    rig.buffer(9 * MIB);
    assertThatThrownBy(() -> rig.buffer(MIB))
        .isInstanceOf(OutOfBudgetException.class)
        .hasMessageContainingAll("driver refused", "the model is full");
  }

  @Test
  void loweringTheBudgetEvictsTensorsButNotBuffers() {
    Evictor evictor = fillWithTensors();
    rig.pool.setBudget(new ByteSize(8 * MIB));
    assertThat(evictor.tensors).hasSize(8);
    assertThat(rig.device.held).isEqualTo(8 * MIB);

    rig.buffer(4 * MIB);
    assertThatThrownBy(() -> rig.pool.setBudget(new ByteSize(3 * MIB)))
        .isInstanceOf(OutOfBudgetException.class);
    assertThat(rig.pool.statistics().budgetBytes()).isEqualTo(8 * MIB);
  }

  @Test
  void sharedMemoryStaysUntilItsLastHandleCloses() {
    BufferOwner other = rig.pool.newOwner("other", null);
    Buffer first = rig.buffer(MIB);
    long address = rig.address(first);
    Buffer second = other.share(first);
    Buffer third = other.share(second);

    rig.owner.close();
    second.close();
    second.close();
    assertThatIllegalStateException().isThrownBy(() -> other.share(first));
    assertThat(rig.address(third)).isEqualTo(address);
    assertThat(rig.pool.liveBufferBytes()).isEqualTo(MIB);

    other.close();
    assertThat(rig.pool.liveBufferBytes()).isZero();
  }

  @Test
  void aScopesLimitIsHardAndFailuresCostItNothing() {
    Ledger limit = new Ledger(20 * MIB);
    BufferOwner limited = rig.pool.newOwner("limited", limit);
    limited.allocate(4 * MIB, rig.stream, false);
    assertThatThrownBy(() -> limited.allocate(17 * MIB, rig.stream, false))
        .hasMessageContainingAll("'limited'", "a limit of 21 MiB would do");
    assertThatThrownBy(() -> limited.allocate(13 * MIB, rig.stream, false))
        .hasMessageContaining("device budget");
    assertThat(limit.held()).isEqualTo(4 * MIB);

    limited.close();
    assertThat(limit.held()).isZero();
    assertThatIllegalStateException().isThrownBy(() -> limited.allocate(1, rig.stream, false));
  }

  @ParameterizedTest
  @ValueSource(longs = {-1, Long.MIN_VALUE, Long.MAX_VALUE, Long.MAX_VALUE - 255})
  void aNegativeOrOverflowingSizeIsRefused(long size) {
    assertThatIllegalArgumentException().isThrownBy(() -> rig.buffer(size));
    assertThatIllegalArgumentException().isThrownBy(() -> rig.tensor(size, rig.timeline));
    assertWholeBudgetIsFree();
  }

  @ParameterizedTest
  @ValueSource(longs = {0, -8, 48, Long.MIN_VALUE})
  void anAlignmentMustBeAPowerOfTwo(long alignment) {
    assertThatIllegalArgumentException()
        .isThrownBy(() -> rig.owner.allocate(1, alignment, rig.stream, false));
  }

  @Test
  void aDoubleFreeDoesNotFreeTheNextOwnersMemory() {
    Buffer stale = rig.buffer(4 * KIB);
    stale.close();
    Buffer next = rig.buffer(4 * KIB);
    stale.close();
    assertThat(rig.pool.statistics().activeBlocks()).isEqualTo(1);
    assertThatIllegalStateException().isThrownBy(() -> stale.memory(rig.stream));
    next.close();
    assertWholeBudgetIsFree();
  }

  @Test
  void anotherPoolsBuffersAndStreamsAreRefused() {
    try (Rig other = new Rig(Traits.PLAIN, 16 * MIB)) {
      Buffer buffer = other.buffer(MIB);
      assertThatIllegalArgumentException().isThrownBy(() -> rig.owner.share(buffer));
      assertThatIllegalArgumentException().isThrownBy(() -> buffer.memory(rig.stream));
      assertThat(other.pool.statistics().activeBlocks()).isEqualTo(1);
    }
    assertWholeBudgetIsFree();
  }

  @Test
  void aStreamForEachRequestPilesNothingUp() {
    for (int i = 0; i < 100; i++) {
      try (ModelDevice.Stream stream = rig.device.newStream()) {
        rig.owner.allocate(MIB, stream, true).close();
      }
    }
    assertThat(rig.pool.lanes.streams()).hasSize(1);
    assertThat(rig.device.peak).isEqualTo(2 * MIB);
    assertThat(rig.owner.statistics().frees()).isEqualTo(100);
  }

  private void assertWholeBudgetIsFree() {
    assertThat(rig.pool.statistics().liveBytes()).isZero();
    rig.buffer(16 * MIB).close();
  }

  @Test
  void aLongLivedBufferForgetsStreamsThatHaveClosed() {
    try (Rig rig = new Rig(Traits.PLAIN, 16 * MIB)) {
      PooledBuffer weights = (PooledBuffer) rig.buffer(MIB);
      ModelDevice.Stream earlier = rig.device.newStream();
      Timeline forgotten = rig.timelines.of(earlier);
      weights.memory(earlier);
      earlier.close();
      ModelDevice.Stream later = rig.device.newStream();
      weights.memory(later);

      Users guests = BufferUse.of(weights.span).guests;
      assertThat(guests.contains(forgotten)).isFalse();
      assertThat(guests.contains(rig.timelines.of(later))).isTrue();
    }
  }
}
