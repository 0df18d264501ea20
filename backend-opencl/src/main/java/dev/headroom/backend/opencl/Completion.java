package dev.headroom.backend.opencl;

import java.util.function.IntSupplier;
import org.jocl.CL;
import org.jocl.cl_event;

/** The outcome of the command behind one {@code cl_event}. */
final class Completion {
  private static final String WORK = "Work on an OpenCL queue";

  private final cl_event event;
  private volatile boolean done;

  private Completion(cl_event event) {
    this.event = event;
  }

  /** Takes over one reference to the event. */
  static Handle<Completion> owning(cl_event event) {
    return new Handle<>(
        new Completion(event), _ -> Calls.check("clReleaseEvent", () -> CL.clReleaseEvent(event)));
  }

  cl_event event() {
    return event;
  }

  boolean isDone() {
    if (!done && executionStatus(event) <= CL.CL_COMPLETE) {
      // Returns at once. Only a wait, not a query, makes the command's writes visible elsewhere.
      await(Calls::failure);
    }
    return done;
  }

  void await(Calls.Failure failure) {
    if (done) {
      return;
    }
    IntSupplier wait = () -> CL.clWaitForEvents(1, new cl_event[] {event});
    boolean returnsAtOnce =
        Thread.currentThread().isVirtual() && executionStatus(event) <= CL.CL_COMPLETE;
    int status = returnsAtOnce ? Calls.status(wait) : Calls.slowStatus(wait);
    if (status == CL.CL_EXEC_STATUS_ERROR_FOR_EVENTS_IN_WAIT_LIST) {
      throw failure.of(WORK, executionStatus(event));
    }
    Calls.check("clWaitForEvents", failure, () -> status);
    done = true;
  }

  /** How far a command has come, or its error code. */
  static int executionStatus(cl_event event) {
    return Calls.queryInt("clGetEventInfo", query(event, CL.CL_EVENT_COMMAND_EXECUTION_STATUS));
  }

  static Calls.Query query(cl_event event, int parameter) {
    return (size, value, sizeOut) -> CL.clGetEventInfo(event, parameter, size, value, sizeOut);
  }
}
