package dev.headroom.conformance;

import dev.headroom.api.AllocationRefusedException;
import dev.headroom.api.Allocator;
import dev.headroom.api.Availability;
import dev.headroom.api.Backend;
import dev.headroom.api.Capabilities;
import dev.headroom.api.Device;
import dev.headroom.api.DeviceEvent;
import dev.headroom.api.DeviceInfo;
import dev.headroom.api.DeviceMemory;
import dev.headroom.api.DeviceStream;
import dev.headroom.api.PinnedMemory;
import dev.headroom.api.Transfer;
import java.lang.foreign.Arena;
import java.lang.foreign.MemorySegment;
import java.util.ArrayList;
import java.util.List;
import java.util.stream.IntStream;

/**
 * The least that a backend can be: no slices, no free-memory query, no peers and no threads. Its
 * streams run work in the caller, either at once or only when it is waited for or polled.
 */
record TinyBackend(boolean defers) implements Backend {
  private static final long LARGEST_BYTES = 1 << 20;
  private static final Thread ANY_THREAD = new Thread(() -> {});

  @Override
  public String name() {
    return "tiny";
  }

  @Override
  public Availability availability() {
    return Availability.of(
        IntStream.range(0, 2)
            .mapToObj(i -> new DeviceInfo(name(), i, "Tiny", DeviceInfo.Kind.OTHER, 1 << 30))
            .toList());
  }

  @Override
  public Device open(int index) {
    return new TinyDevice(availability().require(name(), index), defers);
  }

  static void launch(DeviceStream stream, Runnable kernel) {
    ((TinyDevice.Queue) stream).submit(kernel);
  }

  private static void require(boolean holds) {
    if (!holds) {
      throw new IllegalArgumentException();
    }
  }

  private static void requireOpen(boolean open) {
    if (!open) {
      throw new IllegalStateException();
    }
  }

  /** Its monitor guards everything that it makes. */
  private static final class TinyDevice implements Device, Allocator, Transfer {
    private final DeviceInfo info;
    private final boolean defers;
    private final List<Queue> queues = new ArrayList<>();
    private final List<Memory> memories = new ArrayList<>();
    private volatile boolean open = true;

    TinyDevice(DeviceInfo info, boolean defers) {
      this.info = info;
      this.defers = defers;
    }

    @Override
    public DeviceInfo info() {
      return info;
    }

    @Override
    public Allocator allocator() {
      return this;
    }

    @Override
    public Transfer transfer() {
      return this;
    }

    @Override
    public Capabilities capabilities() {
      return Capabilities.builder().largestBufferBytes(LARGEST_BYTES).build();
    }

    @Override
    public synchronized DeviceStream newStream() {
      requireOpen(open);
      queues.add(new Queue());
      return queues.getLast();
    }

    @Override
    public DeviceEvent newEvent() {
      requireOpen(open);
      return new Event();
    }

    @Override
    public synchronized Memory allocate(long byteSize) {
      requireOpen(open);
      require(byteSize >= 0);
      if (byteSize > LARGEST_BYTES) {
        throw new AllocationRefusedException("Above the largest buffer");
      }
      memories.add(new Memory(byteSize));
      return memories.getLast();
    }

    @Override
    public PinnedMemory allocatePinned(long byteSize) {
      return allocate(byteSize);
    }

    @Override
    public void upload(DeviceStream stream, MemorySegment source, DeviceMemory target, long at) {
      move(stream, host(source), part(target, at, source.byteSize()));
    }

    @Override
    public void download(DeviceStream stream, DeviceMemory source, long at, MemorySegment target) {
      move(stream, part(source, at, target.byteSize()), host(target));
    }

    @Override
    public void copy(
        DeviceStream stream,
        DeviceMemory source,
        long from,
        DeviceMemory target,
        long to,
        long size) {
      move(stream, part(source, from, size), part(target, to, size));
    }

