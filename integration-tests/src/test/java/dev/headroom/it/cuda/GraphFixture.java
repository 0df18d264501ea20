package dev.headroom.it.cuda;

import static java.lang.foreign.ValueLayout.JAVA_INT_UNALIGNED;
import static jcuda.driver.CUstreamCaptureMode.CU_STREAM_CAPTURE_MODE_GLOBAL;
import static jcuda.driver.JCudaDriver.cuCtxSetCurrent;
import static jcuda.driver.JCudaDriver.cuGraphDestroy;
import static jcuda.driver.JCudaDriver.cuGraphInstantiate;
import static jcuda.driver.JCudaDriver.cuGraphLaunch;
import static jcuda.driver.JCudaDriver.cuLaunchKernel;
import static jcuda.driver.JCudaDriver.cuMemsetD32Async;
import static jcuda.driver.JCudaDriver.cuModuleGetFunction;
import static jcuda.driver.JCudaDriver.cuModuleLoadData;
import static jcuda.driver.JCudaDriver.cuStreamBeginCapture;
import static jcuda.driver.JCudaDriver.cuStreamEndCapture;
import static jcuda.driver.JCudaDriver.cuThreadExchangeStreamCaptureMode;
import static org.assertj.core.api.Assertions.assertThat;

import dev.headroom.api.DeviceMemory;
import dev.headroom.api.DeviceStream;
import dev.headroom.backend.cuda.Cuda;
import java.lang.foreign.MemorySegment;
import java.util.concurrent.CompletableFuture;
import java.util.function.Supplier;
import jcuda.Pointer;
import jcuda.driver.CUfunction;
import jcuda.driver.CUgraph;
import jcuda.driver.CUgraphExec;
import jcuda.driver.CUmodule;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Timeout;

/** Adds a current context, a kernel that really runs, and the program's side of a capture. */
@Timeout(60)
abstract class GraphFixture extends StandInFixture {
  /** How many ints the kernel changes. */
  static final int INTS = 64;

  private static final String PTX =
      """
      .version 7.0
      .target sm_50
      .address_size 64
      .visible .entry advance(.param .u64 from, .param .u64 to) {
        .reg .b32 %r<2>;
        .reg .b64 %rd<2>;
        mov.u32 %r0, %tid.x;
        ld.param.u64 %rd0, [from];
        ld.param.u64 %rd1, [to];
        cvta.to.global.u64 %rd0, %rd0;
        cvta.to.global.u64 %rd1, %rd1;
        mad.wide.u32 %rd0, %r0, 4, %rd0;
        mad.wide.u32 %rd1, %r0, 4, %rd1;
        ld.global.u32 %r1, [%rd0];
        mad.lo.u32 %r1, %r1, 3, 1;
        st.global.u32 [%rd1], %r1;
        ret;
      }
      """;

  DeviceStream stream;
  private final CUfunction kernel = new CUfunction();

  @BeforeEach
  void loadKernel() {
    driver.set(StandInDriver.Setting.INTERPRET, 1);
    stream = device.newStream();
    CUmodule module = new CUmodule();
    assertThat(cuCtxSetCurrent(Cuda.context(device))).isZero();
    assertThat(cuModuleLoadData(module, PTX)).isZero();
    assertThat(cuModuleGetFunction(kernel, module, "advance")).isZero();
  }

  /** Enqueues {@code to[i] = 3 * from[i] + 1}. */
  void advance(DeviceStream on, long from, long to) {
    Pointer parameters = Pointer.to(Pointer.to(new long[] {from}), Pointer.to(new long[] {to}));
    assertThat(cuLaunchKernel(kernel, 1, 1, 1, INTS, 1, 1, 0, Cuda.stream(on), parameters, null))
        .isZero();
  }

  void set(DeviceStream on, DeviceMemory memory, int value) {
    assertThat(cuMemsetD32Async(Cuda.pointer(memory), value, INTS, Cuda.stream(on))).isZero();
  }

  static int[] ints(DeviceStream on, DeviceMemory memory) {
    return MemorySegment.ofArray(read(on, memory, 0, INTS * Integer.BYTES))
        .toArray(JAVA_INT_UNALIGNED);
  }

  static void begin(DeviceStream on) {
    assertThat(cuStreamBeginCapture(Cuda.stream(on), CU_STREAM_CAPTURE_MODE_GLOBAL)).isZero();
  }

  CUgraphExec end(DeviceStream on) {
    CUgraph graph = new CUgraph();
    CUgraphExec executable = new CUgraphExec();
    int status = cuStreamEndCapture(Cuda.stream(on), graph);
    assertThat(driver.takeViolations()).isEmpty();
    assertThat(status).isZero();
    assertThat(cuGraphInstantiate(executable, graph, 0)).isZero();
    assertThat(cuGraphDestroy(graph)).isZero();
    return executable;
  }

  /** Captures some work, and ends the capture even if that throws. */
  CUgraphExec capture(DeviceStream on, Runnable work) {
    begin(on);
    try {
      work.run();
    } catch (RuntimeException | AssertionError e) {
      cuStreamEndCapture(Cuda.stream(on), new CUgraph());
      throw e;
    }
    return end(on);
  }

  static void launch(CUgraphExec graph, DeviceStream on) {
    assertThat(cuGraphLaunch(graph, Cuda.stream(on))).isZero();
  }

  /** Runs on a new thread, which is in the global mode and has the context current. */
  <T> T elsewhere(Supplier<T> action) {
    return CompletableFuture.supplyAsync(
            () -> {
              assertThat(cuCtxSetCurrent(Cuda.context(device))).isZero();
              return action.get();
            },
            task -> Thread.ofPlatform().start(task))
        .join();
  }

  /** Sets the thread's mode, and returns the one before. */
  static int exchangeMode(int mode) {
    int[] exchanged = {mode};
    assertThat(cuThreadExchangeStreamCaptureMode(exchanged)).isZero();
    return exchanged[0];
  }
}
