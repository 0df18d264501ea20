package dev.headroom.order;

import com.google.errorprone.annotations.concurrent.GuardedBy;
import dev.headroom.api.DeviceEvent;
import dev.headroom.api.DeviceException;
import dev.headroom.api.DeviceStream;
import dev.headroom.telemetry.internal.DeferredLog;
import dev.headroom.telemetry.internal.Disposal;
import dev.headroom.telemetry.internal.Recorder;
import dev.headroom.telemetry.internal.Timing;
import dev.headroom.telemetry.log.LogEvent;
import java.util.Objects;
import java.util.concurrent.atomic.AtomicLong;
import java.util.concurrent.locks.LockSupport;
import org.jspecify.annotations.Nullable;

/**
 * Numbers the points in one stream's work, and alone knows which have been reached. Everything that
 * decides whether memory is safe to reuse asks here, through a {@link Fence}.
 *
 * <p>A point is backed by an event of a ring, which is polled only when it is full. {@link #mark()}
 * records it at once. {@link #nextPoint()} only names the next one, which costs no driver call; it
 * is recorded when someone needs it, and so covers at least the work that it was asked to.
 *
 * <p>Work has <i>ended</i> once it no longer touches memory, and is <i>reached</i> if it ended
 * well. The two differ only on a stream that {@linkplain DeviceStream#hasFailed has failed}.
 *
 * <p>Its monitor is a leaf: no other lock is taken under it, and it is not held while blocking,
 * except for the end of a {@linkplain DeviceStream#isCapturing capture} that keeps a point from
 * being recorded.
 */
public final class Timeline {
  private static final int FIRST_RING = 8;

  /** A stream is mostly awaited by its own transfers; forgetting a waiter costs one more wait. */
  private static final int REMEMBERED_WAITERS = 4;

  /** Capturing only enqueues, so it takes milliseconds unless it waits for whoever waits for it. */
  private static final long LONGEST_CAPTURE_NANOS = 10_000_000_000L;

  private static final long CAPTURE_POLL_NANOS = 200_000;

  private static final System.Logger LOG = DeferredLog.of(Timeline.class);

  private volatile DeviceStream stream;
  private final Recorder recorder;
  private final long id;
  private final Object token = new Object();

  /** The points in flight, each at its number modulo the length, and spare ones between. */
  @GuardedBy("this")
  private @Nullable Point[] ring = new Point[FIRST_RING];

  /** The tokens of the latest waiters, which may be another runtime's. */
  @GuardedBy("this")
  private final @Nullable Object[] waiters = new Object[REMEMBERED_WAITERS];

  /** For each of those: the latest point that holds it, and the latest that feeds it. */
  @GuardedBy("this")
  private final long[] waits = new long[2 * REMEMBERED_WAITERS];

  @GuardedBy("this")
  private int nextWaiter;

  // Written under the monitor, with release stores, which spare each lease two memory barriers.
  private final AtomicLong next = new AtomicLong(1);
  private volatile long ended;
  private volatile long reached;
  private volatile @Nullable DeviceException failure;
  private volatile Object family = this;

  private static final class Point {
    final DeviceEvent event;

    /** Threads blocked on the event, which must not be recorded again or closed under them. */
    int blockedThreads;

    boolean hasLeftRing;

    Point(DeviceEvent event) {
      this.event = event;
    }
  }

  Timeline(DeviceStream stream, Recorder recorder, LogEvent.Role role) {
    this.stream = stream;
    this.recorder = recorder;
    id = recorder.newId();
    if (recorder.isLogging()) {
      recorder.log(new LogEvent.StreamSeen(recorder.now(), id, role));
    }
  }

  /** What the event log calls its stream. */
  public long id() {
    return id;
  }

  /** Stands for it where it must not be kept alive. */
  public Object token() {
    return token;
  }

  /** Starts timing work on its stream, if there is an event log. */
  public @Nullable Timing newTiming() {
    return recorder.isLogging() ? new Timing(recorder, stream, id) : null;
  }

  public DeviceStream stream() {
    return stream;
  }

  /** Whom it works for: itself, or whoever its transfers serve. Others are strangers to it. */
  public Object family() {
    return family;
  }

  public void serve(Object user) {
    family = user;
  }

  /** Records an event now, and returns the fence for all work enqueued so far. */
  public Fence mark() {
    return Fence.at(this, markPoint());
  }

  /** The same fence, with no event until someone needs it. */
  public Fence soFar() {
    return Fence.at(this, nextPoint());
  }

  /** Records an event now, and returns the number of its point. */
  public synchronized long markPoint() {
    return recordNext();
  }

