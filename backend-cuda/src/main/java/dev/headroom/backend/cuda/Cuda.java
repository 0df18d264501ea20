package dev.headroom.backend.cuda;

import dev.headroom.api.Backend;
import dev.headroom.api.Buffer;
import dev.headroom.api.Device;
import dev.headroom.api.DeviceEvent;
import dev.headroom.api.DeviceMemory;
import dev.headroom.api.DeviceStream;
import dev.headroom.api.Lease;
import dev.headroom.api.Tensor;
import jcuda.driver.CUcontext;
import jcuda.driver.CUdeviceptr;
import jcuda.driver.CUevent;
import jcuda.driver.CUstream;
import org.jspecify.annotations.Nullable;

/**
 * Converts between Headroom's handles and JCuda's. Any thread may call it.
 *
 * <p>Unwrapping lends a handle: do not destroy it, or pass it where JCuda writes a result. Adopting
 * borrows one: the caller closes the wrapper, and afterwards destroys the handle itself. A handle
 * of another backend throws {@link IllegalArgumentException}, and a closed one {@link
 * IllegalStateException}.
 *
 * <p>Headroom never leaves a context current, so a program makes {@link #context} current around
 * its own driver calls.
 */
public final class Cuda {
  private static final CudaBackend BACKEND = new CudaBackend();

  private Cuda() {}

  /**
   * The backend. Asking for its {@link Backend#availability()} loads JCuda's native library, so a
   * program that does not bring that library asks before its first own JCuda call.
   */
  public static Backend backend() {
    return BACKEND;
  }

  /** A pointer to the memory's first byte; the null pointer for an empty allocation. */
  public static CUdeviceptr pointer(DeviceMemory memory) {
    return Handles.pointer(address(memory));
  }

  /** A pointer to a leased tensor, for work enqueued on the lease's stream while it is open. */
  public static CUdeviceptr pointer(Lease lease, Tensor tensor) {
    return pointer(lease.memory(tensor));
  }

  /** A pointer to a buffer, for work that is about to be enqueued on a stream. */
  public static CUdeviceptr pointer(Buffer buffer, DeviceStream stream) {
    return pointer(buffer.memory(stream));
  }

  /** The device address of the memory's first byte. */
  public static long address(DeviceMemory memory) {
    return Handles.cast(CudaMemory.class, memory).address();
  }

  /** The driver's stream. */
  public static CUstream stream(DeviceStream stream) {
    return Handles.cast(CudaStream.class, stream).handle();
  }

  /** The driver's event. Those that Headroom creates keep no time. */
  public static CUevent event(DeviceEvent event) {
    return Handles.cast(CudaEvent.class, event).handle();
  }

  /** The device's context: the primary one, which the runtime API shares, unless it was adopted. */
  public static CUcontext context(Device device) {
    CudaDevice cuda = Handles.cast(CudaDevice.class, device);
    cuda.checkOpen();
    return cuda.context().handle();
  }

  /** Opens a device on the program's own context, which must outlive it. */
  public static Device adopt(CUcontext context) {
    return BACKEND.adopt(context);
  }

  /**
   * Wraps the program's own stream. Closing the result waits for the stream's work.
   *
   * @param stream of the device's context; null or a new {@code CUstream} means its null stream
   * @throws IllegalArgumentException for {@code CU_STREAM_PER_THREAD}, which is no single stream
   */
  public static DeviceStream adopt(Device device, @Nullable CUstream stream) {
    CudaDevice cuda = Handles.cast(CudaDevice.class, device);
    return cuda.own(() -> CudaStream.adopt(cuda, stream == null ? new CUstream() : stream));
  }

  /**
   * Wraps the program's own event, in the state that it has.
   *
   * @param event of the device's context
   */
  public static DeviceEvent adopt(Device device, CUevent event) {
    CudaDevice cuda = Handles.cast(CudaDevice.class, device);
    return cuda.own(() -> CudaEvent.adopt(cuda, event));
  }
}
