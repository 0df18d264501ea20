package dev.headroom.it.product;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.catchThrowableOfType;

import dev.headroom.Headroom;
import dev.headroom.Scope;
import dev.headroom.api.Buffer;
import dev.headroom.api.ByteSize;
import dev.headroom.api.DeviceStream;
import dev.headroom.api.ElementType;
import dev.headroom.api.Lease;
import dev.headroom.api.Shape;
import dev.headroom.api.Tensor;
import dev.headroom.backend.opencl.OpenCl;
import dev.headroom.it.support.Run;
import dev.headroom.telemetry.MemoryCorruptionException;
import dev.headroom.telemetry.MemoryCorruptionException.Fault;
import org.assertj.core.api.ThrowableAssert.ThrowingCallable;
import org.jocl.CL;
import org.jocl.Pointer;
import org.jocl.Sizeof;
import org.jocl.cl_kernel;
import org.jocl.cl_mem;
import org.jocl.cl_program;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;

class DebugModeOnOpenClTest {
  private static final String[] SOURCE = {
    "kernel void ones(global float* x, int first) { x[first + (int) get_global_id(0)] = 1.1f; }"
  };

  private Headroom headroom;
  private Scope scope;
  private DeviceStream stream;
  private cl_kernel kernel;

  @BeforeEach
  void open() {
    Run.requireBackend("opencl");
    headroom =
        Headroom.builder()
            .backend("opencl")
            .deviceBudget(ByteSize.ofMebibytes(1))
            .debugMemory(true)
            .open();
    scope = headroom.newScope("model");
    stream = headroom.device().newStream();
    cl_program program =
        CL.clCreateProgramWithSource(OpenCl.context(headroom.device()), 1, SOURCE, null, null);
    CL.clBuildProgram(program, 0, null, null, null, null);
    kernel = CL.clCreateKernel(program, "ones", null);
    CL.clReleaseProgram(program);
  }

  @AfterEach
  void close() {
    if (headroom != null) {
      CL.clReleaseKernel(kernel);
      headroom.close();
    }
  }

  private void launch(cl_mem floats, int first, long count) {
    CL.clSetKernelArg(kernel, 0, Sizeof.cl_mem, Pointer.to(floats));
    CL.clSetKernelArg(kernel, 1, Sizeof.cl_int, Pointer.to(new int[] {first}));
    assertThat(
            CL.clEnqueueNDRangeKernel(
                OpenCl.queue(stream),
                kernel,
                1,
                null,
                new long[] {count},
                new long[] {1},
                0,
                null,
                null))
        .isEqualTo(CL.CL_SUCCESS);
  }

  private static MemoryCorruptionException findingOf(
      ThrowingCallable action, Fault fault, long offset) {
    MemoryCorruptionException finding =
        catchThrowableOfType(MemoryCorruptionException.class, action);
    assertThat(finding)
        .extracting("fault", "offset", "scope")
        .containsExactly(fault, offset, "model");
    return finding;
  }

  @Test
  void gridThatWasRoundedUpIsNamed() {
    Tensor x = scope.tensor("x", ElementType.FLOAT32, Shape.of(100));
    try (Lease exact = headroom.store().lease(stream).write(x).acquire()) {
      launch(OpenCl.buffer(exact, x), 0, 100);
    }
    Lease lease = headroom.store().lease(stream).write(x).acquire();
    launch(OpenCl.buffer(lease, x), 0, 128);
    assertThat(findingOf(lease::close, Fault.OUT_OF_BOUNDS, 400))
        .hasMessageContainingAll("tensor 'x'", "gridThatWasRoundedUpIsNamed");
  }

  @Test
  void writeToAReadLeaseIsNamed() {
    Tensor weight = scope.tensor("weight", ElementType.FLOAT32, Shape.of(100_000));
    Lease lease = headroom.store().lease(stream).read(weight).acquire();
    launch(OpenCl.buffer(lease, weight), 90_000, 2);
    assertThat(findingOf(lease::close, Fault.READ_LEASE, 360_000).tensor()).hasValue("weight");
  }

  @Test
  void writeAfterFreeIsNamed() {
    Buffer buffer = scope.buffer(400, stream);
    cl_mem stale = OpenCl.buffer(buffer, stream);
    CL.clRetainMemObject(stale);
    buffer.close();
    launch(stale, 10, 1);
    CL.clReleaseMemObject(stale);
    findingOf(headroom.diagnostics()::checkMemory, Fault.AFTER_FREE, 40);
  }
}
