package dev.headroom.backend.tornado;

import com.google.errorprone.annotations.CanIgnoreReturnValue;
import com.google.errorprone.annotations.concurrent.GuardedBy;
import dev.headroom.api.Device;
import dev.headroom.api.DeviceEvent;
import dev.headroom.api.DeviceException;
import dev.headroom.api.DeviceStream;
import dev.headroom.api.support.Cleanup;
import java.util.ArrayList;
import java.util.List;
import java.util.Objects;
import java.util.Set;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.CompletionException;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import org.jspecify.annotations.Nullable;

/**
 * A chain of futures on one thread, each of which ends when the device has done its part.
 *
 * <p>TornadoVM gives every plan and thread a queue of its own, cannot order one queue after
 * another, and blocks while a plan runs. So order is kept here, and the caller is spared the
 * blocking.
 */
final class WorkStream implements DeviceStream, OpenDevice.Resource {
  final OpenDevice device;

  /** Used on the stream's thread only. */
  final Mover mover;

  /** The programs' graphs that are still open. Their queues can be released on this thread only. */
  final Set<Plan> plans = ConcurrentHashMap.newKeySet();

  private final ExecutorService thread =
      Executors.newSingleThreadExecutor(
          Thread.ofPlatform().daemon().name("headroom-tornado-stream").factory());

  @GuardedBy("this")
  private CompletableFuture<?> end = CompletableFuture.completedFuture(true);

  /** Set once the stream is closed. */
  @GuardedBy("this")
  private @Nullable CompletableFuture<?> released;

  WorkStream(OpenDevice device) {
    this.device = device;
    mover = new Mover(device.tornado);
  }

  /** Waits for work through any interrupt, and reports its failure. */
  static void await(CompletableFuture<?> work) {
    try {
      work.join();
    } catch (CompletionException e) {
      Throwable cause = Objects.requireNonNullElse(e.getCause(), e);
      throw new DeviceException("Work on a TornadoVM stream failed: " + cause, cause);
    }
  }

  /** Adds work, which is skipped if earlier work fails, and returns its end. */
  @CanIgnoreReturnValue
  synchronized CompletableFuture<?> enqueue(Runnable work) {
    end = end().thenRunAsync(work, thread);
    return end;
  }

  /** Closes a plan after the work so far, even if that fails. */
  synchronized void retire(Plan plan) {
    if (released == null && plans.remove(plan)) {
      end = end.whenCompleteAsync((_, _) -> plan.close(), thread);
    }
  }

  synchronized CompletableFuture<?> end() {
    checkOpen();
    return end;
  }

  void checkOpen() {
    if (isClosed()) {
      throw new IllegalStateException("The stream is closed");
    }
  }

  @Override
  public Device device() {
    return device;
  }

  @Override
  public void waitFor(DeviceEvent event) {
    WorkEvent own = OpenDevice.as(WorkEvent.class, event, "event");
    device.requireOwn(own.device, "event");
    CompletableFuture<?> work = own.work();
    synchronized (this) {
      end = CompletableFuture.allOf(end(), work);
    }
  }

  @Override
  public void synchronize() {
    await(end());
  }

  @Override
  public synchronized boolean isClosed() {
    return released != null;
  }

  @Override
  public void close() {
    while (true) {
      CompletableFuture<?> awaited;
      boolean last;
      synchronized (this) {
        if (released == null && end.isDone()) {
          released = CompletableFuture.runAsync(this::release, thread);
          thread.shutdown();
        }
        last = released != null;
        awaited = released != null ? released : end.handle((_, _) -> true);
      }
      if (last) {
        try {
          await(awaited);
        } finally {
          device.forget(this);
        }
        return;
      }
      await(awaited);
    }
  }

  private void release() {
    List<OpenDevice.Resource> held = new ArrayList<>();
    plans.forEach(plan -> held.add(plan::close));
    plans.clear();
    held.add(mover::close);
    Cleanup.forEach(held, OpenDevice.Resource::close);
  }
}
