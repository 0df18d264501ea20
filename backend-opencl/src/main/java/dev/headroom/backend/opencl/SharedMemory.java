package dev.headroom.backend.opencl;

import dev.headroom.api.AllocationRefusedException;
import dev.headroom.api.ByteSize;
import dev.headroom.api.UnifiedMemory;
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
  private final Pointer pointer;
  private final Runnable onFreed;

  /** Makes a use of the segment after closing an exception, not a crash. */
  private final Arena lifetime = Arena.ofShared();

  private final MemorySegment segment;

  private SharedMemory(
      OpenClDevice device,
      Handle<Context> context,
      Pointer pointer,
      cl_mem buffer,
      long byteSize,
      Runnable onFreed) {
    super(device, buffer, byteSize);
    this.context = context;
    this.pointer = pointer;
    this.onFreed = onFreed;
    segment =
        MemorySegment.ofAddress(pointer.getNativePointer()).reinterpret(byteSize, lifetime, null);
  }

  static SharedMemory allocate(OpenClDevice device, long byteSize, Runnable onFreed) {
    Handle<Context> context = device.retainContext();
    Pointer pointer = new Pointer();
    try {
      cl_mem buffer = new cl_mem();
      if (byteSize > 0) {
        pointer = allocateShared(device, context.get(), byteSize);
        buffer = bufferOver(context.get(), pointer, byteSize);
      }
      return new SharedMemory(device, context, pointer, buffer, byteSize, onFreed);
    } catch (RuntimeException e) {
      free(context, pointer);
      throw e;
    }
  }

  private static Pointer allocateShared(OpenClDevice device, Context context, long byteSize) {
    long flags = CL.CL_MEM_READ_WRITE | CL.CL_MEM_SVM_FINE_GRAIN_BUFFER;
    // The default alignment is that of the largest type, which is what buffers have.
    Pointer pointer = CL.clSVMAlloc(context.id(), flags, byteSize, 0);
    if (pointer == null || pointer.getNativePointer() == 0) {
      throw new AllocationRefusedException(
          "%s has no room for %s of shared virtual memory"
              .formatted(device.info().name(), new ByteSize(byteSize)));
    }
    return pointer;
  }

  private static cl_mem bufferOver(Context context, Pointer pointer, long byteSize) {
    long flags = CL.CL_MEM_READ_WRITE | CL.CL_MEM_USE_HOST_PTR;
    return Calls.create(
        "clCreateBuffer",
        Calls.refusing("shared virtual memory", byteSize),
        status -> CL.clCreateBuffer(context.id(), flags, byteSize, pointer, status));
  }

  private static void free(Handle<Context> context, Pointer pointer) {
    try (context) {
      if (pointer.getNativePointer() != 0) {
        CL.clSVMFree(context.get().id(), pointer);
      }
    }
  }

  @Override
  public MemorySegment segment() {
    if (!lifetime.scope().isAlive()) {
      throw new IllegalStateException("The unified memory is closed");
    }
    return segment;
  }

  Pointer pointer() {
    segment();
    return pointer;
  }

  @Override
  public synchronized void close() {
    if (lifetime.scope().isAlive()) {
      lifetime.close();
      OpenClDevice.closeAll(
          List.<OpenClDevice.Resource>of(super::close, () -> free(context, pointer), onFreed::run));
    }
  }
}
