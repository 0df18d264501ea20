package dev.headroom.cli.link;

import dev.headroom.api.Device;
import dev.headroom.api.DeviceException;
import dev.headroom.api.DeviceStream;
import dev.headroom.backend.opencl.OpenCl;
import java.nio.ByteBuffer;
import java.util.Arrays;
import org.jocl.CL;
import org.jocl.Pointer;
import org.jocl.cl_command_queue;
import org.jocl.cl_context;
import org.jocl.cl_mem;

/** Blocking JOCL copies through a mapped host buffer, as OpenCL programs pin memory. */
final class JoclMover implements Mover {
  private final long byteSize;
  private final DeviceStream stream;
  private final cl_command_queue queue;
  private final cl_mem memory;
  private final cl_mem pinned;
  private final ByteBuffer mapped;

  JoclMover(Device device, long byteSize) {
    this.byteSize = byteSize;
    stream = device.newStream();
    queue = OpenCl.queue(stream);
    cl_context context = OpenCl.context(device);
    int[] status = new int[1];
    memory = CL.clCreateBuffer(context, CL.CL_MEM_READ_WRITE, byteSize, null, status);
    check(status[0]);
    pinned =
        CL.clCreateBuffer(
            context, CL.CL_MEM_READ_WRITE | CL.CL_MEM_ALLOC_HOST_PTR, byteSize, null, status);
    check(status[0]);
    mapped =
        CL.clEnqueueMapBuffer(
            queue,
            pinned,
            true,
            CL.CL_MAP_READ | CL.CL_MAP_WRITE,
            0,
            byteSize,
            0,
            null,
            null,
            status);
    check(status[0]);
  }

  @Override
  public String name() {
    return "JOCL";
  }

  @Override
  public void change(byte value) {
    byte[] pattern = new byte[16];
    Arrays.fill(pattern, value);
    check(
        CL.clEnqueueFillBuffer(
            queue, memory, Pointer.to(pattern), pattern.length, 0, byteSize, 0, null, null));
    check(CL.clFinish(queue));
  }

  @Override
  public void fromDevice() {
    check(
        CL.clEnqueueReadBuffer(
            queue, memory, true, 0, byteSize, Pointer.to(mapped), 0, null, null));
  }

  @Override
  public void toDevice() {
    check(
        CL.clEnqueueWriteBuffer(
            queue, memory, true, 0, byteSize, Pointer.to(mapped), 0, null, null));
    check(CL.clFinish(queue));
  }

  @Override
  public void close() {
    check(CL.clEnqueueUnmapMemObject(queue, pinned, mapped, 0, null, null));
    stream.close();
    check(CL.clReleaseMemObject(pinned));
    check(CL.clReleaseMemObject(memory));
  }

  private static void check(int status) {
    if (status != CL.CL_SUCCESS) {
      throw new DeviceException(
          "Measuring raw OpenCL copies failed: " + CL.stringFor_errorCode(status));
    }
  }
}
