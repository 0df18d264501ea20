package dev.headroom.backend.host;

import dev.headroom.api.Backend;
import dev.headroom.api.Buffer;
import dev.headroom.api.Device;
import dev.headroom.api.DeviceMemory;
import dev.headroom.api.DeviceStream;
import dev.headroom.api.Lease;
import dev.headroom.api.Tensor;
import java.lang.foreign.MemorySegment;
import java.util.Objects;
import java.util.concurrent.Executor;

/**
 * Connects kernels written in Java to the host backend. Any thread may call it. A handle from
 * another backend throws {@link IllegalArgumentException}.
 *
 * {@snippet :
 * MemorySegment weights = Host.segment(lease, tensor);
 * Host.launch(lease.stream(), () -> scale(weights));
 * }
 */
public final class Host {
  private Host() {}

  /** A new backend with one device, which {@link Backend#withOptions} changes. */
  public static Backend backend() {
    return new HostBackend();
  }

  /**
   * Returns the bytes of device memory, for a kernel. Any number of threads may use the segment. It
   * outlives a slice, and throws {@link IllegalStateException} once the allocation is freed.
   */
  public static MemorySegment segment(DeviceMemory memory) {
    return HostMemory.from(memory).segment();
  }

  /** Returns a tensor's bytes, for kernels launched on the lease's stream before it is closed. */
  public static MemorySegment segment(Lease lease, Tensor tensor) {
    return segment(lease.memory(tensor));
  }

  /** Returns a buffer's bytes, for kernels about to be launched on a stream. */
  public static MemorySegment segment(Buffer buffer, DeviceStream stream) {
    return segment(buffer.memory(stream));
  }

  /**
   * Enqueues a kernel and returns at once. It runs on the stream's thread, and counts as finished
   * when it returns, so it must join any threads that it uses. If it throws, the stream fails.
   */
  public static void launch(DeviceStream stream, Runnable kernel) {
    HostStream.from(stream).queue().submit(Objects.requireNonNull(kernel, "kernel"));
  }

  /**
   * Makes a stream that runs its work on the program's executor, one task at a time however many
   * threads that has. Waiting for an event holds none of them. The caller closes the stream, and
   * only then shuts the executor down.
   *
   * <p>Only work given to {@link #launch} is held back by a wait. If the executor runs its tasks
   * one by one in order, then events, synchronizing and closing also cover those given to it
   * directly. None of its tasks may block on the stream.
   */
  public static DeviceStream adopt(Device device, Executor executor) {
    if (device instanceof HostDevice host) {
      return host.adopt(Objects.requireNonNull(executor, "executor"));
    }
    throw new IllegalArgumentException(
        "Expected a device of the host backend, but got " + device.info());
  }
}