  /** The number of a point that lies after all work enqueued so far. */
  public long nextPoint() {
    return next.get();
  }

  /** Whether the work before a point is known to have ended well. Asks the driver nothing. */
  public boolean isKnownReached(long number) {
    return number <= reached;
  }

  boolean isKnownEnded(long number) {
    return number <= ended;
  }

  /** Whether any of its work has failed. Asks the driver nothing. */
  public boolean hasFailed() {
    return failure != null || stream.hasFailed();
  }

  /** Why work before a point failed, if that is known. It never blocks or throws. */
  public @Nullable DeviceException failureAt(long number) {
    if (number <= reached) {
      return null;
    }
    if (failure == null && stream.hasFailed()) {
      try {
        var _ = isReached(number);
      } catch (DeviceException e) {
        LOG.log(System.Logger.Level.DEBUG, "A failed stream could not be asked", e);
      }
    }
    return number <= reached ? null : failure;
  }

  /** The fence at its oldest event that is not known to have ended; none if there is none. */
  public Fence oldestInFlight() {
    long oldest = ended;
    return oldest < next.get() - 1 ? Fence.at(this, oldest + 1) : Fence.NONE;
  }

  /** Whether the work before a point has ended. */
  boolean isReached(long number) {
    if (number <= ended) {
      return true;
    }
    synchronized (this) {
      return (number < next.get() || !stream.isCapturing())
          && (find(number) == null || ask(number));
    }
  }

  /** Learns which of its events have ended. */
  public synchronized void poll() {
    long high = next.get() - 1;
    if (high > ended && !ask(high)) {
      while (high - ended > 1) {
        long middle = (ended + high) >>> 1;
        high = ask(middle) ? high : middle;
      }
    }
  }

  /** Holds another stream's later work until a point's work has ended, well or not. */
  public void hold(long number, Timeline waiter) {
    if (waiter != this && number > ended) {
      enqueueWait(number, waiter, false);
    }
  }

  /** Holds another stream's later work until a point is reached, and fails it otherwise. */
  public void holdUntil(long number, Timeline waiter) {
    if (waiter != this && number > reached) {
      enqueueWait(number, waiter, true);
      DeviceException known = failureAt(number);
      if (known != null) {
        throw new DeviceException(String.valueOf(known.getMessage()), known);
      }
    }
  }

  private synchronized void enqueueWait(long number, Timeline waiter, boolean feeds) {
    int at = placeOf(waiter);
    Point point = waits[at + (feeds ? 1 : 0)] >= number ? null : find(number);
    if (point == null || (feeds && failure != null)) {
      return;
    }
    if (feeds) {
      waiter.stream.waitFor(point.event);
      waits[at + 1] = number;
    } else {
      waiter.stream.waitForEnd(point.event);
    }
    waits[at] = Math.max(waits[at], number);
  }

  @GuardedBy("this")
  private int placeOf(Timeline waiter) {
    for (int i = 0; i < waiters.length; i++) {
      if (waiter.token.equals(waiters[i])) {
        return 2 * i;
      }
    }
    int at = 2 * nextWaiter;
    waiters[nextWaiter] = waiter.token;
    nextWaiter = (nextWaiter + 1) % REMEMBERED_WAITERS;
    waits[at] = 0;
    waits[at + 1] = 0;
    return at;
  }

  void stallUntil(long number) {
    if (!isReached(number)) {
      long start = System.nanoTime();
      blockUntil(number);
      recorder.waited(LogEvent.Cause.DEVICE, System.nanoTime() - start);
    }
  }

  /** Blocks until the work before a point has ended. */
  void blockUntil(long number) {
    if (number >= next.get() && number > ended) {
      // Without the monitor, which the capturing thread may need.
      awaitEndOfCapture();
    }
    Point point;
    synchronized (this) {
      point = find(number);
      if (point == null) {
        return;
      }
      point.blockedThreads++;
    }
    DeviceException thrown = null;
    try {
      point.event.synchronize();
    } catch (DeviceException e) {
      thrown = e;
    } finally {
      synchronized (this) {
        if (--point.blockedThreads == 0 && point.hasLeftRing) {
          Disposal.close(point.event);
        }
      }
    }
    synchronized (this) {
      if (thrown == null) {
        reach(number);
      } else {
        fail(number, thrown);
      }
    }
  }

