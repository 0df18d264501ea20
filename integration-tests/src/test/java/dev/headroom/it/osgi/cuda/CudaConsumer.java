package dev.headroom.it.osgi.cuda;

import dev.headroom.Headroom;
import dev.headroom.api.DeviceStream;
import dev.headroom.api.Lease;
import dev.headroom.api.Tensor;
import dev.headroom.backend.cuda.Cuda;
import java.util.List;
import jcuda.Pointer;
import jcuda.driver.CUcontext;
import jcuda.driver.CUfunction;
import jcuda.driver.CUmodule;
import jcuda.driver.JCudaDriver;

/** Computes x = 3x + 1 with a kernel of its own, in a bundle that is wired to the backend's. */
public final class CudaConsumer {
  private static final int BLOCK = 128;
  private static final String PTX =
      """
      .version 7.0
      .target sm_50
      .address_size 64
      .visible .entry advance(.param .u64 x) {
        .reg .b32 %r<5>;
        .reg .b64 %rd<2>;
        ld.param.u64 %rd0, [x];
        cvta.to.global.u64 %rd0, %rd0;
        mov.u32 %r0, %tid.x;
        mov.u32 %r1, %ctaid.x;
        mad.lo.u32 %r2, %r1, 128, %r0;
        mad.wide.u32 %rd1, %r2, 4, %rd0;
        ld.global.u32 %r3, [%rd1];
        mad.lo.u32 %r4, %r3, 3, 1;
        st.global.u32 [%rd1], %r4;
        ret;
      }
      """;

  private CudaConsumer() {}

  public static void advance(Headroom headroom, DeviceStream stream, List<Tensor> tensors) {
    JCudaDriver.setExceptionsEnabled(true);
    JCudaDriver.cuCtxPushCurrent(Cuda.context(headroom.device()));
    CUmodule module = new CUmodule();
    JCudaDriver.cuModuleLoadData(module, PTX);
    CUfunction kernel = new CUfunction();
    JCudaDriver.cuModuleGetFunction(kernel, module, "advance");
    for (Tensor tensor : tensors) {
      try (Lease lease = headroom.store().lease(stream).update(tensor).acquire()) {
        int blocks = (int) tensor.shape().elementCount() / BLOCK;
        Pointer parameters = Pointer.to(Pointer.to(Cuda.pointer(lease, tensor)));
        JCudaDriver.cuLaunchKernel(
            kernel, blocks, 1, 1, BLOCK, 1, 1, 0, Cuda.stream(stream), parameters, null);
      }
    }
    stream.synchronize();
    JCudaDriver.cuModuleUnload(module);
    JCudaDriver.cuCtxPopCurrent(new CUcontext());
  }
}
