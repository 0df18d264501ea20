package dev.headroom.backend.cuda;

import dev.headroom.api.UnifiedMemory;
import java.lang.foreign.Arena;
import java.lang.foreign.MemorySegment;
import jcuda.driver.CUdeviceptr;
import jcuda.driver.CUmemAttach_flags;
import jcuda.driver.JCudaDriver;

/** Memory from {@code cuMemAllocManaged}. The driver refuses zero bytes, so those take no call. */
final class CudaManagedMemory extends CudaMemory implements UnifiedMemory, Resource {
  private final CUdeviceptr pointer;
  private final Arena arena = Arena.ofShared();
  private final MemorySegment segment;

  private CudaManagedMemory(CudaDevice device, CUdeviceptr pointer, long byteSize) {
    super(device, Handles.valueOf(pointer), byteSize);
    this.pointer = pointer;
    segment = MemorySegment.ofAddress(Handles.valueOf(pointer)).reinterpret(byteSize, arena, null);
  }

  static CudaManagedMemory allocate(CudaDevice device, long byteSize) {
    CUdeviceptr pointer = new CUdeviceptr();
    if (byteSize > 0) {
      int status =
          device
              .context()
              .slowStatus(
                  () ->
                      JCudaDriver.cuMemAllocManaged(
                          pointer, byteSize, CUmemAttach_flags.CU_MEM_ATTACH_GLOBAL),
                  () -> JCudaDriver.cuMemFree(pointer));
      Status.checkSized("cuMemAllocManaged", byteSize, status);
    }
    return new CudaManagedMemory(device, pointer, byteSize);
  }

  @Override
  public MemorySegment hostSegment() {
    if (!arena.scope().isAlive()) {
      throw new IllegalStateException("The unified memory is closed");
    }
    return segment;
  }

  @Override
  public synchronized void close() {
    if (!arena.scope().isAlive()) {
      return;
    }
    // First, so that a late access throws.
    arena.close();
    try {
      if (markClosed() && byteSize() > 0) {
        Status.checkRelease(
            "cuMemFree", device().context().slowStatus(() -> JCudaDriver.cuMemFree(pointer)));
      }
    } finally {
      device().managedRoom().giveBackManaged(device().allocator().roundedSize(byteSize()));
      device().forget(this);
    }
  }
}