    @Override
    public void fill(DeviceStream stream, DeviceMemory target, long at, long size, byte value) {
      MemorySegment part = part(target, at, size);
      own(stream).submit(() -> part.fill(value));
    }

    @Override
    public synchronized void close() {
      open = false;
      queues.forEach(Queue::close);
      memories.forEach(Memory::close);
    }

    private void move(DeviceStream stream, MemorySegment source, MemorySegment target) {
      require(!target.isReadOnly());
      require(Math.abs(source.address() - target.address()) >= source.byteSize());
      own(stream).submit(() -> target.copyFrom(source));
    }

    private Queue own(DeviceStream stream) {
      require(stream.device() == this);
      requireOpen(!stream.isClosed());
      return (Queue) stream;
    }

    private MemorySegment part(DeviceMemory memory, long offset, long byteSize) {
      require(memory.device() == this && byteSize >= 0);
      return host(((Memory) memory).segment()).asSlice(offset, byteSize);
    }

    private static MemorySegment host(MemorySegment segment) {
      require(segment.isNative() && segment.isAccessibleBy(ANY_THREAD));
      requireOpen(segment.scope().isAlive());
      return segment;
    }

    private final class Memory implements DeviceMemory, PinnedMemory {
      private final Arena arena;
      private final MemorySegment segment;

      @SuppressWarnings("MustBeClosedChecker") // The arena closes with the memory.
      Memory(long byteSize) {
        arena = Arena.ofShared();
        segment = arena.allocate(byteSize, 16);
      }

      @Override
      public Device device() {
        return TinyDevice.this;
      }

      @Override
      public long byteSize() {
        return segment.byteSize();
      }

      @Override
      public MemorySegment segment() {
        return segment;
      }

      @Override
      public synchronized void close() {
        if (arena.scope().isAlive()) {
          arena.close();
        }
      }
    }

    private final class Queue implements DeviceStream {
      private final List<Runnable> work = new ArrayList<>();
      private int started;
      private volatile boolean closed;

      void submit(Runnable task) {
        synchronized (TinyDevice.this) {
          work.add(task);
          runUntil(defers ? 0 : work.size());
        }
      }

      void runUntil(int count) {
        synchronized (TinyDevice.this) {
          while (started < Math.min(count, work.size())) {
            work.get(started++).run();
          }
        }
      }

      @Override
      public Device device() {
        return TinyDevice.this;
      }

      @Override
      public void waitFor(DeviceEvent event) {
        require(event instanceof Event own && own.device().equals(device()));
        own(this).submit(((Event) event).point()::reach);
      }

      @Override
      public void synchronize() {
        own(this).runUntil(Integer.MAX_VALUE);
      }

      @Override
      public boolean isClosed() {
        return closed;
      }

      @Override
      public void close() {
        synchronized (TinyDevice.this) {
          runUntil(Integer.MAX_VALUE);
          closed = true;
        }
      }
    }

    private record Point(Queue queue, int count) {
      void reach() {
        queue.runUntil(count);
      }
    }

    private final class Event implements DeviceEvent {
      private volatile Point point = new Point(new Queue(), 0);
      private volatile boolean closed;

      Device device() {
        return TinyDevice.this;
      }

      Point point() {
        requireOpen(open && !closed);
        return point;
      }

      @Override
      public void record(DeviceStream stream) {
        synchronized (TinyDevice.this) {
          requireOpen(!closed);
          point = new Point(own(stream), own(stream).work.size());
        }
      }

      /** Each poll runs one more task. */
      @Override
      public boolean isDone() {
        synchronized (TinyDevice.this) {
          Point at = point();
          boolean done = at.queue.started >= at.count;
          at.queue.runUntil(Math.min(at.count, at.queue.started + 1));
          return done;
        }
      }

      @Override
      public void synchronize() {
        point().reach();
      }

      @Override
      public void close() {
        closed = true;
      }
    }
  }
}
