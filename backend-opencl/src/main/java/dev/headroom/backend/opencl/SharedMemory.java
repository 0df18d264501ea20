package dev.headroom.backend.opencl;

import dev.headroom.api.AllocationRefusedException;
import dev.headroom.api.ByteSize;
import dev.headroom.api.UnifiedMemory;
import dev.headroom.api.support.Cleanup;
import dev.headroom.backend.opencl.OpenClDevice.Context;
import java.lang.foreign.Arena;
import java.lang.foreign.MemorySegment;
import java.util.List;
import org.jocl.CL;
import org.jocl.Pointer;
import org.jocl.cl_mem;

/**
 * Fine-grained shared virtual memory. A buffer that is made over such memory has it as its storage,
 * so transfers, slices and kernels take it like any other.
 */
final class SharedMemory extends OpenClMemory.Allocation implements UnifiedMemory {
  private final Handle<Context> context;
  private final Runnable onFreed;

  /** Makes a use of the segment after closing an exception, not a crash. */
  private final Arena lifetime = Arena.ofShared();

  private final MemorySegment segment;

  private SharedMemory(
      OpenClDevice device,
      Handle<Context> context,
      long address,
      cl_mem buffer,
      long byteSize,
      Runnable onFreed) {
    super(device, buffer, byteSize);
    this.context = context;
    this.onFreed = onFreed;
    segment = MemorySegment.ofAddress(address).reinterpret(byteSize, lifetime, null);
  }

  static SharedMemory allocate(OpenClDevice device, long byteSize, Runnable onFreed) {
    Handle<Context> context = device.retainContext();
    long address = 0;
    try {
      cl_mem buffer = new cl_mem();
      if (byteSize > 0) {
        address = allocateShared(device, context.get(), byteSize);
        buffer = bufferOver(context.get(), address, byteSize);
      }
      return new SharedMemory(device, context, address, buffer, byteSize, onFreed);
    } catch (RuntimeException e) {
      free(context, address);
      throw e;
    }
  }

  private static long allocateShared(OpenClDevice device, Context context, long byteSize) {
    long address = Downcalls.allocateShared(context.id(), byteSize);
    if (address == 0) {
      throw new AllocationRefusedException(
          "%s has no room for %s of shared virtual memory"
              .formatted(device.info().name(), new ByteSize(byteSize)));
    }
    return address;
  }

  private static cl_mem bufferOver(Context context, long address, long byteSize) {
    long flags = CL.CL_MEM_READ_WRITE | CL.CL_MEM_USE_HOST_PTR;
    Pointer storage = new Pointer().withByteOffset(address);
    return Calls.create(
        "clCreateBuffer",
        Calls.refusing("shared virtual memory", byteSize),
        status -> CL.clCreateBuffer(context.id(), flags, byteSize, storage, status));
  }

  private static void free(Handle<Context> context, long address) {
    try (context) {
      if (address != 0) {
        Downcalls.freeShared(context.get().id(), address);
      }
    }
  }

  @Override
  public MemorySegment hostSegment() {
    if (!lifetime.scope().isAlive()) {
      throw new IllegalStateException("The unified memory is closed");
    }
    return segment;
  }

  Pointer pointer() {
    if (hostSegment().byteSize() == 0) {
      return new Pointer();
    }
    // Only the driver can put an address where JOCL's clEnqueueSVM functions look for it.
    try (Handle<cl_mem> buffer = retain()) {
      return Calls.queryHandle(
          "clGetMemObjectInfo",
          new Pointer(),
          (size, value, sizeOut) ->
              CL.clGetMemObjectInfo(buffer.get(), CL.CL_MEM_HOST_PTR, size, value, sizeOut));
    }
  }

  @Override
  public synchronized void close() {
    if (lifetime.scope().isAlive()) {
      lifetime.close();
      Cleanup.runAll(List.of(super::close, () -> free(context, segment.address()), onFreed));
    }
  }
}
