package dev.headroom.backend.tornado;

import dev.headroom.api.DeviceException;
import java.lang.reflect.Method;
import java.lang.reflect.Proxy;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.function.Consumer;
import java.util.stream.Stream;
import uk.ac.manchester.tornado.api.ImmutableTaskGraph;
import uk.ac.manchester.tornado.api.TaskGraph;
import uk.ac.manchester.tornado.api.TornadoExecutionPlan;
import uk.ac.manchester.tornado.api.annotations.Reduce;
import uk.ac.manchester.tornado.api.common.TornadoDevice;
import uk.ac.manchester.tornado.api.enums.DataTransferMode;
import uk.ac.manchester.tornado.api.exceptions.TornadoExecutionPlanException;
import uk.ac.manchester.tornado.api.memory.XPUBuffer;
import uk.ac.manchester.tornado.api.types.arrays.TornadoNativeArray;

/**
 * An execution plan whose placeholders get their memory anew for each run. One stream's thread runs
 * and closes it.
 */
final class Plan {
  private final TornadoExecutionPlan plan;
  private final List<?> results;
  private final Set<TornadoNativeArray> placeholders = new HashSet<>();
  private Map<TornadoNativeArray, Allocation> bound = Map.of();

  Plan(TornadoDevice device, TaskGraph graph, Consumer<TornadoExecutionPlan> settings) {
    ImmutableTaskGraph given = graph.snapshot();
    Internals.methods(given).forEach(Plan::refuseReduction);
    for (Internals.Argument argument : Internals.arguments(given)) {
      if (Placeholders.isOne(argument.value())) {
        if (argument.isCopiedOnEveryRun()) {
          throw new IllegalArgumentException(
              "Headroom moves a placeholder's data; leave it out of transferToDevice and"
                  + " transferToHost");
        }
        placeholders.add((TornadoNativeArray) argument.value());
      }
    }
    graph.transferToDevice(DataTransferMode.UNDER_DEMAND, placeholders.toArray());

    ImmutableTaskGraph declared = graph.snapshot();
    plan = new TornadoExecutionPlan(declared);
    results = Internals.results(plan);
    plan.withDevice(device);
    for (Internals.Argument argument : Internals.arguments(declared)) {
      if (argument.value() instanceof TornadoNativeArray array && placeholders.contains(array)) {
        argument.install(device, bufferOf(array));
      }
    }
    settings.accept(plan);
    if (!plan.getDevice(0).equals(device)) {
      throw new IllegalArgumentException("A graph runs on its stream's device; drop withDevice");
    }
  }

  /** TornadoVM would move such a task into a graph of its own, which has none of our memory. */
  private static void refuseReduction(Method task) {
    if (Stream.of(task.getParameters()).anyMatch(each -> each.isAnnotationPresent(Reduce.class))) {
      throw new IllegalArgumentException(
          "The task %s uses @Reduce, which cannot run on Headroom's memory; reduce with a loop or a"
                  .formatted(task.getName())
              + " KernelContext");
    }
  }

  /** A buffer that owns nothing, copies nothing, and names whatever memory is bound at the time. */
  private XPUBuffer bufferOf(TornadoNativeArray placeholder) {
    return (XPUBuffer)
        Proxy.newProxyInstance(
            Plan.class.getClassLoader(),
            new Class<?>[] {XPUBuffer.class},
            (_, method, _) ->
                switch (method.getName()) {
                  case "toBuffer" -> handleOf(placeholder);
                  case "size" -> placeholder.getNumBytesOfSegmentWithHeader();
                  case "markAsFreeBuffer", "deallocate" -> 0L;
                  default ->
                      throw new UnsupportedOperationException(
                          "TornadoVM may not batch or copy a placeholder, but called "
                              + method.getName());
                });
  }

  private long handleOf(TornadoNativeArray placeholder) {
    Allocation memory = bound.get(placeholder);
    if (memory == null) {
      throw new IllegalStateException("A graph with placeholders runs only through launch()");
    }
    return memory.handle();
  }

  Set<TornadoNativeArray> placeholders() {
    return placeholders;
  }

  void execute(Map<TornadoNativeArray, Allocation> memory) {
    bound = memory;
    plan.execute();
    bound = Map.of();
    results.clear();
  }

  void close() {
    try {
      plan.close();
    } catch (TornadoExecutionPlanException e) {
      throw new DeviceException("TornadoVM could not release a plan: " + e.getMessage(), e);
    }
  }
}
