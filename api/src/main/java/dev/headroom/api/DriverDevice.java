package dev.headroom.api;

import dev.headroom.api.support.HostSegments;
import java.lang.foreign.Arena;
import java.lang.foreign.MemorySegment;
import java.util.HashSet;
import java.util.List;
import java.util.Objects;
import java.util.Optional;
import java.util.Set;
import org.jspecify.annotations.Nullable;

/** Keeps the API's rules for a driver that blocks. Its monitor guards the driver and the memory. */
final class DriverDevice<H> implements Device, Allocator, Transfer {
  /** Large enough to hide the cost of a call, and small enough to go uncounted by a budget. */
  private static final long BOUNCE_BYTES = 256 << 10;

  private static final long PINNED_ALIGNMENT = 64;

  private final DeviceInfo info;
  private final BlockingDriver<H> driver;
  private final Capabilities capabilities;
  private final Set<Owned> owned = new HashSet<>();
  private volatile boolean closed;

  DriverDevice(DeviceInfo info, BlockingDriver<H> driver) {
    this.info = info;
    this.driver = driver;
    long largest = Math.min(driver.largestBufferBytes(), info.totalBytes());
    capabilities = Capabilities.builder().largestBufferBytes(largest).build();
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
    return capabilities;
  }

  @Override
  public DeviceStream newStream() {
    requireOpen(!closed, "device");
    return new Stream();
  }

  @Override
  public DeviceEvent newEvent() {
    requireOpen(!closed, "device");
    return new Event();
  }

  @SuppressWarnings("unchecked") // The driver's class fixes the type of its handles.
  static <H> Optional<H> handle(
      Class<? extends BlockingDriver<H>> driverClass, DeviceMemory memory) {
    if (memory.device() instanceof DriverDevice<?> device
        && driverClass.isInstance(device.driver)) {
      return ((DriverDevice<H>) device).handle(memory);
    }
    throw new IllegalArgumentException(
        "Expected memory of a %s, but got that of %s"
            .formatted(driverClass.getName(), memory.device().info()));
  }

  private synchronized Optional<H> handle(DeviceMemory memory) {
    return Optional.ofNullable(own(memory, 0, 0).handle);
  }

  @Override
  public synchronized DeviceMemory allocate(long byteSize) {
    checkAllocation(byteSize);
    Memory memory = new Memory(byteSize == 0 ? null : driver.allocate(byteSize), byteSize);
    owned.add(memory);
    return memory;
  }

  @Override
  @SuppressWarnings("MustBeClosedChecker") // The arena closes with the memory.
  public synchronized PinnedMemory allocatePinned(long byteSize) {
    checkAllocation(byteSize);
    Arena arena = Arena.ofShared();
    try {
      Pinned pinned = new Pinned(arena, arena.allocate(byteSize, PINNED_ALIGNMENT));
      owned.add(pinned);
      return pinned;
    } catch (OutOfMemoryError e) {
      arena.close();
      throw new AllocationRefusedException("The host has no room for " + new ByteSize(byteSize), e);
    }
  }

  @Override
  public synchronized void upload(
      DeviceStream stream, MemorySegment source, DeviceMemory target, long targetOffset) {
    check(stream);
    HostSegments.checkReadable(source);
    own(target, targetOffset, source.byteSize()).write(targetOffset, source);
  }

  @Override
  public synchronized void download(
      DeviceStream stream, DeviceMemory source, long sourceOffset, MemorySegment target) {
    check(stream);
    HostSegments.checkWritable(target);
    own(source, sourceOffset, target.byteSize()).read(sourceOffset, target);
  }

  @Override
  public synchronized void copy(
      DeviceStream stream,
      DeviceMemory source,
      long sourceOffset,
      DeviceMemory target,
      long targetOffset,
      long byteSize) {
    check(stream);
    Memory from = own(source, sourceOffset, byteSize);
    Memory to = own(target, targetOffset, byteSize);
    require(
        from != to || Math.abs(sourceOffset - targetOffset) >= byteSize, "A copy's ranges overlap");
    try (Arena arena = Arena.ofConfined()) {
      MemorySegment bounce = arena.allocate(Math.min(byteSize, BOUNCE_BYTES));
      for (long done = 0; done < byteSize; done += BOUNCE_BYTES) {
        MemorySegment piece = bounce.asSlice(0, Math.min(BOUNCE_BYTES, byteSize - done));
        from.read(sourceOffset + done, piece);
        to.write(targetOffset + done, piece);
      }
    }
  }

  // The monitor is held across the rows, so that nothing closes under a copy that has begun.

  @Override
  public synchronized void uploadStrided(
      DeviceStream stream, MemorySegment source, DeviceMemory target, StridedCopy layout) {
    Transfer.super.uploadStrided(stream, source, target, layout);
  }

  @Override
  public synchronized void downloadStrided(
      DeviceStream stream, DeviceMemory source, MemorySegment target, StridedCopy layout) {
    Transfer.super.downloadStrided(stream, source, target, layout);
  }

  @Override
  public synchronized void copyStrided(
      DeviceStream stream, DeviceMemory source, DeviceMemory target, StridedCopy layout) {
    Transfer.super.copyStrided(stream, source, target, layout);
  }

