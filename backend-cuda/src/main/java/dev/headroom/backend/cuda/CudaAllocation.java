package dev.headroom.backend.cuda;

import dev.headroom.api.AllocationRefusedException;
import dev.headroom.api.ByteSize;
import jcuda.driver.CUdeviceptr;
import jcuda.driver.CUresult;
import jcuda.driver.JCudaDriver;

/** Memory from {@code cuMemAlloc}. The driver refuses zero bytes, so those take no call. */
final class CudaAllocation extends CudaMemory implements Resource {
  private final CUdeviceptr pointer;

  private CudaAllocation(CudaDevice device, CUdeviceptr pointer, long byteSize) {
    super(device, Handles.valueOf(pointer), byteSize);
    this.pointer = pointer;
  }

  static CudaAllocation allocate(CudaDevice device, long byteSize) {
    if (byteSize > device.info().totalBytes()) {
      throw new AllocationRefusedException(
          "%s is more than the %s of %s"
              .formatted(new ByteSize(byteSize), new ByteSize(device.info().totalBytes()), device));
    }
    CUdeviceptr pointer = new CUdeviceptr();
    if (byteSize > 0) {
      int status =
          device
              .context()
              .slowStatus(
                  () -> JCudaDriver.cuMemAlloc(pointer, byteSize),
                  () -> JCudaDriver.cuMemFree(pointer));
      if (status != CUresult.CUDA_SUCCESS) {
        throw Status.failure(
            "cuMemAlloc of %s on %s".formatted(new ByteSize(byteSize), device), status);
      }
    }
    return new CudaAllocation(device, pointer, byteSize);
  }

  @Override
  public synchronized void close() {
    try {
      if (markClosed() && byteSize() > 0) {
        Status.checkRelease(
            "cuMemFree", device().context().slowStatus(() -> JCudaDriver.cuMemFree(pointer)));
        device().managedRoom().giveBack(device().allocator().roundedSize(byteSize()));
      }
    } finally {
      device().forget(this);
    }
  }
}
