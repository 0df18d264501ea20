package dev.headroom;

import static java.lang.foreign.ValueLayout.JAVA_BYTE;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import dev.headroom.api.ByteSize;
import dev.headroom.api.DeviceStream;
import dev.headroom.api.ElementType;
import dev.headroom.api.Lease;
import dev.headroom.api.OutOfBudgetException;
import dev.headroom.api.Shape;
import dev.headroom.api.Tensor;
import dev.headroom.backend.host.Host;
import dev.headroom.pool.UnifiedBuffer;
import dev.headroom.store.Sink;
import java.lang.foreign.MemorySegment;
import java.util.Map;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.TimeUnit;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.Test;

class UnifiedBufferTest {
  private static final int MIB = 1 << 20;

  private final Headroom headroom =
      Headroom.builder().backend(Host.backend()).deviceBudget(ByteSize.ofMebibytes(4)).open();
  private final Scope scope = headroom.newScope("shared");
  private final DeviceStream stream = headroom.device().newStream();
  private final CompletableFuture<Void> gate = new CompletableFuture<>();

  @AfterEach
  void staysWithinTheBudget() {
    gate.complete(null);
    assertThat(headroom.pool().statistics().peakReservedBytes()).isLessThanOrEqualTo(4 * MIB);
    scope.close();
    headroom.pool().clear();
    assertThat(headroom.pool().statistics().reservedBytes()).isZero();
    assertThat(headroom.pool().statistics().liveBytes()).isZero();
    headroom.close();
  }

  private void openTheGateSoon() {
    gate.completeOnTimeout(null, 30, TimeUnit.MILLISECONDS);
  }

  @Test
  void theHostWaitsForKernelsOnEveryStreamThatUsedIt() {
    UnifiedBuffer buffer = scope.unifiedBuffer(100, stream);
    buffer.awaitSegment().fill((byte) 20);
    DeviceStream other = headroom.device().newStream();
    MemorySegment onDevice = Host.segment(buffer, other);
    Host.launch(other, gate::join);
    Host.launch(other, () -> onDevice.set(JAVA_BYTE, 99, (byte) (onDevice.get(JAVA_BYTE, 0) + 1)));
    openTheGateSoon();

    assertThat(buffer.awaitSegment().get(JAVA_BYTE, 99)).isEqualTo((byte) 21);
  }

  @Test
  void evictsTensorsToMakeRoom() {
    Tensor tensor = scope.tensor("t", ElementType.UINT8, Shape.of(3 * MIB));
    try (Lease lease = headroom.store().lease(stream).write(tensor).acquire()) {
      MemorySegment bytes = Host.segment(lease, tensor);
      Host.launch(stream, () -> bytes.fill((byte) 7));
    }

    scope.unifiedBuffer(3 * MIB, stream);

    assertThat(headroom.store().isResident(tensor)).isFalse();
    assertThat(headroom.pool().statistics().liveBytes()).isEqualTo(3 * MIB);
    assertThat(scope.statistics().peakLiveBytes()).isEqualTo(3 * MIB);
    byte[] last = new byte[1];
    headroom.store().copyOut(tensor, 3 * MIB - 1, Sink.of(last)).join();
    assertThat(last).containsExactly(7);
  }

  @Test
  void isRefusedPastTheBudgetAndTheScopesLimit() {
    scope.unifiedBuffer(3 * MIB, stream);

    assertThatThrownBy(() -> scope.unifiedBuffer(2 * MIB, stream))
        .isInstanceOf(OutOfBudgetException.class)
        .hasMessageContainingAll("unified buffer", "'shared' holds 3 MiB", "5 MiB would do");
    assertThatThrownBy(() -> scope.buffer(2 * MIB, stream))
        .isInstanceOf(OutOfBudgetException.class);
    assertThatThrownBy(() -> headroom.pool().setBudget(ByteSize.ofMebibytes(2)))
        .isInstanceOf(OutOfBudgetException.class);
    assertThatThrownBy(
            () ->
                headroom.newScopeWithTotalLimit("s", new ByteSize(8192)).unifiedBuffer(MIB, stream))
        .hasMessageContaining("Scope 's'");
  }

  @Test
  void isRefusedPastTheDeviceWhateverTheBudget() {
    try (Headroom small =
        Headroom.builder()
            .backend(Host.backend().withOptions(Map.of("memory", "1MiB")))
            .deviceBudget(ByteSize.ofMebibytes(8))
            .open()) {
      DeviceStream own = small.device().newStream();
      assertThatThrownBy(() -> small.newScope("s").unifiedBuffer(2 * MIB, own))
          .isInstanceOf(OutOfBudgetException.class)
          .hasMessageContaining("driver refused");
    }
  }

  @Test
  void closingDoesNotWaitAndItsRoomIsReusedOnlyAfterItsKernels() {
    UnifiedBuffer buffer = scope.unifiedBuffer(3 * MIB, stream);
    MemorySegment bytes = Host.segment(buffer, stream);
    Host.launch(stream, gate::join);
    Host.launch(stream, () -> bytes.fill((byte) 1));
    buffer.close();
    assertThat(headroom.pool().statistics().reservedBytes()).isEqualTo(3 * MIB);
    openTheGateSoon();

    scope.buffer(3 * MIB, headroom.device().newStream());

    assertThat(gate).isDone();
    stream.synchronize();
    assertThatThrownBy(buffer::awaitSegment).isInstanceOf(IllegalStateException.class);
  }

  @Test
  void mayBeEmpty() {
    assertThat(scope.unifiedBuffer(0, stream).awaitSegment().byteSize()).isZero();
    assertThat(scope.statistics().allocations()).isZero();
  }
}