  @Override
  public synchronized void fill(
      DeviceStream stream, DeviceMemory target, long offset, long byteSize, byte value) {
    check(stream);
    Memory to = own(target, offset, byteSize);
    try (Arena arena = Arena.ofConfined()) {
      MemorySegment pattern = arena.allocate(Math.min(byteSize, BOUNCE_BYTES)).fill(value);
      for (long done = 0; done < byteSize; done += BOUNCE_BYTES) {
        to.write(offset + done, pattern.asSlice(0, Math.min(BOUNCE_BYTES, byteSize - done)));
      }
    }
  }

  @Override
  public synchronized void close() {
    if (closed) {
      return;
    }
    closed = true;
    RuntimeException failure = null;
    try (driver) {
      for (Owned each : List.copyOf(owned)) {
        try {
          each.close();
        } catch (RuntimeException e) {
          failure = failure == null ? e : failure;
        }
      }
    }
    if (failure != null) {
      throw failure;
    }
  }

  @Override
  public String toString() {
    return info.toString();
  }

  private void checkAllocation(long byteSize) {
    requireOpen(!closed, "device");
    require(byteSize >= 0, "A size cannot be negative");
    if (byteSize > capabilities.largestBufferBytes()) {
      throw new AllocationRefusedException(
          "%s is more than the largest buffer of %s, %s"
              .formatted(
                  new ByteSize(byteSize), this, new ByteSize(capabilities.largestBufferBytes())));
    }
  }

  private void check(DeviceStream stream) {
    require(
        stream instanceof DriverDevice<?>.Stream && stream.device() == this,
        "The stream is another device's");
    requireOpen(!stream.isClosed(), "stream");
  }

  @SuppressWarnings("unchecked") // This device made it.
  private Memory own(DeviceMemory memory, long offset, long byteSize) {
    require(
        memory instanceof DriverDevice<?>.Memory && memory.device() == this,
        "The memory is another device's");
    Memory own = (Memory) memory;
    requireOpen(owned.contains(own), "memory");
    require(byteSize >= 0, "A size cannot be negative");
    Objects.checkFromIndexSize(offset, byteSize, own.byteSize);
    return own;
  }

  private static void require(boolean holds, String otherwise) {
    if (!holds) {
      throw new IllegalArgumentException(otherwise);
    }
  }

  private static void requireOpen(boolean open, String what) {
    if (!open) {
      throw new IllegalStateException("The %s is closed".formatted(what));
    }
  }

  /** What must be given back before the driver closes. */
  private abstract class Owned implements AutoCloseable {
    abstract void release();

    @Override
    public void close() {
      synchronized (DriverDevice.this) {
        if (owned.remove(this)) {
          release();
        }
      }
    }
  }

  private final class Memory extends Owned implements DeviceMemory {
    private final @Nullable H handle;
    private final long byteSize;

    Memory(@Nullable H handle, long byteSize) {
      this.handle = handle;
      this.byteSize = byteSize;
    }

    @Override
    public Device device() {
      return DriverDevice.this;
    }

    @Override
    public long byteSize() {
      return byteSize;
    }

    void write(long offset, MemorySegment source) {
      if (handle != null && source.byteSize() > 0) {
        driver.upload(source, handle, offset);
      }
    }

    void read(long offset, MemorySegment target) {
      if (handle != null && target.byteSize() > 0) {
        driver.download(handle, offset, target);
      }
    }

    @Override
    void release() {
      if (handle != null) {
        driver.free(handle);
      }
    }
  }

  private final class Pinned extends Owned implements PinnedMemory {
    private final Arena arena;
    private final MemorySegment segment;

    Pinned(Arena arena, MemorySegment segment) {
      this.arena = arena;
      this.segment = segment;
    }

    @Override
    public MemorySegment segment() {
      requireOpen(segment.scope().isAlive(), "pinned memory");
      return segment;
    }

    @Override
    void release() {
      arena.close();
    }
  }

  /** Work has finished when its call returns, so there is never any to wait for. */
  private final class Stream implements DeviceStream {
    private volatile boolean released;

    @Override
    public Device device() {
      return DriverDevice.this;
    }

    @Override
    public void waitFor(DeviceEvent event) {
      check(this);
      require(
          event instanceof DriverDevice<?>.Event own && own.device() == DriverDevice.this,
          "The event is another device's");
      event.synchronize();
    }

    @Override
    public void synchronize() {
      check(this);
    }

    @Override
    public boolean isClosed() {
      return released || closed;
    }

    @Override
    public void close() {
      // Another thread's copy may still be running.
      synchronized (DriverDevice.this) {
        released = true;
      }
    }
  }

  private final class Event implements DeviceEvent {
    private volatile boolean released;

    Device device() {
      return DriverDevice.this;
    }

    @Override
    public void record(DeviceStream stream) {
      check(stream);
      synchronize();
    }

    @Override
    public boolean isDone() {
      synchronize();
      return true;
    }

    @Override
    public void synchronize() {
      requireOpen(!released && !closed, "event");
    }

    @Override
    public void close() {
      released = true;
    }
  }
}
