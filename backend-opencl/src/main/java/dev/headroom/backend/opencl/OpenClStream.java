package dev.headroom.backend.opencl;

import com.google.errorprone.annotations.concurrent.GuardedBy;
import dev.headroom.api.DeviceEvent;
import dev.headroom.api.DeviceStream;
import java.util.function.ToIntFunction;
import org.jocl.CL;
import org.jocl.cl_command_queue;
import org.jocl.cl_context;
import org.jocl.cl_device_id;
import org.jocl.cl_event;

/**
 * An in-order queue. Every command is flushed, because a driver may otherwise hold it back for
 * ever, and another queue may wait only for what has been flushed.
 */
final class OpenClStream implements DeviceStream, OpenClDevice.Resource {
  private final OpenClDevice device;
  private final Handle<cl_command_queue> queue;

  /** Tells {@link #close} whether more work came while it waited. */
  @GuardedBy("this")
  private long commandCount;

  private volatile boolean closed;

  /** Takes over one reference to the queue. */
  OpenClStream(OpenClDevice device, cl_command_queue queue) {
    this.device = device;
    this.queue =
        new Handle<>(
            queue, id -> Calls.check("clReleaseCommandQueue", () -> CL.clReleaseCommandQueue(id)));
  }

  static OpenClStream adopt(OpenClDevice device, cl_command_queue queue) {
    String info = "clGetCommandQueueInfo";
    return device.create(
        context -> {
          if (!Calls.queryHandle(info, new cl_context(), query(queue, CL.CL_QUEUE_CONTEXT))
                  .equals(context.id())
              || !Calls.queryHandle(info, new cl_device_id(), query(queue, CL.CL_QUEUE_DEVICE))
                  .equals(device.id())) {
            throw new IllegalArgumentException(
                "The queue belongs to another context or device; adopt those first");
          }
          long properties = Calls.queryLong(info, query(queue, CL.CL_QUEUE_PROPERTIES));
          if ((properties & CL.CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE) != 0) {
            throw new IllegalArgumentException(
                "A stream runs in order, but the queue is out-of-order; create it without"
                    + " CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE");
          }
          Calls.check("clRetainCommandQueue", () -> CL.clRetainCommandQueue(queue));
          return new OpenClStream(device, queue);
        });
  }

  @Override
  public OpenClDevice device() {
    return device;
  }

  cl_command_queue queue() {
    checkOpen();
    return queue.get();
  }

  void checkOpen() {
    if (closed) {
      throw new IllegalStateException("The stream is closed");
    }
  }

  synchronized void enqueue(String function, ToIntFunction<cl_command_queue> command) {
    cl_command_queue id = queue();
    commandCount++;
    Calls.check(function, () -> command.applyAsInt(id));
    Calls.check("clFlush", () -> CL.clFlush(id));
  }

  /** Returns a new event, which the caller closes, for all work enqueued so far. */
  Handle<Completion> mark() {
    cl_event marker = new cl_event();
    try {
      enqueue(
          "clEnqueueMarkerWithWaitList", id -> CL.clEnqueueMarkerWithWaitList(id, 0, null, marker));
    } catch (RuntimeException e) {
      if (marker.getNativePointer() != 0) { // Only the flush failed.
        Completion.owning(marker).close();
      }
      throw e;
    }
    return Completion.owning(marker);
  }

  @Override
  public void waitFor(DeviceEvent event) {
    if (!(event instanceof OpenClEvent own) || own.device() != device) {
      throw device.foreign("event");
    }
    checkOpen();
    try (Handle<Completion> work = own.retainWork()) {
      // Asking first also reports an event that has failed, for which PoCL would wait for ever.
      if (work != null && !work.get().isDone()) {
        cl_event[] waitList = {work.get().event()};
        enqueue(
            "clEnqueueBarrierWithWaitList",
            id -> CL.clEnqueueBarrierWithWaitList(id, 1, waitList, null));
      }
    }
  }

  @Override
  public void synchronize() {
    // Unlike clFinish, a marker reports failed commands and ignores those enqueued after it.
    try (Handle<Completion> work = mark()) {
      work.get().await(Calls::failure);
    }
  }

  @Override
  public boolean isClosed() {
    return closed;
  }

  @Override
  public void close() {
    if (!queue.tryRetain()) {
      return;
    }
    try (queue) {
      long drained = -1;
      while (true) {
        synchronized (this) {
          if (closed) {
            return;
          }
          if (drained == commandCount) {
            closed = true;
            break;
          }
          drained = commandCount;
        }
        // The status is dropped on purpose: closing does not report failed work.
        Calls.slowStatus(() -> CL.clFinish(queue.get()));
      }
      device.forget(this);
      queue.close();
    }
  }

  private static Calls.Query query(cl_command_queue queue, int parameter) {
    return (size, value, sizeOut) ->
        CL.clGetCommandQueueInfo(queue, parameter, size, value, sizeOut);
  }
}
