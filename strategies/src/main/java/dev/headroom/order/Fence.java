package dev.headroom.order;

import dev.headroom.api.DeviceException;
import java.util.Set;
import java.util.concurrent.atomic.AtomicLong;
import org.jspecify.annotations.Nullable;

/** Work that must finish first: at most one point on each of several streams. Immutable. */
public final class Fence {
  /** Stands for no work at all. */
  public static final Fence NONE = new Fence(null, 0, 0, null);

  private static final AtomicLong STAMPS = new AtomicLong();

  // A linked list that ends in NONE, since nearly every fence has one or two points.
  private final @Nullable Timeline timeline;
  private final long point;

  /** Orders points of different streams by when they were named. */
  private final long stamp;

  private final Fence rest;

  private Fence(@Nullable Timeline timeline, long point, long stamp, @Nullable Fence rest) {
    this.timeline = timeline;
    this.point = point;
    this.stamp = stamp;
    this.rest = rest == null ? this : rest;
  }

  /** The fence at a point that {@link Timeline#nextPoint()} named. */
  public static Fence at(Timeline timeline, long point) {
    return new Fence(timeline, point, STAMPS.incrementAndGet(), NONE);
  }

  /** The fence for both. Asks the driver nothing. */
  public Fence and(Fence other) {
    if (timeline == null) {
      return other;
    }
    Fence union = this;
    for (Fence node = other; node.timeline != null; node = node.rest) {
      union = union.including(node.timeline, node.point, node.stamp);
    }
    return union;
  }

  private Fence including(Timeline added, long addedPoint, long addedStamp) {
    if (timeline == null) {
      return added.isKnownReached(addedPoint)
          ? this
          : new Fence(added, addedPoint, addedStamp, NONE);
    }
    if (timeline == added) {
      return point >= addedPoint ? this : new Fence(added, addedPoint, addedStamp, rest);
    }
    Fence tail = rest.including(added, addedPoint, addedStamp);
    if (timeline.isKnownReached(point)) {
      return tail;
    }
    return tail == rest ? this : new Fence(timeline, point, stamp, tail);
  }

  /** Whether all the work has ended, well or not. Never blocks. */
  public boolean isPassed() {
    for (Fence node = this; node.timeline != null; node = node.rest) {
      if (!node.timeline.isReached(node.point)) {
        return false;
      }
    }
    return true;
  }

  /** Whether all the work is known to have finished. Asks the driver nothing. */
  public boolean isKnownPassed() {
    return timeline == null || (timeline.isKnownEnded(point) && rest.isKnownPassed());
  }

  /** Whether a stream is behind this fence with no wait, as far as is known without the driver. */
  public boolean isFreeFor(Timeline user) {
    for (Fence node = this; node.timeline != null; node = node.rest) {
      if (node.timeline != user && !node.timeline.isKnownEnded(node.point)) {
        return false;
      }
    }
    return true;
  }

  /**
   * How recent the newest work is that a stream would have to wait for, or 0 if there is none.
   *
   * @param polled the timelines whose driver need not be asked again; this adds to it
   */
  public long recencyFor(Timeline user, Set<Timeline> polled) {
    long newest = 0;
    for (Fence node = this; node.timeline != null; node = node.rest) {
      Timeline other = node.timeline;
      if (other != user && !other.isKnownEnded(node.point)) {
        boolean ask = polled.add(other) || node.point >= other.nextPoint();
        if (!ask || !other.isReached(node.point)) {
          newest = Math.max(newest, node.stamp);
        }
      }
    }
    return newest;
  }

  boolean isClearFor(@Nullable Object family, boolean mayAsk) {
    for (Fence node = this; node.timeline != null; node = node.rest) {
      Timeline other = node.timeline;
      if (!other.family().equals(family)
          && !(mayAsk ? other.isReached(node.point) : other.isKnownEnded(node.point))) {
        return false;
      }
    }
    return true;
  }

  /** This fence without the work that is known to have ended, even if that failed. */
  public Fence unfinished() {
    if (timeline == null) {
      return this;
    }
    Fence tail = rest.unfinished();
    if (timeline.isKnownEnded(point)) {
      return tail;
    }
    return tail == rest ? this : new Fence(timeline, point, stamp, tail);
  }

  /** This fence without one stream's work. */
  public Fence without(Timeline stream) {
    if (timeline == null) {
      return this;
    }
    return timeline == stream ? rest : new Fence(timeline, point, stamp, rest.without(stream));
  }

  /** Why some of the work failed, if that is known. It never blocks or throws. */
  public @Nullable DeviceException failure() {
    DeviceException failure = null;
    for (Fence node = this; node.timeline != null && failure == null; node = node.rest) {
      failure = node.timeline.failureAt(node.point);
    }
    return failure;
  }

  /** Holds a stream's later work until this work has ended, without blocking the caller. */
  public void hold(Timeline waiter) {
    for (Fence node = this; node.timeline != null; node = node.rest) {
      node.timeline.hold(node.point, waiter);
    }
  }

  /** Like {@link #hold}, for a stream that needs the work's results, and so fails if that does. */
  public void feed(Timeline waiter) {
    for (Fence node = this; node.timeline != null; node = node.rest) {
      node.timeline.holdUntil(node.point, waiter);
    }
  }

  /** Blocks the caller until the work has ended, well or not. */
  public void outlast() {
    for (Fence node = this; node.timeline != null; node = node.rest) {
      node.timeline.blockUntil(node.point);
    }
  }

  /** Blocks the caller until the work no longer touches memory, even if the device has died. */
  public void awaitQuietly() {
    for (Fence node = this; node.timeline != null; node = node.rest) {
      node.timeline.awaitQuietly(node.point);
    }
  }

  /** Blocks the caller until the work has ended, and throws if it failed. */
  public void block() {
    outlast();
    DeviceException failure = failure();
    if (failure != null) {
      throw new DeviceException(String.valueOf(failure.getMessage()), failure);
    }
  }

  /** Like {@link #outlast()}, for a wait that the budget forces on a caller, which is recorded. */
  public void stall() {
    for (Fence node = this; node.timeline != null; node = node.rest) {
      node.timeline.stallUntil(node.point);
    }
  }
}
