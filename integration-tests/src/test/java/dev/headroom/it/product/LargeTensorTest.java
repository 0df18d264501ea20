package dev.headroom.it.product;

import static org.assertj.core.api.Assertions.assertThat;

import dev.headroom.Headroom;
import dev.headroom.api.ByteSize;
import dev.headroom.api.DeviceStream;
import dev.headroom.api.ElementType;
import dev.headroom.api.Lease;
import dev.headroom.api.Shape;
import dev.headroom.api.Tensor;
import dev.headroom.backend.host.Host;
import dev.headroom.store.Store;
import java.lang.foreign.MemorySegment;
import java.lang.foreign.ValueLayout;
import java.nio.file.Path;
import java.util.Arrays;
import org.junit.jupiter.api.Assumptions;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

class LargeTensorTest {
  private static final long BYTES = (4L << 30) + 12_345;

  @ParameterizedTest
  @ValueSource(strings = {"6GiB", "256MiB"})
  void aTensorPastFourGibibytesLeavesAndReturnsWhole(String hostBudget, @TempDir Path spill) {
    Assumptions.assumeTrue(
        Boolean.getBoolean("headroom.large"), "needs 9 GiB; run with -Dheadroom.large=true");
    try (Headroom headroom =
        Headroom.builder()
            .backend("host")
            .deviceBudget(ByteSize.ofGibibytes(5))
            .hostBudget(ByteSize.parse(hostBudget))
            .spillFolder(spill)
            .open()) {
      Store store = headroom.store();
      DeviceStream stream = headroom.device().newStream();
      Tensor tensor = headroom.newScope("large").tensor("x", ElementType.UINT8, Shape.of(BYTES));
      long[] marks = {0, (1L << 31) - 1, 1L << 31, 3_100_000_000L, 1L << 32, BYTES - 1};
      try (Lease lease = store.lease(stream).update(tensor).acquire()) {
        for (int i = 0; i < marks.length; i++) {
          headroom
              .device()
              .transfer()
              .fill(stream, lease.memory(tensor), marks[i], 1, (byte) (i + 1));
        }
      }
      store.evict(tensor);
      try (Lease lease = store.lease(stream).read(tensor).acquire()) {
        stream.synchronize();
        MemorySegment memory = Host.segment(lease, tensor);
        assertThat(Arrays.stream(marks).mapToInt(mark -> memory.get(ValueLayout.JAVA_BYTE, mark)))
            .containsExactly(1, 2, 3, 4, 5, 6);
      }
      assertThat(store.statistics().bytesFromDevice())
          .isEqualTo(BYTES)
          .isEqualTo(store.statistics().bytesToDevice());
    }
  }
}
