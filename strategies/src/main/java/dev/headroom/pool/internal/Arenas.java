package dev.headroom.pool.internal;

import dev.headroom.api.Buffer;
import dev.headroom.api.Device;
import dev.headroom.api.DeviceMemory;
import dev.headroom.api.DeviceStream;
import dev.headroom.order.Timeline;
import dev.headroom.pool.internal.layout.Solution;
import java.util.Arrays;
import java.util.List;
import java.util.Map;
import java.util.NavigableMap;
import java.util.TreeMap;
import org.jspecify.annotations.Nullable;

/**
 * The pool's buffers that hold a layout, and what occupies them. It trusts no lifetime: a place is
 * given out only when it is vacant, and behind the work of whoever had it. Its monitor guards it
 * and its buffers.
 */
final class Arenas {
  private final DevicePool pool;
  private final Solution layout;
  private final Runnable onFreed;
  private final Buffer[] arenas;

  /** For each arena, the streams that the pool knows to use it. */
  private final Users[] announced;

  private final NavigableMap<Long, Placed> occupants = new TreeMap<>();
  private final PendingUses pending = new PendingUses();
  private boolean retired;
  private boolean freed;

  Arenas(BufferGroups groups, Solution layout, DeviceStream stream, Runnable onFreed) {
    this.layout = layout;
    this.onFreed = onFreed;
    pool = groups.owner.pool;
    arenas = groups.allocateAll(layout.arenaSizes(), stream, "a static plan");
    announced = new Users[arenas.length];
    Arrays.setAll(announced, _ -> new Users());
  }

  synchronized long byteSize() {
    return freed ? 0 : layout.byteSize();
  }

  /** Takes the place of one of the layout's buffers, or returns null if any of it is occupied. */
  synchronized @Nullable Buffer take(int place, long byteSize, Timeline user) {
    long offset = layout.offset(place);
    long size = layout.end(place) - offset;
    Map.Entry<Long, Placed> below = occupants.lowerEntry(offset + size);
    if (below != null && layout.end(below.getValue().place) > offset) {
      return null;
    }
    announce(place, user);
    // Forgotten only once the wait is enqueued, which may fail.
    pending.over(offset, size).hold(user);
    pending.remove(offset, size);
    Placed buffer = new Placed(place, byteSize, user);
    occupants.put(offset, buffer);
    return buffer;
  }

  /** Lets the pool order a stream after the arena's earlier users, and wait for it afterwards. */
  private void announce(int place, Timeline user) {
    int arena = layout.arena(place);
    if (!announced[arena].contains(user)) {
      arenas[arena].memory(user.stream());
      announced[arena].add(user);
    }
  }

  /** Gives the arenas back as soon as they are vacant. */
  synchronized void retire() {
    retired = true;
    if (occupants.isEmpty() && !freed) {
      freed = true;
      Arrays.stream(arenas).forEach(Buffer::close);
      onFreed.run();
    }
  }

  /** Closes its buffers, and gives the arenas back now. */
  synchronized void free() {
    List.copyOf(occupants.values()).forEach(Placed::close);
    retire();
  }

  private final class Placed implements Buffer {
    final int place;
    private final long byteSize;
    private final Timeline own;
    private final Users users = new Users();
    private @Nullable DeviceMemory view;
    private boolean closed;

    Placed(int place, long byteSize, Timeline own) {
      this.place = place;
      this.byteSize = byteSize;
      this.own = own;
      users.add(own);
    }

    @Override
    public Device device() {
      return pool.device;
    }

    @Override
    public long byteSize() {
      return byteSize;
    }

    @Override
    public DeviceMemory memory(DeviceStream stream) {
      Timeline user = pool.timelineOf(stream);
      synchronized (Arenas.this) {
        requireOpen();
        if (user != own) {
          announce(place, user);
          users.add(user);
          own.holdUntil(own.nextPoint(), user);
        }
        if (view == null) {
          Span arena = ((PooledBuffer) arenas[layout.arena(place)]).span;
          view =
              pool.sizes.canSplit
                  ? arena.segment.slice(arena.offset + layout.offsetInArena(place), byteSize)
                  : arena.segment.memory;
        }
        return view;
      }
    }

    @Override
    public void close() {
      synchronized (Arenas.this) {
        if (closed) {
          return;
        }
        closed = true;
        long offset = layout.offset(place);
        occupants.remove(offset);
        pending.add(offset, layout.end(place) - offset, users.lastUse());
        if (view != null) {
          pool.sizes.closeView(view);
        }
        if (retired) {
          retire();
        }
      }
    }

    private void requireOpen() {
      if (closed) {
        throw Account.alreadyFreed();
      }
    }
  }
}