  void awaitQuietly(long number) {
    try {
      blockUntil(number);
    } catch (DeviceException e) {
      LOG.log(System.Logger.Level.DEBUG, "An event has failed", e);
      // The stream itself may be sound, and its work still running.
      try {
        stream.synchronize();
      } catch (DeviceException | IllegalStateException again) {
        // Failed work has ended too, as has that of a closed stream.
        LOG.log(System.Logger.Level.DEBUG, "A stream has failed", again);
      }
    }
  }

  /** Counts every point, past and future, as ended. The stream must hold no more work. */
  synchronized void finish() {
    if (failure == null && stream.hasFailed()) {
      fail(next.get(), new DeviceException("Work on a stream failed before it was closed"));
    }
    reach(Long.MAX_VALUE);
    for (Point point : ring) {
      retire(point);
    }
    ring = new Point[1];
    if (stream.isClosed()) {
      stream = new ClosedStream(stream.device());
    }
  }

  /** The point of a number, recorded now if need be, or null if its work has ended. */
  @GuardedBy("this")
  private @Nullable Point find(long number) {
    // Twice, if the number was read during a record that then failed and was undone.
    while (number >= next.get() && number > ended) {
      recordOutsideCapture();
    }
    return number <= ended ? null : ring[(int) number & (ring.length - 1)];
  }

  /** An event that is recorded in a capture stands for no work, and waiting for it ends that. */
  @GuardedBy("this")
  private void recordOutsideCapture() {
    awaitEndOfCapture();
    long number = recordNext();
    // The program tells no one when it begins one.
    while (number > ended && stream.isCapturing()) {
      awaitEndOfCapture();
      eventAt(number).record(stream);
    }
  }

  private void awaitEndOfCapture() {
    for (long start = System.nanoTime(); stream.isCapturing(); ) {
      if (System.nanoTime() - start > LONGEST_CAPTURE_NANOS) {
        throw new DeviceException(
            "Earlier work on a stream is needed, but that stream keeps capturing; end the capture first");
      }
      LockSupport.parkNanos(CAPTURE_POLL_NANOS);
    }
  }

  @GuardedBy("this")
  private DeviceEvent eventAt(long number) {
    return Objects.requireNonNull(ring[(int) number & (ring.length - 1)]).event;
  }

  /** Asks the driver whether the work before a point in flight has ended. */
  @GuardedBy("this")
  private boolean ask(long number) {
    try {
      if (!eventAt(number).isDone()) {
        return false;
      }
      reach(number);
    } catch (DeviceException e) {
      fail(number, e);
    }
    return true;
  }

  @GuardedBy("this")
  private void reach(long number) {
    if (number > ended) {
      if (failure == null) {
        reached = number;
      }
      ended = number;
    }
  }

  /** Notes that work has ended in failure, unless it was only the question that failed. */
  @GuardedBy("this")
  private void fail(long number, DeviceException thrown) {
    if (!hasFailed()) {
      throw thrown;
    }
    DeviceException first = thrown;
    try {
      while (failure == null && ended < number - 1 && eventAt(ended + 1).isDone()) {
        reach(ended + 1);
      }
    } catch (DeviceException e) {
      first = e;
    }
    if (failure == null) {
      failure = first;
    }
    reach(number);
  }

  @GuardedBy("this")
  private long recordNext() {
    long number = next.get();
    if (stream.isClosed() || ended >= number) {
      finish();
      return number;
    }
    if (number - ended > ring.length) {
      makeRoom(number);
    }
    int at = (int) number & (ring.length - 1);
    Point point = ring[at];
    if (point == null || point.blockedThreads > 0) {
      Point fresh = new Point(stream.device().newEvent());
      retire(point);
      ring[at] = fresh;
      point = fresh;
    }
    // Counted first: whoever still reads this number has enqueued their work before the record.
    next.setRelease(number + 1);
    try {
      point.event.record(stream);
    } catch (RuntimeException e) {
      next.setRelease(number);
      if (!stream.isClosed()) {
        throw e;
      }
      finish();
    }
    return number;
  }

  /** Frees half of the full ring, by polling, or else by doubling it. */
  @GuardedBy("this")
  private void makeRoom(long number) {
    if (ask(number - 1) || ask(number - 1 - ring.length / 2)) {
      return;
    }
    @Nullable Point[] larger = new Point[2 * ring.length];
    for (long point = number - ring.length; point < number; point++) {
      larger[(int) point & (larger.length - 1)] = ring[(int) point & (ring.length - 1)];
    }
    ring = larger;
  }

  private static void retire(@Nullable Point point) {
    if (point != null) {
      point.hasLeftRing = true;
      if (point.blockedThreads == 0) {
        Disposal.close(point.event);
      }
    }
  }
}
