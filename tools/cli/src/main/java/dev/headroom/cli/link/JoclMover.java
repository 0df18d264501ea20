package dev.headroom.cli.link;

import dev.headroom.api.Device;
import dev.headroom.api.DeviceException;
import dev.headroom.api.DeviceStream;
import dev.headroom.api.PinnedMemory;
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
      memory = newBuffer(OpenCl.context(device));
      // The backend knows the flags with which this driver leaves a buffer on the host.
      PinnedMemory pinned = device.allocator().allocatePinned(byteSize);
      undo.add(pinned::close);
      mapped = pinned.segment().asByteBuffer();
    } catch (RuntimeException e) {
      throw undo.after(e);
    }
  }

  private cl_mem newBuffer(cl_context context) {
    int[] status = new int[1];
    cl_mem buffer = CL.clCreateBuffer(context, CL.CL_MEM_READ_WRITE, byteSize, null, status);
    check(status[0]);
    undo.add(() -> check(CL.clReleaseMemObject(buffer)));
    return buffer;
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
