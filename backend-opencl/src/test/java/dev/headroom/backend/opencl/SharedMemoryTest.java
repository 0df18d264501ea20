package dev.headroom.backend.opencl;

import static java.lang.foreign.ValueLayout.JAVA_INT;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;
import static org.junit.jupiter.api.Assumptions.assumeTrue;

import dev.headroom.Headroom;
import dev.headroom.Scope;
import dev.headroom.api.Allocator;
import dev.headroom.api.Device;
import dev.headroom.api.DeviceStream;
import dev.headroom.api.UnifiedMemory;
import dev.headroom.pool.UnifiedBuffer;
import org.jocl.CL;
import org.jocl.Pointer;
import org.jocl.Sizeof;
import org.jocl.cl_kernel;
import org.jocl.cl_program;
import org.junit.jupiter.api.Test;

class SharedMemoryTest {
  private static final String SOURCE =
      "kernel void twice(global int *x) { x[get_global_id(0)] *= 2; }";

  @Test
  void kernelTakesAUnifiedBufferAsAPointerOrAsABuffer() {
    try (Headroom headroom = Headroom.builder().backend(Drivers.requireOpenCl()).open()) {
      Device device = headroom.device();
      assumeTrue(
          device.allocator().unifiedAllocator().isPresent(), "no fine-grained shared memory");
      DeviceStream stream = device.newStream();
      Scope scope = headroom.newScope("shared");
      UnifiedBuffer buffer = scope.unifiedBuffer(8, stream);
      buffer.awaitSegment().set(JAVA_INT, 0, 3);
      buffer.awaitSegment().set(JAVA_INT, 4, 5);
      cl_program program =
          CL.clCreateProgramWithSource(
              OpenCl.context(device), 1, new String[] {SOURCE}, null, null);
      assertThat(CL.clBuildProgram(program, 0, null, null, null, null)).isZero();
      cl_kernel kernel = CL.clCreateKernel(program, "twice", null);

      CL.clSetKernelArgSVMPointer(kernel, 0, OpenCl.svmPointer(buffer, stream));
      launch(kernel, stream);
      CL.clSetKernelArg(kernel, 0, Sizeof.cl_mem, Pointer.to(OpenCl.buffer(buffer, stream)));
      launch(kernel, stream);

      assertThat(buffer.awaitSegment().toArray(JAVA_INT)).containsExactly(12, 20);
      assertThatThrownBy(() -> OpenCl.svmPointer(scope.buffer(8, stream), stream))
          .hasMessageContaining("not unified");
      CL.clReleaseKernel(kernel);
      CL.clReleaseProgram(program);
    }
  }

  /** Touches two pages only, so it is cheap at any size. */
  @Test
  void unifiedMemoryPassesTwoGibibytes() {
    long far = 2L << 30;
    try (Device device = Drivers.requireOpenCl().open(0)) {
      Allocator allocator = device.allocator();
      assumeTrue(allocator.unifiedAllocator().isPresent(), "no fine-grained shared memory");
      assumeTrue(allocator.capabilities().largestBufferBytes() >= far + 4, "buffers are smaller");
      UnifiedMemory memory = allocator.unifiedAllocator().orElseThrow().allocate(far + 4);
      DeviceStream stream = device.newStream();
      device.transfer().fill(stream, memory, far, 4, (byte) 1);
      stream.synchronize();
      assertThat(memory.hostSegment().get(JAVA_INT, far)).isEqualTo(0x01010101);
      assertThat(OpenCl.svmPointer(memory).getNativePointer())
          .isEqualTo(memory.hostSegment().address());
    }
  }

  private static void launch(cl_kernel kernel, DeviceStream stream) {
    assertThat(
            CL.clEnqueueNDRangeKernel(
                OpenCl.queue(stream), kernel, 1, null, new long[] {2}, null, 0, null, null))
        .isZero();
  }
}
