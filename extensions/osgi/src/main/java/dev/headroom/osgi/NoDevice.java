package dev.headroom.osgi;

import dev.headroom.api.AllocationRefusedException;
import dev.headroom.api.Allocator;
import dev.headroom.api.Device;
import dev.headroom.api.DeviceEvent;
import dev.headroom.api.DeviceInfo;
import dev.headroom.api.DeviceMemory;
import dev.headroom.api.DeviceStream;
import dev.headroom.api.PinnedMemory;
import dev.headroom.api.Transfer;
import java.lang.foreign.Arena;
import java.lang.foreign.MemorySegment;

/**
 * Has no device memory and runs no work, so that a runtime on it consists of a host tier in
 * ordinary memory and a disk tier. Users never see it, and so have no stream to lease with.
 */
final class NoDevice implements Device, Allocator, Transfer {
  private static final long PAGE_BYTES = 4096;

  @Override
  public DeviceInfo info() {
    return new DeviceInfo("no backend", 0, "host memory and disk", DeviceInfo.Kind.OTHER, 0);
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
  public DeviceStream newStream() {
    return new IdleStream(this);
  }

  @Override
  public DeviceEvent newEvent() {
    return new PassedEvent();
  }

  @Override
  public void close() {}

  @Override
  public DeviceMemory allocate(long byteSize) {
    throw new AllocationRefusedException("There is no device until a backend's bundle is started");
  }

  @Override
  @SuppressWarnings("MustBeClosedChecker") // The result closes the arena.
  public PinnedMemory allocatePinned(long byteSize) {
    Arena arena = Arena.ofShared();
    try {
      return new PlainMemory(arena, arena.allocate(byteSize, PAGE_BYTES));
    } catch (OutOfMemoryError e) {
      arena.close();
      throw new AllocationRefusedException("The system has no %d bytes free".formatted(byteSize));
    }
  }

  @Override
  public void upload(DeviceStream stream, MemorySegment source, DeviceMemory target, long offset) {
    throw foreignMemory();
  }

  @Override
  public void download(
      DeviceStream stream, DeviceMemory source, long offset, MemorySegment target) {
    throw foreignMemory();
  }

  @Override
  public void copy(
      DeviceStream stream,
      DeviceMemory source,
      long sourceOffset,
      DeviceMemory target,
      long targetOffset,
      long byteSize) {
    throw foreignMemory();
  }

  @Override
  public void fill(DeviceStream stream, DeviceMemory target, long offset, long size, byte value) {
    throw foreignMemory();
  }

  private static IllegalArgumentException foreignMemory() {
    return new IllegalArgumentException("The memory belongs to another device");
  }

  private record PlainMemory(Arena arena, MemorySegment segment) implements PinnedMemory {
    @Override
    public synchronized void close() {
      if (arena.scope().isAlive()) {
        arena.close();
      }
    }
  }

  private static final class IdleStream implements DeviceStream {
    private final Device device;
    private volatile boolean closed;

    IdleStream(Device device) {
      this.device = device;
    }

    @Override
    public Device device() {
      return device;
    }

    @Override
    public void waitFor(DeviceEvent event) {}

    @Override
    public void synchronize() {}

    @Override
    public boolean isClosed() {
      return closed;
    }

    @Override
    public void close() {
      closed = true;
    }
  }

  private static final class PassedEvent implements DeviceEvent {
    @Override
    public void record(DeviceStream stream) {}

    @Override
    public boolean isDone() {
      return true;
    }

    @Override
    public void synchronize() {}

    @Override
    public void close() {}
  }
}
