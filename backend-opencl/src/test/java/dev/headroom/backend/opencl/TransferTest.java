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
import org.jocl.cl_mem;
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
  void aCommandBesideAnOpenSliceUsesNoBufferThatOverlapsIt() {
    long step = device.allocator().capabilities().alignment();
    OpenClMemory tensor =
        (OpenClMemory) device.allocator().allocate(8 * step).slice(step, 6 * step);
    try (DeviceMemory _ = tensor.slice(0, 2 * step);
        Operand rest = Operand.of(tensor, 2 * step + 3, step)) {
      assertThat(property(rest.buffer(), CL.CL_MEM_OFFSET)).isEqualTo(3 * step);
      assertThat(property(rest.buffer(), CL.CL_MEM_SIZE)).isEqualTo(step + 3);
      assertThat(rest.offset).isEqualTo(3);
    }
    try (Operand rest = Operand.of(tensor, 2 * step + 3, step)) {
      assertThat(rest.buffer()).isEqualTo(OpenCl.buffer(tensor));
    }
  }

  private static long property(cl_mem buffer, int name) {
    return Calls.queryLong(
        "clGetMemObjectInfo",
        (size, value, sizeOut) -> CL.clGetMemObjectInfo(buffer, name, size, value, sizeOut));
  }

  @Test
  void transfersBesideAnOpenSliceReachTheRightBytes() {
    int size = 20_000;
    Random random = new Random(2);
    DeviceMemory memory = device.allocator().allocate(size);
    MemorySegment host = device.allocator().allocatePinned(size).segment();
    byte[] expected = new byte[size];
    device.transfer().fill(stream, memory, 0, size, (byte) 0);
    try (DeviceMemory _ = memory.slice(0, 1)) {
      for (int i = 1; i <= 60; i++) {
        int length = 1 + random.nextInt(i % 2 == 0 ? 40 : 5000);
        int at = random.nextInt(5000);
        byte[] bytes = new byte[length];
        random.nextBytes(bytes);
        MemorySegment part = host.asSlice(0, length).copyFrom(MemorySegment.ofArray(bytes));
        // So near that the two widened views often overlap.
        int next = at + length + random.nextInt(20);
        device.transfer().upload(stream, part, memory, at);
        device.transfer().copy(stream, memory, at, memory, next, length);
        device.transfer().fill(stream, memory, at, length, (byte) i);
        device.transfer().download(stream, memory, next, host.asSlice(length, length));
        Arrays.fill(expected, at, at + length, (byte) i);
        System.arraycopy(bytes, 0, expected, next, length);
        assertThat(read(memory)).isEqualTo(expected);
        assertThat(host.asSlice(length, length).toArray(JAVA_BYTE)).isEqualTo(bytes);
      }
    }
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
