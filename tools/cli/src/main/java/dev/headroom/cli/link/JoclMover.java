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
  private final Undo undo = new Undo();
  private final cl_command_queue queue;
  private final cl_mem memory;
  private final ByteBuffer mapped;

  JoclMover(Device device, long byteSize) {
    this.byteSize = byteSize;
    try {
      DeviceStream stream = device.newStream();
      undo.add(stream::close);
      queue = OpenCl.queue(stream);
      cl_context context = OpenCl.context(device);
      memory = newBuffer(context, CL.CL_MEM_READ_WRITE);
      cl_mem pinned = newBuffer(context, CL.CL_MEM_READ_WRITE | CL.CL_MEM_ALLOC_HOST_PTR);
      int[] status = new int[1];
      long access = CL.CL_MAP_READ | CL.CL_MAP_WRITE;
      mapped =
          CL.clEnqueueMapBuffer(queue, pinned, true, access, 0, byteSize, 0, null, null, status);
      check(status[0]);
      undo.add(() -> unmap(pinned));
    } catch (RuntimeException e) {
      throw undo.after(e);
    }
  }

  private cl_mem newBuffer(cl_context context, long flags) {
    int[] status = new int[1];
    cl_mem buffer = CL.clCreateBuffer(context, flags, byteSize, null, status);
    check(status[0]);
    undo.add(() -> check(CL.clReleaseMemObject(buffer)));
    return buffer;
  }

  private void unmap(cl_mem pinned) {
    check(CL.clEnqueueUnmapMemObject(queue, pinned, mapped, 0, null, null));
    check(CL.clFinish(queue));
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
    undo.close();
  }

  private static void check(int status) {
    if (status != CL.CL_SUCCESS) {
      throw new DeviceException(
          "Measuring raw OpenCL copies failed: " + CL.stringFor_errorCode(status));
    }
  }
}
