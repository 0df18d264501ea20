package dev.headroom.backend.cuda;

import dev.headroom.api.DeviceEvent;
import dev.headroom.api.DeviceStream;
import java.util.concurrent.locks.StampedLock;
import java.util.function.ToIntFunction;
import jcuda.driver.CUevent;
import jcuda.driver.CUevent_flags;
import jcuda.driver.CUresult;
import jcuda.driver.JCudaDriver;

/**
 * An event. Closing must not wait, and a destroyed handle would crash the driver, so the last
 * thread to leave a closed event destroys it.
 */
final class CudaEvent implements DeviceEvent, Resource {
  private final CudaDevice device;
  private final CUevent handle;
  private final boolean adopted;
  private final StampedLock inUse = new StampedLock();
  private volatile boolean closed;

  /** Guarded by the write lock of {@link #inUse}. */
  private boolean destroyed;

  private CudaEvent(CudaDevice device, CUevent handle, boolean adopted) {
    this.device = device;
    this.handle = handle;
    this.adopted = adopted;
  }

  static CudaEvent create(CudaDevice device) {
    CUevent handle = new CUevent();
    Status.check(
        "cuEventCreate",
        device
            .context()
            .status(
                () -> JCudaDriver.cuEventCreate(handle, CUevent_flags.CU_EVENT_DISABLE_TIMING),
                () -> JCudaDriver.cuEventDestroy(handle)));
    return new CudaEvent(device, handle, false);
  }

  static CudaEvent adopt(CudaDevice device, CUevent foreign) {
    if (Handles.valueOf(foreign) == 0) {
      throw new IllegalArgumentException("The event is null; create it first");
    }
    return new CudaEvent(device, Handles.copy(foreign), true);
  }

  @Override
  public void record(DeviceStream stream) {
    CudaStream on = Handles.cast(CudaStream.class, stream);
    device.checkOwns(on.device(), "stream");
    on.enqueue("cuEventRecord", this, (queue, event) -> JCudaDriver.cuEventRecord(event, queue));
  }

  @Override
  public boolean isDone() {
    int status = use(event -> device.context().status(() -> JCudaDriver.cuEventQuery(event)));
    if (status == CUresult.CUDA_ERROR_NOT_READY) {
      return false;
    }
    Status.check("cuEventQuery", status);
    return true;
  }

  @Override
  public void synchronize() {
    Context context = device.context();
    Status.check(
        "cuEventSynchronize",
        use(
            event ->
                context.await(
                    () -> JCudaDriver.cuEventQuery(event),
                    () -> JCudaDriver.cuEventSynchronize(event))));
  }

  @Override
  public void close() {
    closed = true;
    destroy(inUse.tryWriteLock());
  }

  @Override
  public void closeWithDevice() {
    closed = true;
    destroy(inUse.writeLock());
  }

  CUevent handle() {
    if (closed) {
      throw new IllegalStateException("The event is closed");
    }
    return handle;
  }

  /** Keeps the handle alive during a call. */
  int use(ToIntFunction<CUevent> call) {
    long stamp = inUse.readLock();
    try {
      return call.applyAsInt(handle());
    } finally {
      inUse.unlockRead(stamp);
      if (closed) {
        destroy(inUse.tryWriteLock());
      }
    }
  }

  private void destroy(long stamp) {
    if (stamp == 0) {
      return;
    }
    try {
      if (!destroyed && !adopted) {
        Status.checkRelease(
            "cuEventDestroy", device.context().status(() -> JCudaDriver.cuEventDestroy(handle)));
      }
    } finally {
      destroyed = true;
      inUse.unlockWrite(stamp);
      device.forget(this);
    }
  }
}
