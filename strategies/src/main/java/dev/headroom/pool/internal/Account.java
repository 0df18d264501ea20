package dev.headroom.pool.internal;

import dev.headroom.api.DeviceMemory;
import dev.headroom.api.DeviceStream;
import dev.headroom.order.Timeline;
import java.util.ArrayList;
import java.util.List;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/**
 * One scope's buffers on one stream. This is the fast path: it takes its lane's lock alone, and
 * makes no call to the driver.
 */
final class Account {
  final BufferOwner owner;
  final Lane lane;
  final Timeline timeline;
  final Tally tally;

  /** Kept here, since the timeline lets go of a stream that has closed. */
  final DeviceStream stream;

  private final DevicePool pool;
  private final Activity activity;

  /** Null unless something follows every buffer. */
  private final @Nullable Tap tap;

  /** Its open spans, and closed ones that nobody has used since: freeing does not pay to unlist. */
  private final List<Span> listed = new ArrayList<>();

  private boolean closed;

  Account(BufferOwner owner, DevicePool pool, Lane lane, Timeline timeline, Tally tally) {
    this.tally = tally;
    this.owner = owner;
    this.pool = pool;
    this.lane = lane;
    this.timeline = timeline;
    stream = timeline.stream();
    activity = pool.lanes.activity;
    tap = pool.tap.followsBlocks() ? pool.tap : null;
  }

  /** Allocates from the lane's own free memory, or returns null for the slow path to decide. */
  @Nullable PooledBuffer tryAllocate(long byteSize, long size) {
    lane.lock();
    try {
      Span span = lane.takeParked(this, size);
      if (span == null) {
        return tryUnparked(byteSize, size);
      }
      tally.recycled();
      lane.tally.recycled();
      return open(span, byteSize);
    } finally {
      lane.unlock();
    }
  }

  private @Nullable PooledBuffer tryUnparked(long byteSize, long size) {
    lane.unpark();
    if (closed || !tally.allows(size) || !lane.tally.allows(size)) {
      return null;
    }
    if (lane.tally.liveBytes == 0 && !lane.startOver(size)) {
      return null;
    }
    Span span = lane.takeCached(size);
    if (span == null) {
      Zone zone = lane.zoneOf(size, pool.virtual);
      Span free = zone == Zone.LARGE ? null : lane.find(size, zone);
      if (free == null || (free.size != size && !pool.sizes.canSplit)) {
        return null;
      }
      span = lane.take(free, free.offset, size);
    }
    return issue(span, byteSize);
  }

  /** Makes a buffer of a taken span. Needs the lane's lock. */
  PooledBuffer issue(Span span, long byteSize) {
    activity.note();
    pool.lending.noteBuffer(span.size);
    if (span.account != this) {
      list(span);
    }

    tally.allocated(span.size);
    lane.tally.allocated(span.size);
    return open(span, byteSize);
  }

  private PooledBuffer open(Span span, long byteSize) {
    span.isOpen = true;
    return lane.isTapped
        ? pool.tap.open(this, span, byteSize)
        : new PooledBuffer(this, span, span.generation, byteSize);
  }

  private void list(Span span) {
    if (span.account != null) {
      List<Span> former = span.account.listed;
      Span last = former.removeLast();
      if (last != span) {
        last.accountSlot = span.accountSlot;
        former.set(last.accountSlot, last);
      }
    }
    span.account = this;
    span.accountSlot = listed.size();
    listed.add(span);
  }

  void free(Span span, int generation) {
    lane.lock();
    try {
      if (span.generation != generation) {
        return;
      }
      BufferUse use = (BufferUse) span.holder;
      if (use == null || (use.references == 1 && use.guests == null)) {
        span.generation++;
        span.isOpen = false;
        span.holder = null;
        stamp(span);
        lane.free(span);
        closeView(use);
        return;
      }
    } finally {
      lane.unlock();
    }
    freeSharedOrVisited(span, generation);
  }

  private void freeSharedOrVisited(Span span, int generation) {
    pool.lanes.runWithAll(
        () -> {
          if (span.generation == generation) {
            closeFirstHandle(span);
          }
        });
  }

  static void requireLive(Span span, int generation) {
    if (span.generation != generation) {
      throw alreadyFreed();
    }
  }

  static IllegalStateException alreadyFreed() {
    return new IllegalStateException(
        "The buffer was already freed, by its own close() or by that of its scope");
  }

  private void closeFirstHandle(Span span) {
    span.generation++;
    span.isOpen = false;
    dropReference(span);
  }

  /** Needs every lock. */
  void dropReference(Span span) {
    BufferUse use = (BufferUse) span.holder;
    if (use != null && --use.references > 0) {
      return;
    }
    lane.wakeLocked();
    tally.freed(span.size);
    lane.tally.freed(span.size);
    stamp(span);
    if (use == null) {
      lane.cacheOrRelease(span);
    } else {
      releaseUsed(span, use);
    }
  }

  /**
   * Ends a buffer without freeing its span. Needs every lock.
   *
   * @param keptBytes what stays charged to the scope
   */
  void surrender(Span span, long keptBytes) {
    closeView((BufferUse) span.holder);
    span.generation++;
    span.isOpen = false;
    span.holder = null;
    lane.wakeLocked();
    tally.freed(span.size);
    lane.tally.freed(span.size);
    owner.credit(span.size - keptBytes);
    if (tap != null) {
      tap.freed(span);
    }
  }

  /** The streams that have used a buffer, its own first. Needs the lane's lock. */
  List<Timeline> usersOf(Span span) {
    List<Timeline> users = new ArrayList<>(List.of(timeline));
    if (span.holder instanceof BufferUse use && use.guests != null) {
      users.addAll(use.guests.all());
    }
    return users;
  }

  private void stamp(Span span) {
    owner.credit(span.size);
    span.point = timeline.nextPoint();
    span.freedAt = activity.note();
    if (tap != null) {
      tap.freed(span);
    }
  }

  private void releaseUsed(Span span, BufferUse use) {
    span.holder = null;
    if (use.guests == null) {
      lane.cacheOrRelease(span);
    } else {
      pool.lanes.toCommons(lane, span, use.guests.lastUse());
    }
    closeView(use);
  }

  private void closeView(@Nullable BufferUse use) {
    if (use != null && use.view != null) {
      pool.sizes.closeView(use.view);
    }
  }

  /** The memory of a buffer, for work on a stream. */
  DeviceMemory memory(Span span, long byteSize, DeviceStream user, Runnable requireOpen) {
    Timeline userTimeline = pool.timelineOf(user);
    DeviceMemory view;
    lane.lock();
    try {
      requireOpen.run();
      BufferUse use = BufferUse.of(span);
      if (use.view == null) {
        use.view = pool.sizes.view(span, byteSize);
      }
      view = use.view;
      if (userTimeline != timeline) {
        use.addGuest(userTimeline);
      }
    } finally {
      lane.unlock();
    }
    if (userTimeline != timeline) {
      timeline.holdUntil(timeline.nextPoint(), userTimeline);
    }
    return view;
  }

  /** Needs the lane's lock. */
  Stream<Span> liveSpans() {
    return listed.stream().filter(Span::isLive);
  }

  /** Closes the buffers that are left. Needs every lock. */
  void close() {
    closed = true;
    lane.accounts.remove(this);
    for (Span span : listed) {
      if (span.isOpen) {
        closeFirstHandle(span);
      }
      span.account = null;
    }
    listed.clear();
  }
}
