package dev.headroom.it.osgi.opencl;

import dev.headroom.Headroom;
import dev.headroom.api.DeviceStream;
import dev.headroom.api.Lease;
import dev.headroom.api.Tensor;
import dev.headroom.backend.opencl.OpenCl;
import java.util.List;
import org.jocl.CL;
import org.jocl.Pointer;
import org.jocl.Sizeof;
import org.jocl.cl_context;
import org.jocl.cl_kernel;
import org.jocl.cl_program;

/** Computes x = 3x + 1 with a kernel of its own, in a bundle that is wired to the backend's. */
public final class OpenClConsumer {
  private static final String[] SOURCE = {
    "kernel void advance(global int *x) { size_t i = get_global_id(0); x[i] = 3 * x[i] + 1; }"
  };

  private OpenClConsumer() {}

  /** Returns the context's address, with a reference that the caller releases. */
  public static Object advance(Headroom headroom, DeviceStream stream, List<Tensor> tensors) {
    CL.setExceptionsEnabled(true);
    cl_context context = OpenCl.context(headroom.device());
    cl_program program = CL.clCreateProgramWithSource(context, 1, SOURCE, null, null);
    CL.clBuildProgram(program, 0, null, null, null, null);
    cl_kernel kernel = CL.clCreateKernel(program, "advance", null);
    for (Tensor tensor : tensors) {
      try (Lease lease = headroom.store().lease(stream).update(tensor).acquire()) {
        long[] size = {tensor.shape().elementCount()};
        CL.clSetKernelArg(kernel, 0, Sizeof.cl_mem, Pointer.to(OpenCl.buffer(lease, tensor)));
        CL.clEnqueueNDRangeKernel(OpenCl.queue(stream), kernel, 1, null, size, null, 0, null, null);
      }
    }
    CL.clReleaseKernel(kernel);
    CL.clReleaseProgram(program);
    CL.clRetainContext(context);
    return context.getNativePointer();
  }
}
