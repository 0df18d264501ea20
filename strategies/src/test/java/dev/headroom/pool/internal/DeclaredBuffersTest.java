package dev.headroom.pool.internal;

import static dev.headroom.pool.internal.Rig.KIB;
import static dev.headroom.pool.internal.Rig.MIB;
import static java.lang.foreign.ValueLayout.JAVA_BYTE;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatIllegalArgumentException;
import static org.assertj.core.api.Assertions.assertThatIllegalStateException;
import static org.assertj.core.api.Assertions.catchThrowableOfType;

import dev.headroom.Headroom;
import dev.headroom.Scope;
import dev.headroom.api.Buffer;
import dev.headroom.api.ByteSize;
import dev.headroom.api.DeviceStream;
import dev.headroom.api.OutOfBudgetException;
import dev.headroom.api.Transfer;
import dev.headroom.pool.AllocationMode;
import dev.headroom.pool.DeclaredBuffers;
import dev.headroom.pool.internal.ModelDevice.Traits;
import java.lang.foreign.Arena;
import java.lang.foreign.MemorySegment;
import java.util.Map;
import org.junit.jupiter.api.AutoClose;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.EnumSource;

class DeclaredBuffersTest {
  private static final Map<String, Long> SIZES = Map.of("a", KIB, "b", 2 * KIB, "empty", 0L);

  @AutoClose
  private final Headroom headroom =
      Headroom.builder()
          .backend("host")
          .deviceBudget(ByteSize.ofMebibytes(8))
          .hostBudget(ByteSize.ofMebibytes(1))
          .open();

  private final Scope scope = headroom.newScope("gradients");
  private final DeviceStream stream = headroom.device().newStream();

  private long liveBytes() {
    return headroom.pool().statistics().liveBytes();
  }

  @ParameterizedTest
  @CsvSource({"EAGER, 3, 3, 3", "LAZY, 0, 1, 1", "POOLED, 0, 1, 0"})
  void theModeDecidesWhenMemoryIsHeld(AllocationMode mode, int before, int during, int after) {
    try (DeclaredBuffers<String> gradients = scope.declare(SIZES, mode, stream)) {
      assertThat(liveBytes()).isEqualTo(before * KIB);
      assertThat(gradients.get("a")).isSameAs(gradients.get("a"));
      assertThat(gradients.get("empty").byteSize()).isZero();
      assertThat(liveBytes()).isEqualTo(during * KIB);
      gradients.releaseAll();
      assertThat(liveBytes()).isEqualTo(after * KIB);
      assertThat(gradients.isAllocated("a")).isEqualTo(after > 0);
    }
    assertThat(liveBytes()).isZero();
  }

  @ParameterizedTest
  @EnumSource
  void everyUseStartsWithZeros(AllocationMode mode) {
    Transfer transfer = headroom.device().transfer();
    try (Buffer dirty = scope.buffer(8 * KIB, stream)) {
      transfer.fill(stream, dirty.memory(stream), 0, 8 * KIB, (byte) 9);
    }
    DeclaredBuffers<String> gradients = scope.declare(SIZES, mode, stream);
    MemorySegment seen = Arena.ofAuto().allocate(KIB);
    for (String id : new String[] {"a", "b", "a", "a"}) {
      try (Buffer buffer = gradients.get(id)) {
        transfer.download(stream, buffer.memory(stream), buffer.byteSize() - KIB, seen);
        stream.synchronize();
        assertThat(seen.toArray(JAVA_BYTE)).containsOnly(0);
        transfer.fill(stream, buffer.memory(stream), 0, buffer.byteSize(), (byte) 7);
      }
    }
  }

  @ParameterizedTest
  @EnumSource
  void zerosWaitForTheLastUseOnAnotherStream(AllocationMode mode) {
    try (Rig rig = new Rig(Traits.PLAIN, KIB)) {
      ModelDevice.Stream other = rig.device.newStream();
      var gradients = new BufferGroups(rig.owner).declare(Map.of(1, KIB), mode, rig.stream);
      for (int use = 0; use < 3; use++) {
        other.touch(gradients.get(1).memory(other));
        gradients.releaseAll();
      }
      assertThat(rig.stream.clock).containsEntry(other, 2L);
      assertThat(rig.device.hostWaits).isZero();
    }
  }

  @Test
  void eagerTakesAllOrNoneAndNamesABudgetForAll() {
    Map<Integer, Long> sizes = Map.of(1, 5 * MIB, 2, 5 * MIB, 3, 5 * MIB);
    OutOfBudgetException refusal =
        catchThrowableOfType(
            OutOfBudgetException.class, () -> scope.declare(sizes, AllocationMode.EAGER, stream));
    assertThat(refusal).hasMessageContaining("3 declared buffers (15 MiB)");
    assertThat(liveBytes()).isZero();
    headroom.pool().setBudget(new ByteSize(refusal.sufficientBytes().orElseThrow()));
    assertThat(scope.declare(sizes, AllocationMode.EAGER, stream).isAllocated(3)).isTrue();
  }

  @ParameterizedTest
  @EnumSource
  void misuseThrowsAndLeavesThePoolSound(AllocationMode mode) {
    assertThatIllegalArgumentException()
        .isThrownBy(() -> scope.declare(Map.of("a", KIB, "b", -1L), mode, stream));
    DeclaredBuffers<String> gradients = scope.declare(SIZES, mode, stream);
    assertThatIllegalArgumentException()
        .isThrownBy(() -> gradients.get("c"))
        .withMessageContaining("'c'");
    Buffer stale = gradients.get("a");
    stale.close();
    Buffer current = gradients.get("a");
    stale.close();
    assertThat(current.memory(stream).byteSize()).isEqualTo(KIB);
    scope.close();
    assertThatIllegalStateException().isThrownBy(() -> current.memory(stream));
    assertThatIllegalStateException().isThrownBy(() -> gradients.get("b"));
    gradients.close();
    assertThat(liveBytes()).isZero();
  }
}
