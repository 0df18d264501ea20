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

/**
 * JCuda's asynchronous copies through pinned memory. One platform thread makes, uses and closes it,
 * since the device's context stays current meanwhile.
 */
final class JcudaMover implements Mover {
  private final long byteSize;
  private final Undo undo = new Undo();
  private final CUstream handle;
  private final CUdeviceptr memory = new CUdeviceptr();
  private final Pointer pinned = new Pointer();

  JcudaMover(Device device, long byteSize) {
    this.byteSize = byteSize;
    try {
      DeviceStream stream = device.newStream();
      undo.add(stream::close);
      handle = Cuda.stream(stream);
      check(JCudaDriver.cuCtxPushCurrent(Cuda.context(device)));
      undo.add(() -> check(JCudaDriver.cuCtxPopCurrent(new CUcontext())));
      check(JCudaDriver.cuMemAlloc(memory, byteSize));
      undo.add(() -> check(JCudaDriver.cuMemFree(memory)));
      check(JCudaDriver.cuMemHostAlloc(pinned, byteSize, 0));
      undo.add(() -> check(JCudaDriver.cuMemFreeHost(pinned)));
    } catch (RuntimeException e) {
      throw undo.after(e);
    }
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
    undo.close();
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
