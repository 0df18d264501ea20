package dev.headroom.backend.opencl;

import dev.headroom.api.PinnedMemory;
import dev.headroom.api.support.Cleanup;
import dev.headroom.backend.opencl.OpenClDevice.Context;
import java.lang.foreign.Arena;
import java.lang.foreign.MemorySegment;
import java.util.List;
import org.jocl.CL;
import org.jocl.cl_command_queue;
import org.jocl.cl_mem;

/** Pinned memory as OpenCL offers it: a host-side buffer that stays mapped for its whole life. */
final class MappedBuffer implements PinnedMemory, OpenClDevice.Resource {
  private final OpenClDevice device;
  private final Handle<Context> context;
  private final cl_mem buffer;

  /** Makes a use of the segment after closing an exception, not a crash. */
  private final Arena lifetime = Arena.ofShared();

  private final MemorySegment segment;

  private MappedBuffer(
      OpenClDevice device, Handle<Context> context, cl_mem buffer, long address, long byteSize) {
    this.device = device;
    this.context = context;
    this.buffer = buffer;
    this.segment = MemorySegment.ofAddress(address).reinterpret(byteSize, lifetime, null);
  }

  static MappedBuffer allocate(OpenClDevice device, long flags, long byteSize) {
    Calls.Failure refusal = Calls.refusing("pinned memory", byteSize);
    long mappedBytes = Math.max(byteSize, 1); // OpenCL has no empty buffer.
    Handle<Context> context = device.retainContext();
    cl_mem created = new cl_mem();
    try {
      cl_mem buffer = OpenClAllocator.newBuffer(context.get(), flags, mappedBytes, refusal);
      created = buffer;
      long address =
          Calls.create(
              "clEnqueueMapBuffer",
              refusal,
              status ->
                  Downcalls.map(context.get().allocationQueue(), buffer, mappedBytes, status));
      return new MappedBuffer(device, context, buffer, address, byteSize);
    } catch (RuntimeException e) {
      try (context) {
        OpenClMemory.release(created);
      }
      throw e;
    }
  }

  @Override
  public MemorySegment segment() {
    if (!segment.scope().isAlive()) {
      throw new IllegalStateException("The pinned memory is closed");
    }
    return segment;
  }

  @Override
  public synchronized void close() {
    if (segment.scope().isAlive()) {
      lifetime.close();
      device.forget(this);
      Cleanup.runAll(List.of(this::unmap, () -> OpenClMemory.release(buffer), context::close));
    }
  }

  private void unmap() {
    cl_command_queue queue = context.get().allocationQueue();
    Calls.check("clEnqueueUnmapMemObject", () -> Downcalls.unmap(queue, buffer, segment.address()));
    // The bytes go back to the budget on return, so they must really be free by then.
    Calls.check("clFinish", () -> CL.clFinish(queue));
  }
}
