package dev.headroom.backend.opencl;

import static java.lang.foreign.ValueLayout.JAVA_BYTE;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatIllegalArgumentException;

import dev.headroom.api.AllocationRefusedException;
import dev.headroom.api.DeviceException;
import dev.headroom.api.DeviceMemory;
import java.lang.foreign.MemorySegment;
import java.lang.management.ManagementFactory;
import java.lang.management.ThreadMXBean;
import java.util.Arrays;
import java.util.Random;
import org.jocl.CL;
import org.junit.jupiter.api.Test;

class TransferTest extends DeviceFixture {
  @Test
  void pendingCopiesHoldNoThreads() {
    int count = 500;
    DeviceMemory memory = device.allocator().allocate(count);
    MemorySegment in = device.allocator().allocatePinned(count).segment().fill((byte) 7);
    MemorySegment out = device.allocator().allocatePinned(count).segment().fill((byte) 0);
    ThreadMXBean threads = ManagementFactory.getThreadMXBean();
    long startedBefore = threads.getTotalStartedThreadCount();
    try (Gate _ = new Gate(stream)) {
      for (int i = 0; i < count; i++) {
        device.transfer().upload(stream, in.asSlice(i, 1), memory, i);
        device.transfer().download(stream, memory, i, out.asSlice(i, 1));
      }
      assertThat(threads.getTotalStartedThreadCount() - startedBefore).isLessThan(5);
      assertThat(out.toArray(JAVA_BYTE)).containsOnly(0);
    }
    stream.synchronize();
    assertThat(out.toArray(JAVA_BYTE)).containsOnly(7);
  }

  @Test
  void allocatingDoesNotWaitForAStalledStream() {
    try (Gate _ = new Gate(stream);
        var memory = device.allocator().allocate(1 << 20);
        var pinned = device.allocator().allocatePinned(1 << 20)) {
      assertThat(memory.byteSize()).isEqualTo(pinned.segment().byteSize());
    }
  }

  @Test
  void fillsOfAnyOffsetAndLengthTouchOnlyTheirRange() {
    byte[] expected = new byte[20_000];
    DeviceMemory memory = device.allocator().allocate(expected.length);
    device.transfer().fill(stream, memory, 0, expected.length, (byte) 0);
    Random random = new Random(1);
    for (int i = 1; i <= 200; i++) {
      int offset = random.nextInt(100);
      int length = random.nextInt(i % 2 == 0 ? 70 : 19_900);
      device.transfer().fill(stream, memory, offset, length, (byte) i);
      Arrays.fill(expected, offset, offset + length, (byte) i);
      assertThat(read(memory)).as("%d bytes at %d", length, offset).isEqualTo(expected);
    }
  }

  @Test
  void copyBetweenOverlappingViewsWorksUnlessTheRangesOverlap() {
    int step = (int) device.allocator().capabilities().alignment();
    DeviceMemory whole = device.allocator().allocate(4L * step);
    DeviceMemory left = whole.slice(step, 2L * step);
    DeviceMemory right = whole.slice(2L * step, 2L * step);
    device.transfer().fill(stream, whole, 0, whole.byteSize(), (byte) 0);
    device.transfer().fill(stream, left, 1, 2, (byte) 5);

    device.transfer().copy(stream, left, 1, right, step + 3, 2);
    device.transfer().copy(stream, right, step + 3, whole, 7, 2);

    byte[] expected = new byte[4 * step];
    for (int start : new int[] {step + 1, 3 * step + 3, 7}) {
      Arrays.fill(expected, start, start + 2, (byte) 5);
    }
    assertThat(read(whole)).isEqualTo(expected);
    assertThatIllegalArgumentException()
        .isThrownBy(() -> device.transfer().copy(stream, left, step, right, 1, 2));
  }

  @Test
  void onlyLackOfRoomCountsAsARefusal() {
    Calls.Failure failure = Calls.refusing("device memory", 1 << 20);
    assertThat(failure.of("clEnqueueMigrateMemObjects", CL.CL_MEM_OBJECT_ALLOCATION_FAILURE))
        .isInstanceOf(AllocationRefusedException.class)
        .hasMessageContainingAll("1 MiB", "CL_MEM_OBJECT_ALLOCATION_FAILURE");
    assertThat(failure.of("clCreateBuffer", CL.CL_INVALID_CONTEXT))
        .isExactlyInstanceOf(DeviceException.class)
        .hasMessage("clCreateBuffer failed with CL_INVALID_CONTEXT (-34)");
  }
}
