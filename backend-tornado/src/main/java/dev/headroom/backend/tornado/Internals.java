package dev.headroom.backend.tornado;

import dev.headroom.api.DeviceException;
import java.lang.reflect.Field;
import java.lang.reflect.Method;
import java.util.ArrayList;
import java.util.List;
import uk.ac.manchester.tornado.api.ImmutableTaskGraph;
import uk.ac.manchester.tornado.api.TornadoExecutionPlan;
import uk.ac.manchester.tornado.api.common.TornadoDevice;
import uk.ac.manchester.tornado.api.memory.DeviceBufferState;
import uk.ac.manchester.tornado.api.memory.ObjectState;
import uk.ac.manchester.tornado.api.memory.XPUBuffer;

/**
 * All that is needed of TornadoVM beyond its API, which has no way to give a graph memory that it
 * did not allocate. The packages are open, and {@link TornadoVmBackend} pins the version.
 */
final class Internals {
  /** What a graph knows about one of its arguments. */
  record Argument(Object state) {
    Object value() {
      return field(state, "object");
    }

    boolean isCopiedOnEveryRun() {
      return (boolean) field(state, "streamIn") || (boolean) field(state, "streamOut");
    }

    /** Makes the graph take a buffer as allocated, filled and not to be freed. */
    void install(TornadoDevice device, XPUBuffer buffer) {
      DeviceBufferState onDevice =
          ((ObjectState) field(state, "dataObjectState")).getDeviceBufferState(device);
      onDevice.setXPUBuffer(buffer);
      onDevice.setContents(true);
      try {
        onDevice.getClass().getMethod("setLockBuffer", boolean.class).invoke(onDevice, true);
      } catch (ReflectiveOperationException e) {
        throw unexpected(e);
      }
    }
  }

  private Internals() {}

  static List<Argument> arguments(ImmutableTaskGraph graph) {
    return ((List<?>) field(context(graph), "objectState")).stream().map(Argument::new).toList();
  }

  /** The Java methods of a graph's tasks. A prebuilt task has none. */
  static List<Method> methods(ImmutableTaskGraph graph) {
    List<Method> methods = new ArrayList<>();
    for (Object task : (List<?>) field(context(graph), "tasks")) {
      if (task.getClass().getSimpleName().equals("CompilableTask")) {
        methods.add((Method) field(task, "method"));
      }
    }
    return methods;
  }

  /** The list to which a plan adds every run's result, and from which it removes none. */
  static List<?> results(TornadoExecutionPlan plan) {
    return (List<?>) field(plan, "planResults");
  }

  /** The driver's handle. */
  static long handle(TornadoDevice device) {
    Object physical = device.getPhysicalDevice();
    try {
      return (long) physical.getClass().getMethod("getDevicePointer").invoke(physical);
    } catch (ReflectiveOperationException e) {
      throw unexpected(e);
    }
  }

  private static Object context(ImmutableTaskGraph graph) {
    return field(field(field(graph, "taskGraph"), "taskGraphImpl"), "executionContext");
  }

  private static Object field(Object owner, String name) {
    try {
      Field field = owner.getClass().getDeclaredField(name);
      field.setAccessible(true);
      return field.get(owner);
    } catch (ReflectiveOperationException e) {
      throw unexpected(e);
    }
  }

  private static DeviceException unexpected(ReflectiveOperationException e) {
    return new DeviceException("This TornadoVM differs from the release; install its SDK: " + e, e);
  }
}
