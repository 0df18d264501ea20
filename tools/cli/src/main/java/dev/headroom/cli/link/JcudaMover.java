package dev.headroom.cli.link;

import dev.headroom.api.Device;
import dev.headroom.api.DeviceException;
import dev.headroom.api.DeviceStream;
import dev.headroom.backend.cuda.Cuda;
import jcuda.Pointer;
import jcuda.driver.CUcontext;
import jcuda.driver.CUdeviceptr;
import jcuda.driver.CUresult;
import jcuda.driver.CUstream;
import jcuda.driver.JCudaDriver;

/** JCuda's asynchronous copies through pinned memory. One thread makes, uses and closes it. */
final class JcudaMover implements Mover {
  private final long byteSize;
  private final DeviceStream stream;
  private final CUstream handle;
  private final CUdeviceptr memory = new CUdeviceptr();
  private final Pointer pinned = new Pointer();

  JcudaMover(Device device, long byteSize) {
    this.byteSize = byteSize;
    stream = device.newStream();
    handle = Cuda.stream(stream);
    check(JCudaDriver.cuCtxPushCurrent(Cuda.context(device)));
    check(JCudaDriver.cuMemAlloc(memory, byteSize));
    check(JCudaDriver.cuMemHostAlloc(pinned, byteSize, 0));
  }

  @Override
  public String name() {
    return "JCuda";
  }

  @Override
  public void change(byte value) {
    finish(JCudaDriver.cuMemsetD8Async(memory, value, byteSize, handle));
  }

  @Override
  public void fromDevice() {
    finish(JCudaDriver.cuMemcpyDtoHAsync(pinned, memory, byteSize, handle));
  }

  @Override
  public void toDevice() {
    finish(JCudaDriver.cuMemcpyHtoDAsync(memory, pinned, byteSize, handle));
  }

  @Override
  public void close() {
    stream.close();
    check(JCudaDriver.cuMemFreeHost(pinned));
    check(JCudaDriver.cuMemFree(memory));
    check(JCudaDriver.cuCtxPopCurrent(new CUcontext()));
  }

  private void finish(int enqueued) {
    check(enqueued);
    check(JCudaDriver.cuStreamSynchronize(handle));
  }

  private static void check(int result) {
    if (result != CUresult.CUDA_SUCCESS) {
      throw new DeviceException("Measuring raw CUDA copies failed: " + CUresult.stringFor(result));
    }
  }
}
