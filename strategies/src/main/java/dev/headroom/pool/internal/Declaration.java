package dev.headroom.pool.internal;

import dev.headroom.api.Buffer;
import dev.headroom.api.Device;
import dev.headroom.api.DeviceMemory;
import dev.headroom.api.DeviceStream;
import dev.headroom.order.Fence;
import dev.headroom.order.Timeline;
import dev.headroom.pool.AllocationMode;
import dev.headroom.pool.DeclaredBuffers;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import org.jspecify.annotations.Nullable;

/** Declared buffers, each on a buffer of the pool. Its monitor guards them all. */
final class Declaration<K> implements DeclaredBuffers<K>, BufferGroups.Group {
  private static final class Entry {
    final long byteSize;
    @Nullable Buffer held;
    Declaration<?>.@Nullable Use inUse;

    /** The work of the use before, which the zeros of the next one must not overtake. */
    Fence lastUse = Fence.NONE;

    Entry(long byteSize) {
      Sizes.check(byteSize);
      this.byteSize = byteSize;
    }
  }

  private final BufferGroups groups;
  private final AllocationMode mode;
  private final Timeline home;
  private final Map<K, Entry> entries = new LinkedHashMap<>();
  private boolean closed;

  Declaration(
      BufferGroups groups, Map<K, Long> byteSizes, AllocationMode mode, DeviceStream stream) {
    this.groups = groups;
    this.mode = Objects.requireNonNull(mode);
    home = groups.owner.pool.timelineOf(stream);
    byteSizes.forEach((id, byteSize) -> entries.put(id, new Entry(byteSize)));
    if (mode == AllocationMode.EAGER) {
      List<Entry> all = List.copyOf(entries.values());
      long[] sizes = all.stream().mapToLong(entry -> entry.byteSize).toArray();
      Buffer[] buffers = groups.allocateAll(sizes, stream, sizes.length + " declared buffers");
      for (int i = 0; i < buffers.length; i++) {
        all.get(i).held = buffers[i];
      }
    }
  }

  @Override
  public Buffer get(K id) {
    Entry entry;
    synchronized (this) {
      requireNotClosed();
      entry = entry(id);
      if (entry.held != null) {
        return use(entry, entry.held);
      }
    }
    // Outside the monitor, since the pool may wait for a thread that is about to call here.
    Buffer fresh = groups.owner.allocate(entry.byteSize, home.stream(), false);
    synchronized (this) {
      if (closed || entry.held != null) {
        InspectedBuffer.closeDeferringFindings(fresh);
        requireNotClosed();
      } else {
        entry.held = fresh;
      }
      return use(entry, Objects.requireNonNull(entry.held));
    }
  }

  private void requireNotClosed() {
    if (closed) {
      throw new IllegalStateException("The declared buffers are closed, or their scope is");
    }
  }

  private Buffer use(Entry entry, Buffer held) {
    if (entry.inUse != null) {
      return entry.inUse;
    }
    Use use = new Use(entry, held);
    entry.lastUse.hold(home);
    entry.inUse = use;
    return groups.owner.zeroing.fill(use, home.stream());
  }

  @Override
  public synchronized boolean isAllocated(K id) {
    return entry(id).held != null;
  }

  private Entry entry(K id) {
    Entry entry = entries.get(id);
    if (entry == null) {
      throw new IllegalArgumentException(
          "No buffer '%s' was declared in scope '%s'".formatted(id, groups.owner.name));
    }
    return entry;
  }

  @Override
  public synchronized void releaseAll() {
    endUses();
    groups.owner.pool.tap.throwFindings();
  }

  private void endUses() {
    for (Entry entry : entries.values()) {
      if (entry.inUse != null) {
        entry.inUse.end();
      }
    }
  }

  @Override
  public synchronized void free() {
    closed = true;
    endUses();
    entries.values().forEach(Declaration::giveBack);
    groups.forget(this);
  }

  private static void giveBack(Entry entry) {
    Buffer held = entry.held;
    entry.held = null;
    entry.lastUse = Fence.NONE;
    if (held != null) {
      InspectedBuffer.closeDeferringFindings(held);
    }
  }

  @Override
  public void close() {
    free();
    groups.owner.pool.tap.throwFindings();
  }

  private final class Use implements Buffer {
    private final Entry entry;
    private final Buffer held;
    private final Users users = new Users();
    private boolean ended;

    Use(Entry entry, Buffer held) {
      this.entry = entry;
      this.held = held;
    }

    @Override
    public Device device() {
      return held.device();
    }

    @Override
    public long byteSize() {
      return entry.byteSize;
    }

    @Override
    public DeviceMemory memory(DeviceStream stream) {
      synchronized (Declaration.this) {
        requireOpen();
        users.add(groups.owner.pool.timelineOf(stream));
        return held.memory(stream);
      }
    }

    @Override
    public void close() {
      end();
      groups.owner.pool.tap.throwFindings();
    }

    void end() {
      synchronized (Declaration.this) {
        if (ended) {
          return;
        }
        ended = true;
        entry.inUse = null;
        if (mode == AllocationMode.POOLED) {
          giveBack(entry);
        } else {
          entry.lastUse = users.lastUse();
        }
      }
    }

    private void requireOpen() {
      if (ended) {
        throw Account.alreadyFreed();
      }
    }
  }
}
