package dev.headroom.backend.opencl;

import dev.headroom.api.Backend;
import dev.headroom.api.Buffer;
import dev.headroom.api.Device;
import dev.headroom.api.DeviceEvent;
import dev.headroom.api.DeviceMemory;
import dev.headroom.api.DeviceStream;
import dev.headroom.api.Lease;
import dev.headroom.api.Tensor;
import org.jocl.NativePointerObject;
import org.jocl.Pointer;
import org.jocl.cl_command_queue;
import org.jocl.cl_context;
import org.jocl.cl_device_id;
import org.jocl.cl_event;
import org.jocl.cl_mem;

/**
 * Converts between Headroom's objects and JOCL's. Any thread may call it.
 *
 * {@snippet :
 * try (Lease lease = store.lease(stream).update(tensor).acquire()) {
 *   clSetKernelArg(kernel, 0, Sizeof.cl_mem, Pointer.to(OpenCl.buffer(lease, tensor)));
 *   clEnqueueNDRangeKernel(OpenCl.queue(stream), kernel, 1, null, size, null, 0, null, null);
 * }
 * }
 *
 * <p>An unwrapped handle is borrowed: do not release it, nor use it after its owner is closed. An
 * adopted handle is retained until the result is closed, so the program releases its own reference
 * whenever it likes.
 *
 * <p>Every method throws {@link IllegalArgumentException} for an object of another backend, and
 * {@link IllegalStateException} for a closed one.
 */
public final class OpenCl {
  private OpenCl() {}

  /** The backend, for programs that pass it in instead of having it found. */
  public static Backend backend() {
    return new OpenClBackend();
  }

  /**
   * A buffer that starts at the memory's first byte and has its size. Empty memory gives the null
   * buffer, which is a legal kernel argument.
   */
  public static cl_mem buffer(DeviceMemory memory) {
    try (Handle<cl_mem> buffer = as(OpenClMemory.class, memory, "memory").retain()) {
      return buffer.get();
    }
  }

  /** A leased tensor's buffer, for work enqueued on the lease's stream before it is closed. */
  public static cl_mem buffer(Lease lease, Tensor tensor) {
    return buffer(lease.memory(tensor));
  }

  /** A pooled buffer, for work that is about to be enqueued on a stream. */
  public static cl_mem buffer(Buffer buffer, DeviceStream stream) {
    return buffer(buffer.memory(stream));
  }

  /** Unified memory's address, for {@code clSetKernelArgSVMPointer}. */
  public static Pointer svmPointer(DeviceMemory memory) {
    if (as(OpenClMemory.class, memory, "memory") instanceof SharedMemory shared) {
      return shared.pointer();
    }
    throw new IllegalArgumentException("The memory is not unified; pass it as a cl_mem");
  }

  /** A unified buffer's address, for work that is about to be enqueued on a stream. */
  public static Pointer svmPointer(Buffer buffer, DeviceStream stream) {
    return svmPointer(buffer.memory(stream));
  }

  /**
   * A stream's in-order queue. The program's own commands are flushed when Headroom next enqueues
   * on the stream, as closing a lease does.
   */
  public static cl_command_queue queue(DeviceStream stream) {
    return as(OpenClStream.class, stream, "stream").queue();
  }

  /** The context in which to build programs for a device. */
  public static cl_context context(Device device) {
    try (Handle<OpenClDevice.Context> context = own(device).retainContext()) {
      return context.get().id();
    }
  }

  /** The driver's own handle for a device. */
  public static cl_device_id deviceId(Device device) {
    return own(device).id();
  }

  /**
   * An event's latest recording, valid until it is recorded again or closed. One that was never
   * recorded gives a finished event.
   */
  public static cl_event event(DeviceEvent event) {
    return as(OpenClEvent.class, event, "event").unwrap();
  }

  /**
   * Opens a device in the program's own context. The caller closes the result, whose index is -1 if
   * the backend does not list the device, as with a sub-device.
   *
   * @throws IllegalArgumentException if the device is not in the context, or is older than 1.2
   */
  public static Device adopt(cl_context context, cl_device_id device) {
    return OpenClDevice.adopt(created(context), created(device));
  }

  /**
   * Makes a stream of the program's own queue. The caller closes the result.
   *
   * @throws IllegalArgumentException if the queue is out-of-order, or of another context or device
   */
  public static DeviceStream adopt(Device device, cl_command_queue queue) {
    return OpenClStream.adopt(own(device), created(queue));
  }

  /**
   * Makes an event that stands for the program's own until it is recorded, and flushes the queue
   * that it came from. The caller closes the result.
   *
   * @throws IllegalArgumentException if the event is of another context
   */
  public static DeviceEvent adopt(Device device, cl_event event) {
    return OpenClEvent.adopt(own(device), created(event));
  }

  private static OpenClDevice own(Device device) {
    return as(OpenClDevice.class, device, "device");
  }

  private static <T> T as(Class<T> type, Object object, String what) {
    if (!type.isInstance(object)) {
      throw new IllegalArgumentException(
          "The %s is not of the opencl backend: %s".formatted(what, object));
    }
    return type.cast(object);
  }

  private static <T extends NativePointerObject> T created(T handle) {
    if (handle.getNativePointer() == 0) {
      throw new IllegalArgumentException("A null handle cannot be adopted: " + handle);
    }
    return handle;
  }
}
