package dev.headroom.backend.cuda;

import dev.headroom.api.DeviceException;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.CompletionException;
import java.util.function.IntSupplier;
import jcuda.driver.CUcontext;
import jcuda.driver.CUdevice;
import jcuda.driver.CUresult;
import jcuda.driver.CUstreamCaptureMode;
import jcuda.driver.JCudaDriver;

/**
 * Makes driver calls with one context current, and leaves the thread's own as it was.
 *
 * <p>The driver keeps the current context for each operating-system thread, and a virtual thread
 * may change carriers whenever it blocks. So a call passed in here takes no lock. Calls that can
 * last, and all {@link DirectCalls}, whose method handles may lock while they link, are made on a
 * virtual thread only through the {@code slow} methods, which move a virtual thread's call to a
 * platform thread.
 *
 * <p>While any thread captures a graph in the global mode, a call that allocates, polls or waits
 * invalidates that capture, unless its own thread is in the relaxed mode. NVIDIA has no list of
 * those calls, so all are made in that mode but for those of {@link #enqueue}.
 */
final class Context {
  private static final String EXCHANGE_MODE = "cuThreadExchangeStreamCaptureMode";

  private final Gpu gpu;
  private final CUcontext handle;
  private final boolean retained;

  private Context(Gpu gpu, CUcontext handle, boolean retained) {
    this.gpu = gpu;
    this.handle = handle;
    this.retained = retained;
  }

  static Context retainPrimary(Gpu gpu) {
    CUcontext handle = new CUcontext();
    Status.check(
        "cuDevicePrimaryCtxRetain",
        relaxed(
            () -> JCudaDriver.cuDevicePrimaryCtxRetain(handle, gpu.handle()),
            () -> JCudaDriver.cuDevicePrimaryCtxRelease(gpu.handle())));
    return new Context(gpu, handle, true);
  }

  static Context borrow(CUcontext foreign, int gpuCount) {
    if (Handles.valueOf(foreign) == 0) {
      throw new IllegalArgumentException("The context is null; create or retain it first");
    }
    CUcontext copy = new CUcontext();
    CUdevice device = new CUdevice();
    Status.check(
        "cuCtxGetCurrent", run(foreign, () -> JCudaDriver.cuCtxGetCurrent(copy), Context::nothing));
    Status.check(
        "cuCtxGetDevice", run(foreign, () -> JCudaDriver.cuCtxGetDevice(device), Context::nothing));
    return new Context(Gpu.withHandle(device, gpuCount), copy, false);
  }

  Gpu gpu() {
    return gpu;
  }

  CUcontext handle() {
    return handle;
  }

  boolean isSameAs(Context other) {
    return handle.equals(other.handle);
  }

  void call(String function, IntSupplier call) {
    Status.check(function, status(call));
  }

  /**
   * Makes a call that concerns one stream and never waits, so that it can harm no other's capture.
   */
  int enqueue(IntSupplier call) {
    return run(handle, call, Context::nothing);
  }

  int status(IntSupplier call) {
    return status(call, Context::nothing);
  }

  /** Makes a call that creates something, which is undone if the caller cannot be given it. */
  int status(IntSupplier call, IntSupplier undo) {
    return run(handle, () -> relaxed(call, undo), () -> relaxed(undo));
  }

  int slowStatus(IntSupplier call) {
    return slowStatus(call, Context::nothing);
  }

  int slowStatus(IntSupplier call, IntSupplier undo) {
    if (!Thread.currentThread().isVirtual()) {
      return status(call, undo);
    }
    try {
      return CompletableFuture.supplyAsync(
              () -> status(call, undo),
              task -> Thread.ofPlatform().name("headroom-cuda-call").daemon().start(task))
          .join();
    } catch (CompletionException e) {
      throw e.getCause() instanceof RuntimeException cause ? cause : e;
    }
  }

  /** Blocks in the driver, unless a virtual thread can spare itself the move by asking first. */
  int await(IntSupplier query, IntSupplier synchronize) {
    if (Thread.currentThread().isVirtual()) {
      int status = status(query);
      if (status != CUresult.CUDA_ERROR_NOT_READY) {
        return status;
      }
    }
    return slowStatus(synchronize);
  }

  void release() {
    if (retained) {
      Status.checkRelease(
          "cuDevicePrimaryCtxRelease",
          relaxed(() -> JCudaDriver.cuDevicePrimaryCtxRelease(gpu.handle())));
    }
  }

  private static int nothing() {
    return CUresult.CUDA_SUCCESS;
  }

  /**
   * Any call may report an earlier fault, or that the driver is shutting down. That is returned as
   * the status of the call itself, so that closing can ignore it.
   */
  private static int unlessLost(String function, int status) {
    if (!Status.isLost(status)) {
      throw Status.failure(function, status);
    }
    return status;
  }

  private static int run(CUcontext context, IntSupplier call, IntSupplier undo) {
    CUcontext current = new CUcontext();
    int asked = Status.of(() -> JCudaDriver.cuCtxGetCurrent(current));
    if (asked != CUresult.CUDA_SUCCESS) {
      return unlessLost("cuCtxGetCurrent", asked);
    }
    if (current.equals(context)) {
      return Status.of(call);
    }
    int pushed = Status.of(() -> JCudaDriver.cuCtxPushCurrent(context));
    if (pushed != CUresult.CUDA_SUCCESS) {
      return unlessLost("cuCtxPushCurrent", pushed);
    }
    int status;
    int popped;
    try {
      status = Status.of(call);
    } finally {
      popped = Status.of(() -> JCudaDriver.cuCtxPopCurrent(current));
    }
    return afterRestoring("cuCtxPopCurrent", popped, status, undo);
  }

  static int relaxed(IntSupplier call) {
    return relaxed(call, Context::nothing);
  }

  private static int relaxed(IntSupplier call, IntSupplier undo) {
    int[] mode = {CUstreamCaptureMode.CU_STREAM_CAPTURE_MODE_RELAXED};
    IntSupplier exchange = () -> JCudaDriver.cuThreadExchangeStreamCaptureMode(mode);
    int switched = Status.of(exchange);
    if (switched != CUresult.CUDA_SUCCESS) {
      // After a fault there is no capture to protect, but there may be something to release.
      var _ = unlessLost(EXCHANGE_MODE, switched);
      return Status.of(call);
    }
    int status;
    int restored;
    try {
      status = Status.of(call);
    } finally {
      restored = Status.of(exchange);
    }
    return afterRestoring(EXCHANGE_MODE, restored, status, undo);
  }

  /** The status of a call, given that of the function which then put the thread back as it was. */
  private static int afterRestoring(String function, int restored, int status, IntSupplier undo) {
    if (Status.isLost(restored)) {
      return restored;
    }
    if (restored != CUresult.CUDA_SUCCESS) {
      int undone = status == CUresult.CUDA_SUCCESS ? Status.of(undo) : CUresult.CUDA_SUCCESS;
      DeviceException failure = Status.failure(function, restored);
      if (undone != CUresult.CUDA_SUCCESS) {
        failure.addSuppressed(Status.failure("Undoing the call", undone));
      }
      throw failure;
    }
    return status;
  }
}
