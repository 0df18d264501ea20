package dev.headroom.backend.cuda;

import dev.headroom.api.DeviceEvent;
import dev.headroom.api.DeviceStream;
import dev.headroom.api.support.Cleanup;
import java.util.List;
import java.util.OptionalLong;
import java.util.concurrent.locks.StampedLock;
import java.util.function.ToIntBiFunction;
import java.util.function.ToIntFunction;
import jcuda.driver.CUcontext;
import jcuda.driver.CUevent;
import jcuda.driver.CUresult;
import jcuda.driver.CUstream;
import jcuda.driver.CUstreamCaptureStatus;
import jcuda.driver.CUstream_flags;
import jcuda.driver.JCudaDriver;

/** A stream. A destroyed handle would crash the driver, so every call holds {@link #inUse}. */
final class CudaStream implements DeviceStream, Resource {
  private final CudaDevice device;
  private final CUstream handle;
  private final boolean adopted;

  /** Taken before an event's lock, never after. */
  private final StampedLock inUse = new StampedLock();

  private volatile boolean closed;

  private CudaStream(CudaDevice device, CUstream handle, boolean adopted) {
    this.device = device;
    this.handle = handle;
    this.adopted = adopted;
  }

  static CudaStream create(CudaDevice device) {
    CUstream handle = new CUstream();
    Status.check(
        "cuStreamCreate",
        device
            .context()
            .status(
                () -> JCudaDriver.cuStreamCreate(handle, CUstream_flags.CU_STREAM_NON_BLOCKING),
                () -> JCudaDriver.cuStreamDestroy(handle)));
    return new CudaStream(device, handle, false);
  }

  static CudaStream adopt(CudaDevice device, CUstream foreign) {
    CUstream handle = Handles.copy(foreign);
    if (handle.equals(JCudaDriver.CU_STREAM_PER_THREAD)) {
      throw new IllegalArgumentException(
          "CU_STREAM_PER_THREAD is a different stream on each thread; adopt a created stream");
    }
    CUcontext owner = new CUcontext();
    device.context().call("cuStreamGetCtx", () -> JCudaDriver.cuStreamGetCtx(handle, owner));
    if (!owner.equals(device.context().handle())) {
      throw new IllegalArgumentException(
          "The stream belongs to another context than %s; adopt that context first"
              .formatted(device));
    }
    return new CudaStream(device, handle, true);
  }

  @Override
  public CudaDevice device() {
    return device;
  }

  @Override
  public void waitFor(DeviceEvent event) {
    CudaEvent awaited = Handles.cast(CudaEvent.class, event);
    enqueue("cuStreamWaitEvent", awaited, (on, at) -> JCudaDriver.cuStreamWaitEvent(on, at, 0));
  }

  @Override
  public void synchronize() {
    long stamp = inUse.readLock();
    try {
      checkOpen();
      checkNotCapturing(askIfCapturing(), "waiting for it");
      Status.check("cuStreamSynchronize", drain());
    } finally {
      inUse.unlockRead(stamp);
    }
  }

  @Override
  public boolean isCapturing() {
    long stamp = inUse.readLock();
    try {
      return !closed && askIfCapturing();
    } finally {
      inUse.unlockRead(stamp);
    }
  }

  @Override
  public OptionalLong captureId() {
    int[] capture = new int[1];
    long[] id = new long[1];
    long stamp = inUse.readLock();
    try {
      long stream = Handles.valueOf(handle);
      boolean isKnown =
          !closed
              && device
                      .context()
                      .slowStatus(() -> DirectCalls.cuStreamGetCaptureInfo(stream, capture, id))
                  == CUresult.CUDA_SUCCESS
              && capture[0] == CUstreamCaptureStatus.CU_STREAM_CAPTURE_STATUS_ACTIVE;
      return isKnown ? OptionalLong.of(id[0]) : OptionalLong.empty();
    } finally {
      inUse.unlockRead(stamp);
    }
  }

  private boolean askIfCapturing() {
    int[] capture = new int[1];
    int status = device.context().enqueue(() -> JCudaDriver.cuStreamIsCapturing(handle, capture));
    if (status == CUresult.CUDA_ERROR_STREAM_CAPTURE_IMPLICIT) {
      // This is the null stream, any use of which would invalidate a blocking stream's capture.
      return true;
    }
    if (Status.isLost(status)) {
      return false;
    }
    Status.check("cuStreamIsCapturing", status);
    return capture[0] != CUstreamCaptureStatus.CU_STREAM_CAPTURE_STATUS_NONE;
  }

  private static void checkNotCapturing(boolean isCapturing, String action) {
    if (isCapturing) {
      throw new IllegalStateException(
          "The stream is capturing a graph; end the capture before " + action);
    }
  }

  @Override
  public boolean isClosed() {
    return closed;
  }

  @Override
  public void close() {
    checkNotCapturing(isCapturing(), "closing it");
    closeWithDevice();
  }

  @Override
  public synchronized void closeWithDevice() {
    if (closed) {
      return;
    }
    // Other threads may enqueue during the long wait; the second covers what they added.
    Cleanup.runAll(
        List.of(() -> Status.checkRelease("cuStreamSynchronize", drain()), this::closeExclusively));
  }

  @Override
  public OptionalLong nativeHandle() {
    return OptionalLong.of(Handles.valueOf(handle()));
  }

  @Override
  public Turn turn() {
    return Turn.STREAMS;
  }

  CUstream handle() {
    checkOpen();
    return handle;
  }

  void enqueue(String function, ToIntFunction<CUstream> call) {
    long stamp = inUse.readLock();
    try {
      checkOpen();
      Status.check(function, device.context().enqueue(() -> call.applyAsInt(handle)));
    } finally {
      inUse.unlockRead(stamp);
    }
  }

  void enqueue(String function, CudaEvent event, ToIntBiFunction<CUstream, CUevent> call) {
    long stamp = inUse.readLock();
    try {
      checkOpen();
      Status.check(
          function, event.use(at -> device.context().enqueue(() -> call.applyAsInt(handle, at))));
    } finally {
      inUse.unlockRead(stamp);
    }
  }

  /** For a copy of host memory, in which the driver may wait unless that is pinned. */
  void enqueueOrWait(String function, ToIntFunction<CUstream> call) {
    enqueue(function, queue -> Context.relaxed(() -> call.applyAsInt(queue)));
  }

  void checkOpen() {
    if (closed) {
      throw new IllegalStateException("The stream is closed");
    }
  }

  private int drain() {
    return device
        .context()
        .await(
            () -> JCudaDriver.cuStreamQuery(handle), () -> JCudaDriver.cuStreamSynchronize(handle));
  }

  private void closeExclusively() {
    long stamp = inUse.writeLock();
    try {
      Cleanup.runAll(
          List.of(() -> Status.checkRelease("cuStreamSynchronize", drain()), this::destroy));
    } finally {
      closed = true;
      inUse.unlockWrite(stamp);
      device.forget(this);
    }
  }

  private void destroy() {
    if (!adopted) {
      Status.checkRelease(
          "cuStreamDestroy", device.context().status(() -> JCudaDriver.cuStreamDestroy(handle)));
    }
  }
}
