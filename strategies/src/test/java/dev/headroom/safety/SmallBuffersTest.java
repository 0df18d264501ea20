package dev.headroom.safety;

import static dev.headroom.safety.Rig.KIB;
import static dev.headroom.safety.Rig.MIB;
import static org.assertj.core.api.Assertions.assertThat;

import dev.headroom.api.Lease;
import dev.headroom.api.Tensor;
import java.util.List;
import java.util.Random;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.condition.EnabledOnOs;
import org.junit.jupiter.api.condition.OS;

@GivesUp
@EnabledOnOs(value = OS.LINUX, disabledReason = "The host backend has virtual memory only on Linux")
class SmallBuffersTest {
  @Test
  void theyDoNotKeepTheRoomOfALargeOneThatHasGone() {
    try (Rig rig = new Rig(32 * MIB)) {
      List<Tensor> tensors =
          Stream.generate(() -> rig.zeros(rig.scope, 128 * KIB)).limit(512).toList();
      tensors.forEach(rig::read);
      try (Lease _ = rig.store.lease(rig.stream).read(tensors.getFirst()).acquire()) {
        rig.scope.buffer(12 * MIB, rig.stream).close();
      }

      for (int i : new Random(1).ints(4000, 0, tensors.size()).toArray()) {
        rig.read(tensors.get(i));
        rig.scope.buffer(KIB, rig.stream).close();
      }

      assertThat(rig.store.statistics().device().storedBytes()).isGreaterThan(28 * MIB);
    }
  }

  @Test
  void thoseThatComeWhileTensorsFillTheDeviceDoNotCutItUp() {
    try (Rig rig = new Rig(32 * MIB)) {
      List<Tensor> tensors =
          Stream.generate(() -> rig.zeros(rig.scope, 512 * KIB)).limit(96).toList();
      tensors.forEach(rig::read);
      Random random = new Random(1);
      for (int i = 0; i < 16; i++) {
        rig.scope.buffer(2 * MIB, rig.stream).close();
        rig.scope.buffer(200 * KIB / (1 + i % 4), rig.stream);
        random.ints(60, 0, tensors.size()).mapToObj(tensors::get).forEach(rig::read);
        rig.stream.synchronize();
      }

      assertThat(rig.scope.buffer(24 * MIB, rig.stream).byteSize()).isEqualTo(24 * MIB);
    }
  }
}
