package dev.headroom.backend.opencl;

import com.google.errorprone.annotations.concurrent.GuardedBy;
import dev.headroom.api.DeviceEvent;
import dev.headroom.api.DeviceStream;
import org.jocl.CL;
import org.jocl.cl_command_queue;
import org.jocl.cl_context;
import org.jocl.cl_event;
import org.jspecify.annotations.Nullable;

/** A reusable event. OpenCL's own are single-use, so each recording swaps in a new marker. */
final class OpenClEvent implements DeviceEvent, OpenClDevice.Resource {
  private final OpenClDevice device;

  @GuardedBy("this")
  private @Nullable Handle<Completion> work;

  @GuardedBy("this")
  private boolean closed;

  OpenClEvent(OpenClDevice device, @Nullable Handle<Completion> work) {
    this.device = device;
    this.work = work;
  }

  static OpenClEvent adopt(OpenClDevice device, cl_event event) {
    String info = "clGetEventInfo";
    return device.create(
        context -> {
          if (!Calls.queryHandle(
                  info, new cl_context(), Completion.query(event, CL.CL_EVENT_CONTEXT))
              .equals(context.id())) {
            throw new IllegalArgumentException(
                "The event belongs to another context; adopt that first");
          }
          if (Completion.executionStatus(event) == CL.CL_QUEUED) {
            cl_command_queue queue =
                Calls.queryHandle(
                    info,
                    new cl_command_queue(),
                    Completion.query(event, CL.CL_EVENT_COMMAND_QUEUE));
            Calls.check("clFlush", () -> CL.clFlush(queue));
          }
          Calls.check("clRetainEvent", () -> CL.clRetainEvent(event));
          return new OpenClEvent(device, Completion.owning(event));
        });
  }

  OpenClDevice device() {
    return device;
  }

  @Override
  public void record(DeviceStream stream) {
    // Enqueued outside the monitor, so that isDone() never waits behind a busy driver.
    Handle<Completion> spare = device.own(stream).mark();
    try {
      synchronized (this) {
        checkOpen();
        Handle<Completion> earlier = work;
        work = spare;
        spare = earlier;
      }
    } finally {
      if (spare != null) {
        spare.close();
      }
    }
  }

  @Override
  public boolean isDone() {
    try (Handle<Completion> held = retainWork()) {
      return held == null || held.get().isDone();
    }
  }

  @Override
  public void synchronize() {
    try (Handle<Completion> held = retainWork()) {
      if (held != null) {
        held.get().await(Calls::failure);
      }
    }
  }

  /** Returns the latest recording, which the caller closes, or null if there is none. */
  synchronized @Nullable Handle<Completion> retainWork() {
    checkOpen();
    return work != null && work.tryRetain() ? work : null;
  }

  /** The latest marker. Before the first, a finished event, so that any wait list accepts it. */
  synchronized cl_event unwrap() {
    checkOpen();
    if (work == null) {
      try (Handle<OpenClDevice.Context> context = device.retainContext()) {
        cl_event finished =
            Calls.create(
                "clCreateUserEvent",
                Calls::failure,
                status -> CL.clCreateUserEvent(context.get().id(), status));
        work = Completion.owning(finished);
        Calls.check(
            "clSetUserEventStatus", () -> CL.clSetUserEventStatus(finished, CL.CL_COMPLETE));
      }
    }
    return work.get().event();
  }

  @Override
  public synchronized void close() {
    if (!closed) {
      closed = true;
      device.forget(this);
      if (work != null) {
        work.close();
      }
    }
  }

  @GuardedBy("this")
  private void checkOpen() {
    if (closed) {
      throw new IllegalStateException("The event is closed");
    }
  }
}
