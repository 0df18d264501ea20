package dev.headroom.telemetry.internal;

import com.google.errorprone.annotations.concurrent.GuardedBy;
import dev.headroom.api.DeviceEvent;
import dev.headroom.api.DeviceException;
import dev.headroom.api.DeviceStream;
import java.util.ArrayDeque;
import java.util.HashMap;
import java.util.Map;
import java.util.concurrent.locks.LockSupport;
import java.util.function.LongConsumer;
import org.jspecify.annotations.Nullable;

/**
 * Tells when streams reach points in their work. A stream that cannot time itself gets an event,
 * which one thread polls; blocking on it would take a thread for each stream, and may spin.
 */
final class StreamClock {
  /** Shorter pauses would cost a CPU device a noticeable share of a core. */
  static final long POLL_NANOS = 200_000;

  private static final System.Logger LOG = DeferredLog.of(StreamClock.class);

  /** Work that is enqueued further ahead than this goes untimed. */
  private static final int MOST_PENDING = 1 << 15;

  private static final long STOP_MILLIS = 1000;

  private record Stamp(DeviceEvent event, LongConsumer listener) {}

  @GuardedBy("this")
  private final Map<DeviceStream, ArrayDeque<Stamp>> pending = new HashMap<>();

  @GuardedBy("this")
  private final ArrayDeque<DeviceEvent> spareEvents = new ArrayDeque<>();

  @GuardedBy("this")
  private int pendingCount;

  @GuardedBy("this")
  private @Nullable Thread thread;

  private volatile boolean closed;

  /** Gives a listener the {@link System#nanoTime()} at which the work so far ends, if it does. */
  void stamp(DeviceStream stream, LongConsumer listener) {
    try {
      // Asking about an event that was recorded in a capture would invalidate that.
      if (!stream.isCapturing() && !stream.timestamp(listener)) {
        watch(stream, listener);
      }
    } catch (DeviceException | IllegalStateException e) {
      LOG.log(System.Logger.Level.DEBUG, "A stream that has failed or closed goes untimed", e);
    }
  }

  private synchronized void watch(DeviceStream stream, LongConsumer listener) {
    if (closed || pendingCount == MOST_PENDING) {
      return;
    }
    if (spareEvents.isEmpty()) {
      spareEvents.push(stream.device().newEvent());
    }
    spareEvents.element().record(stream);
    pending
        .computeIfAbsent(stream, _ -> new ArrayDeque<>())
        .add(new Stamp(spareEvents.pop(), listener));
    if (thread == null) {
      thread = Thread.ofPlatform().name("headroom-clock").daemon().start(this::run);
    }
    if (pendingCount++ == 0) {
      LockSupport.unpark(thread);
    }
  }

  private void run() {
    while (!closed) {
      if (poll()) {
        LockSupport.parkNanos(this, POLL_NANOS);
      } else {
        LockSupport.park(this);
      }
    }
  }

  /** Returns whether any stamp is still pending. */
  private synchronized boolean poll() {
    for (ArrayDeque<Stamp> stamps : pending.values()) {
      try {
        while (!stamps.isEmpty() && stamps.element().event.isDone()) {
          Stamp reached = stamps.remove();
          pendingCount--;
          spareEvents.push(reached.event);
          reached.listener.accept(System.nanoTime());
        }
      } catch (DeviceException | IllegalStateException e) {
        LOG.log(System.Logger.Level.DEBUG, "A stream that has failed goes untimed", e);
        abandon(stamps);
      }
    }
    pending.values().removeIf(ArrayDeque::isEmpty);
    return pendingCount > 0;
  }

  @GuardedBy("this")
  private void abandon(ArrayDeque<Stamp> stamps) {
    stamps.forEach(stamp -> spareEvents.push(stamp.event));
    pendingCount -= stamps.size();
    stamps.clear();
  }

  /** Delivers the last stamps. The streams have finished, and the device is still open. */
  void close() {
    Thread started;
    synchronized (this) {
      closed = true;
      started = thread;
      LockSupport.unpark(started);
      poll();
      for (ArrayDeque<Stamp> stamps : pending.values()) {
        abandon(stamps);
      }
      spareEvents.forEach(Disposal::close);
      spareEvents.clear();
    }
    Threads.awaitEnd(started, STOP_MILLIS);
  }
}
