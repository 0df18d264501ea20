package dev.headroom.backend.tornado;

import dev.headroom.api.Backend;
import dev.headroom.api.Device;
import dev.headroom.api.DeviceStream;
import java.lang.foreign.MemorySegment;
import java.util.function.Consumer;
import java.util.function.Function;
import uk.ac.manchester.tornado.api.TaskGraph;
import uk.ac.manchester.tornado.api.TornadoExecutionPlan;
import uk.ac.manchester.tornado.api.common.TornadoDevice;
import uk.ac.manchester.tornado.api.types.arrays.TornadoNativeArray;

/**
 * Runs a program's own task graphs on tensors and buffers, where they lie. Any thread may call it.
 *
 * {@snippet :
 * FloatArray values = Tornado.placeholder(FloatArray::fromSegmentShallow, tile.byteSize());
 * TaskGraph tasks = new TaskGraph("demo").task("scale", Kernels::scale, values, 2f);
 * try (PreparedGraph graph = Tornado.prepare(stream, tasks);
 *     Lease lease = store.lease(stream).update(tile).acquire()) {
 *   graph.bind(values, lease, tile).launch();
 * }
 * }
 *
 * <p>Every method throws {@link IllegalArgumentException} for an object of another backend.
 */
public final class Tornado {
  private Tornado() {}

  /** The backend, for programs that pass it in instead of having it found. */
  public static Backend backend() {
    return new TornadoVmBackend();
  }

  /** TornadoVM's own object for a device. */
  public static TornadoDevice device(Device device) {
    return OpenDevice.as(OpenDevice.class, device, "device").tornado;
  }

  /**
   * Makes an array that stands for device memory in a task's arguments. It has no contents on the
   * host, where reading or writing it throws {@link IllegalStateException}. It needs no closing,
   * and may serve several graphs.
   *
   * @param fromSegmentShallow the array class's method of that name
   * @param byteSize the size of its elements together, less than 2 GiB
   */
  public static <T extends TornadoNativeArray> T placeholder(
      Function<MemorySegment, T> fromSegmentShallow, long byteSize) {
    return Placeholders.make(fromSegmentShallow, byteSize);
  }

  /**
   * Readies a graph for one stream. The caller closes the result, and uses the graph for nothing
   * else. Ordinary arrays may be among its arguments; TornadoVM allocates and copies those as
   * usual, outside the budget.
   *
   * @throws IllegalArgumentException if the graph copies a placeholder to the host, or to the
   *     device on every run, or has a {@code @Reduce} task
   */
  public static PreparedGraph prepare(DeviceStream stream, TaskGraph graph) {
    return prepare(stream, graph, _ -> {});
  }

  /**
   * The same, with settings for the graph's plan, such as a grid scheduler or compiler flags. They
   * must not keep or run the plan, batch it, or choose a device.
   */
  public static PreparedGraph prepare(
      DeviceStream stream, TaskGraph graph, Consumer<TornadoExecutionPlan> settings) {
    WorkStream own = OpenDevice.as(WorkStream.class, stream, "stream");
    own.checkOpen();
    return new PreparedGraph(own, new Plan(own.device.tornado, graph, settings));
  }
}
