package dev.headroom.backend.tornado;

import com.google.errorprone.annotations.CanIgnoreReturnValue;
import dev.headroom.api.Buffer;
import dev.headroom.api.DeviceException;
import dev.headroom.api.DeviceMemory;
import dev.headroom.api.Lease;
import dev.headroom.api.Tensor;
import java.util.HashMap;
import java.util.Map;
import java.util.concurrent.atomic.AtomicReference;
import java.util.function.Supplier;
import org.jspecify.annotations.Nullable;
import uk.ac.manchester.tornado.api.types.arrays.TornadoNativeArray;

/**
 * A task graph that runs on one stream, on whatever memory its placeholders are bound to. One
 * thread at a time uses it. Whoever {@linkplain Tornado#prepare prepared} it closes it, or else its
 * stream does.
 *
 * <p>A binding lasts until it is replaced. Each {@code bind} throws {@link
 * IllegalArgumentException} if the array is no placeholder of this graph, or is longer than the
 * memory.
 */
public final class PreparedGraph implements AutoCloseable {
  private final WorkStream stream;
  private final Plan plan;

  /** Asked at each launch, so that a lease or buffer that has closed since is refused. */
  private final Map<TornadoNativeArray, Supplier<DeviceMemory>> bindings = new HashMap<>();

  private boolean compiled;
  private boolean closed;

  PreparedGraph(WorkStream stream, Plan plan) {
    this.stream = stream;
    this.plan = plan;
    stream.plans.add(plan);
  }

  /**
   * Lets a placeholder stand for a leased tensor.
   *
   * @throws IllegalArgumentException if the lease is on another stream, or lacks the tensor
   */
  @CanIgnoreReturnValue
  public PreparedGraph bind(TornadoNativeArray placeholder, Lease lease, Tensor tensor) {
    if (!lease.stream().equals(stream)) {
      throw new IllegalArgumentException(
          "The lease of '%s' is on another stream than the graph".formatted(tensor.name()));
    }
    return bind(placeholder, tensor.byteSize(), () -> lease.memory(tensor));
  }

  /** Lets a placeholder stand for a pooled buffer, which may belong to another stream. */
  @CanIgnoreReturnValue
  public PreparedGraph bind(TornadoNativeArray placeholder, Buffer buffer) {
    return bind(placeholder, buffer.byteSize(), () -> buffer.memory(stream));
  }

  /**
   * Lets a placeholder stand for raw memory, which the caller keeps open until the work is done.
   */
  @CanIgnoreReturnValue
  public PreparedGraph bind(TornadoNativeArray placeholder, DeviceMemory memory) {
    return bind(placeholder, memory.byteSize(), () -> memory);
  }

  private PreparedGraph bind(
      TornadoNativeArray placeholder, long byteSize, Supplier<DeviceMemory> memory) {
    checkOpen();
    if (!plan.placeholders().contains(placeholder)) {
      throw new IllegalArgumentException(
          "The array is no placeholder of this graph; make it with Tornado.placeholder, and pass it"
              + " to a task");
    }
    if (placeholder.getNumBytesOfSegment() > byteSize) {
      throw new IllegalArgumentException(
          "A placeholder of %d bytes would overrun memory of %d; prepare a graph for each size"
              .formatted(placeholder.getNumBytesOfSegment(), byteSize));
    }
    stream.device.own(memory.get());
    bindings.put(placeholder, memory);
    return this;
  }

  /**
   * Enqueues one run, after the stream's work so far. The graph's ordinary arrays are copied when
   * it runs, so leave them alone until the stream has passed it.
   *
   * <p>The first launch compiles the tasks and waits for the run. Later ones return at once.
   *
   * @throws IllegalStateException if a placeholder is not bound, or its lease or memory has closed
   * @throws DeviceException if the first run fails. That closes the graph; the stream stays usable.
   */
  public void launch() {
    checkOpen();
    Map<TornadoNativeArray, Allocation> memory = new HashMap<>();
    for (TornadoNativeArray placeholder : plan.placeholders()) {
      Supplier<DeviceMemory> binding = bindings.get(placeholder);
      if (binding == null) {
        throw new IllegalStateException(
            "The graph's %s of %d elements is not bound; call bind first"
                .formatted(placeholder.getClass().getSimpleName(), placeholder.getSize()));
      }
      memory.put(placeholder, stream.device.own(binding.get()));
    }
    if (compiled) {
      stream.enqueue(() -> plan.execute(memory));
    } else {
      launchFirst(memory);
    }
  }

  /** A failed stream skips its write-backs, which is too much for a task that does not compile. */
  private void launchFirst(Map<TornadoNativeArray, Allocation> memory) {
    AtomicReference<@Nullable Throwable> failure = new AtomicReference<>();
    Runnable attempt =
        () -> {
          try {
            plan.execute(memory);
          } catch (RuntimeException | Error e) { // TornadoVM's compiler throws errors too.
            failure.set(e);
          }
        };
    WorkStream.await(stream.enqueue(attempt));
    Throwable cause = failure.get();
    if (cause != null) {
      close();
      throw new DeviceException("TornadoVM could not run the graph: " + cause, cause);
    }
    compiled = true;
  }

  private void checkOpen() {
    stream.checkOpen();
    if (closed) {
      throw new IllegalStateException("The graph is closed");
    }
  }

  /**
   * Returns at once. Its kernels and its ordinary arrays' buffers go once its runs have finished.
   */
  @Override
  public void close() {
    closed = true;
    stream.retire(plan);
  }
}
