package com.example.jcuda;

import static jcuda.driver.JCudaDriver.*;

import dev.headroom.Headroom;
import dev.headroom.api.ByteSize;
import dev.headroom.api.DeviceStream;
import dev.headroom.api.ElementType;
import dev.headroom.api.Lease;
import dev.headroom.api.Shape;
import dev.headroom.api.Tensor;
import dev.headroom.backend.cuda.Cuda;
import dev.headroom.store.Sink;
import dev.headroom.store.Source;
import java.util.stream.IntStream;
import jcuda.Pointer;
import jcuda.driver.CUfunction;
import jcuda.driver.CUmodule;
import jcuda.driver.CUstream;

/** Runs its own kernel, through JCuda, over eight times its device budget. */
public final class Main {
  /** x[i] = 3 * x[i] + 1, as PTX, which the driver compiles without the CUDA toolkit. */
  private static final String PTX =
      """
      .version 7.0
      .target sm_50
      .address_size 64
      .visible .entry advance(.param .u64 x) {
        .reg .b32 %r<5>;
        .reg .b64 %rd<3>;
        mov.u32 %r0, %ctaid.x;
        mov.u32 %r1, %ntid.x;
        mov.u32 %r2, %tid.x;
        mad.lo.u32 %r3, %r0, %r1, %r2;
        ld.param.u64 %rd0, [x];
        cvta.to.global.u64 %rd1, %rd0;
        mad.wide.u32 %rd2, %r3, 4, %rd1;
        ld.global.u32 %r4, [%rd2];
        mad.lo.u32 %r4, %r4, 3, 1;
        st.global.u32 [%rd2], %r4;
        ret;
      }
      """;

  private static final int ROWS = 16;
  private static final int COLUMNS = 1 << 19; // 2 MiB a row
  private static final int BLOCK = 256;
  private static final ByteSize BUDGET = ByteSize.parse("4MiB");

  private Main() {}

  public static void main(String[] arguments) {
    // Opening also loads JCuda's native library, so it comes before the first JCuda call.
    try (Headroom headroom = Headroom.builder().backend("cuda").deviceBudget(BUDGET).open()) {
      setExceptionsEnabled(true);
      cuCtxSetCurrent(Cuda.context(headroom.device()));
      CUmodule module = new CUmodule();
      cuModuleLoadData(module, PTX);
      CUfunction kernel = new CUfunction();
      cuModuleGetFunction(kernel, module, "advance");

      Source input = Source.of(IntStream.range(0, ROWS * COLUMNS).toArray());
      Tensor data =
          headroom.newScope("demo").tensor("x", ElementType.INT32, Shape.of(ROWS, COLUMNS), input);
      try (DeviceStream stream = headroom.device().newStream()) {
        CUstream handle = Cuda.stream(stream);
        for (int step = 0; step < 2 * ROWS; step++) {
          Tensor row = data.rows(step % ROWS, 1);
          try (Lease lease = headroom.store().lease(stream).update(row).acquire()) {
            Pointer parameters = Pointer.to(Pointer.to(Cuda.pointer(lease, row)));
            cuLaunchKernel(kernel, COLUMNS / BLOCK, 1, 1, BLOCK, 1, 1, 0, handle, parameters, null);
          } // Returns at once; the row stays put until the kernel is done.
        }
        check(headroom, data);
      }
      cuModuleUnload(module);
    }
  }

  private static void check(Headroom headroom, Tensor data) {
    int[] result = new int[ROWS * COLUMNS];
    headroom.store().copyOut(data, Sink.of(result)).join();
    for (int i = 0; i < result.length; i++) {
      if (result[i] != 9 * i + 4) {
        throw new AssertionError("Element " + i + " is " + result[i]);
      }
    }
    IO.println("Computed " + new ByteSize(data.byteSize()) + " correctly in " + BUDGET + ".");
    IO.println(headroom.store().statistics());
  }
}
