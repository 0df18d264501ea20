package dev.headroom.backend.opencl;

import com.google.errorprone.annotations.concurrent.GuardedBy;
import dev.headroom.api.Allocator;
import dev.headroom.api.Capabilities;
import dev.headroom.api.Device;
import dev.headroom.api.DeviceEvent;
import dev.headroom.api.DeviceInfo;
import dev.headroom.api.DeviceStream;
import dev.headroom.api.Transfer;
import dev.headroom.api.support.Cleanup;
import java.util.ArrayList;
import java.util.Comparator;
import java.util.HashSet;
import java.util.List;
import java.util.Set;
import java.util.function.Function;
import org.jocl.CL;
import org.jocl.cl_command_queue;
import org.jocl.cl_context;
import org.jocl.cl_context_properties;
import org.jocl.cl_device_id;

/** One device in one context, and everything that is open on it. Its monitor is a leaf. */
final class OpenClDevice implements Device {
  /** A context, with the queue that commits and maps memory, where no user's work is in the way. */
  record Context(cl_context id, cl_command_queue allocationQueue) {
    void release() {
      try {
        Calls.check("clReleaseCommandQueue", () -> CL.clReleaseCommandQueue(allocationQueue));
      } finally {
        releaseContext(id);
      }
    }
  }

  /** Something that closes with its device. */
  interface Resource {
    void close();
  }

  private final cl_device_id id;
  private final DeviceInfo info;
  private final Handle<Context> context;
  private final Allocator allocator;
  private final Transfer transfer;

  @GuardedBy("this")
  private final Set<Resource> resources = new HashSet<>();

  private volatile boolean closed;

  private OpenClDevice(
      Hardware hardware, DeviceInfo info, cl_context context, Calls.Failure failure) {
    Capabilities capabilities = hardware.capabilities();
    this.id = hardware.id();
    this.info = info;
    this.allocator = new OpenClAllocator(this, capabilities, hardware.hostBufferFlags());
    this.transfer = new OpenClTransfer(this, hardware.isPocl());
    this.context =
        new Handle<>(new Context(context, newQueue(context, id, failure)), Context::release);
  }

  static OpenClDevice open(Hardware hardware, DeviceInfo info) {
    cl_context_properties properties = new cl_context_properties();
    properties.addProperty(CL.CL_CONTEXT_PLATFORM, hardware.platform());
    cl_device_id[] ids = {hardware.id()};
    cl_context context =
        Calls.create(
            "clCreateContext",
            Calls::failure,
            status -> CL.clCreateContext(properties, 1, ids, null, null, status));
    return owning(hardware, info, context, Calls::failure);
  }

  static OpenClDevice adopt(cl_context context, cl_device_id id) {
    Hardware hardware = new Hardware(id);
    hardware
        .objection()
        .ifPresent(
            objection -> {
              throw new IllegalArgumentException(objection);
            });
    DeviceInfo info = hardware.describeAmong(Probe.result().devices());
    Calls.check("clRetainContext", () -> CL.clRetainContext(context));
    return owning(
        hardware,
        info,
        context,
        (function, status) ->
            status == CL.CL_INVALID_DEVICE
                ? new IllegalArgumentException(info.name() + " is not a device of that context")
                : Calls.failure(function, status));
  }

  /** Takes over one reference to the context, even if it fails. */
  private static OpenClDevice owning(
      Hardware hardware, DeviceInfo info, cl_context context, Calls.Failure failure) {
    try {
      return new OpenClDevice(hardware, info, context, failure);
    } catch (RuntimeException e) {
      releaseContext(context);
      throw e;
    }
  }

  @Override
  public DeviceInfo info() {
    return info;
  }

  @Override
  public Allocator allocator() {
    return allocator;
  }

  @Override
  public Transfer transfer() {
    return transfer;
  }

  @Override
  public DeviceStream newStream() {
    return create(context -> new OpenClStream(this, newQueue(context.id(), id, Calls::failure)));
  }

  @Override
  public DeviceEvent newEvent() {
    return create(_ -> new OpenClEvent(this, null));
  }

  cl_device_id id() {
    return id;
  }

  /** Returns the context, which stays alive until the caller closes the result. */
  Handle<Context> retainContext() {
    if (closed || !context.tryRetain()) {
      throw closedError();
    }
    return context;
  }

  /** Makes something that is closed with this device, if its owner has not closed it by then. */
  <T extends Resource> T create(Function<Context, T> factory) {
    try (Handle<Context> held = retainContext()) {
      T resource = factory.apply(held.get());
      synchronized (this) {
        if (!closed) {
          resources.add(resource);
          return resource;
        }
      }
      resource.close();
      throw closedError();
    }
  }

  synchronized void forget(Resource resource) {
    resources.remove(resource);
  }

  OpenClStream own(DeviceStream stream) {
    if (stream instanceof OpenClStream own && own.device() == this) {
      return own;
    }
    throw foreign("stream");
  }

  IllegalArgumentException foreign(String what) {
    return new IllegalArgumentException(
        "The %s belongs to another device than this opening of %s".formatted(what, info.name()));
  }

  @Override
  public void close() {
    List<Resource> open;
    synchronized (this) {
      if (closed) {
        return;
      }
      closed = true;
      open = new ArrayList<>(resources);
    }
    // Streams go first, since closing them waits for the work that uses the rest.
    open.sort(Comparator.comparing(resource -> !(resource instanceof OpenClStream)));
    open.add(context::close);
    Cleanup.forEach(open, Resource::close);
  }

  @Override
  public String toString() {
    return "%s:%d (%s)".formatted(info.backend(), info.index(), info.name());
  }

  private IllegalStateException closedError() {
    return new IllegalStateException("The device " + this + " is closed");
  }

  @SuppressWarnings("deprecation") // Its successor needs OpenCL 2.0.
  private static cl_command_queue newQueue(
      cl_context context, cl_device_id id, Calls.Failure failure) {
    return Calls.create(
        "clCreateCommandQueue", failure, status -> CL.clCreateCommandQueue(context, id, 0, status));
  }

  private static void releaseContext(cl_context context) {
    Calls.check("clReleaseContext", () -> CL.clReleaseContext(context));
  }
}
