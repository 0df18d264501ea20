package com.example.jocl;

import static org.jocl.CL.*;

import dev.headroom.Headroom;
import dev.headroom.api.ByteSize;
import dev.headroom.api.Device;
import dev.headroom.api.DeviceStream;
import dev.headroom.api.ElementType;
import dev.headroom.api.Lease;
import dev.headroom.api.Shape;
import dev.headroom.api.Tensor;
import dev.headroom.backend.opencl.OpenCl;
import dev.headroom.store.Sink;
import dev.headroom.store.Source;
import java.util.stream.IntStream;
import org.jocl.*;

/** A JOCL program that keeps its context, queue and kernel, and leaves its memory to Headroom. */
public final class Main {
  private static final String SOURCE =
      "kernel void advance(global int *x) { size_t i = get_global_id(0); x[i] = 3 * x[i] + 1; }";
  private static final int ROWS = 32;
  private static final int COLUMNS = 1 << 18; // 1 MiB a row
  private static final ByteSize BUDGET = ByteSize.parse("4MiB");

  private Main() {}

  public static void main(String[] arguments) {
    // First, so that Headroom checks JOCL's library and keeps the JVM's signals from the driver.
    OpenCl.backend().availability().require("opencl", 0);

    // What the program had before it met Headroom.
    setExceptionsEnabled(true);
    cl_platform_id[] platforms = new cl_platform_id[1];
    clGetPlatformIDs(1, platforms, null);
    cl_device_id[] ids = new cl_device_id[1];
    clGetDeviceIDs(platforms[0], CL_DEVICE_TYPE_ALL, 1, ids, null);
    cl_context context = clCreateContext(null, 1, ids, null, null, null);
    @SuppressWarnings("deprecation") // Its successor needs OpenCL 2.0.
    cl_command_queue queue = clCreateCommandQueue(context, ids[0], 0, null);
    cl_program program = clCreateProgramWithSource(context, 1, new String[] {SOURCE}, null, null);
    clBuildProgram(program, 0, null, null, null, null);
    cl_kernel kernel = clCreateKernel(program, "advance", null);

    try (Device device = OpenCl.adopt(context, ids[0]);
        DeviceStream stream = OpenCl.adopt(device, queue);
        Headroom headroom = Headroom.builder().device(device).deviceBudget(BUDGET).open()) {
      Source input = Source.of(IntStream.range(0, ROWS * COLUMNS).toArray());
      Tensor data =
          headroom.newScope("demo").tensor("x", ElementType.INT32, Shape.of(ROWS, COLUMNS), input);
      for (int step = 0; step < 2 * ROWS; step++) {
        Tensor row = data.rows(step % ROWS, 1);
        try (Lease lease = headroom.store().lease(stream).update(row).acquire()) {
          clSetKernelArg(kernel, 0, Sizeof.cl_mem, Pointer.to(OpenCl.buffer(lease, row)));
          clEnqueueNDRangeKernel(queue, kernel, 1, null, new long[] {COLUMNS}, null, 0, null, null);
        } // Returns at once; the row stays put until the kernel is done.
      }
      check(headroom, data);
    } finally {
      clReleaseKernel(kernel);
      clReleaseProgram(program);
      clReleaseCommandQueue(queue);
      clReleaseContext(context);
    }
  }

  private static void check(Headroom headroom, Tensor data) {
    int[] result = new int[ROWS * COLUMNS];
    headroom.store().copyOut(data, Sink.of(result)).join();
    for (int i = 0; i < result.length; i++) {
      if (result[i] != 9 * i + 4) {
        throw new AssertionError("Element " + i + " is " + result[i]);
      }
    }
    IO.println("Computed " + new ByteSize(data.byteSize()) + " correctly in " + BUDGET + ".");
    IO.println(headroom.store().statistics());
  }
}
