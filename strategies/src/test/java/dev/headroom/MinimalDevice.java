package dev.headroom;

import dev.headroom.api.AllocationRefusedException;
import dev.headroom.api.Allocator;
import dev.headroom.api.Capabilities;
import dev.headroom.api.Device;
import dev.headroom.api.DeviceEvent;
import dev.headroom.api.DeviceInfo;
import dev.headroom.api.DeviceMemory;
import dev.headroom.api.DeviceStream;
import dev.headroom.api.PinnedMemory;
import dev.headroom.api.Transfer;
import dev.headroom.backend.host.Host;
import java.lang.foreign.MemorySegment;
import java.util.concurrent.atomic.AtomicLong;

/**
 * The host's device with TornadoVM's traits: no slices, addresses, virtual memory or free-memory
 * query, a largest buffer, and a header on each allocation. It counts its own bytes.
 */
final class MinimalDevice implements Device, Allocator, Transfer {
  static final long HEADER_BYTES = 16;
  static final long LARGEST_BYTES = 256 << 10;

  final AtomicLong liveBytes = new AtomicLong();
  final AtomicLong peakBytes = new AtomicLong();
  private final Device host = Host.backend().open(0);

  private record Memory(MinimalDevice device, DeviceMemory real) implements DeviceMemory {
    @Override
    public long byteSize() {
      return real.byteSize();
    }

    @Override
    public void close() {
      real.close();
      device.liveBytes.addAndGet(-byteSize() - HEADER_BYTES);
    }
  }

  private record Queue(Device device, DeviceStream real) implements DeviceStream {
    @Override
    public void waitFor(DeviceEvent event) {
      real.waitFor(((Event) event).real);
    }

    @Override
    public void synchronize() {
      real.synchronize();
    }

    @Override
    public boolean isClosed() {
      return real.isClosed();
    }

    @Override
    public void close() {
      real.close();
    }
  }

  private record Event(DeviceEvent real) implements DeviceEvent {
    @Override
    public void record(DeviceStream stream) {
      real.record(((Queue) stream).real);
    }

    @Override
    public boolean isDone() {
      return real.isDone();
    }

    @Override
    public void synchronize() {
      real.synchronize();
    }

    @Override
    public void close() {
      real.close();
    }
  }

  @Override
  public DeviceInfo info() {
    return host.info();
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
    return new Queue(this, host.newStream());
  }

  @Override
  public DeviceEvent newEvent() {
    return new Event(host.newEvent());
  }

  @Override
  public Capabilities capabilities() {
    return Capabilities.builder().largestBufferBytes(LARGEST_BYTES).build();
  }

  @Override
  public long roundedSize(long byteSize) {
    return byteSize + HEADER_BYTES;
  }

  @Override
  public DeviceMemory allocate(long byteSize) {
    DeviceMemory real = host.allocator().allocate(allowed(byteSize));
    peakBytes.accumulateAndGet(liveBytes.addAndGet(byteSize + HEADER_BYTES), Math::max);
    return new Memory(this, real);
  }

  @Override
  public PinnedMemory allocatePinned(long byteSize) {
    return host.allocator().allocatePinned(allowed(byteSize));
  }

  private static long allowed(long byteSize) {
    if (byteSize > LARGEST_BYTES) {
      throw new AllocationRefusedException("Above the largest buffer");
    }
    return byteSize;
  }

  @Override
  public void upload(DeviceStream stream, MemorySegment source, DeviceMemory target, long at) {
    host.transfer().upload(real(stream), source, real(target), at);
  }

  @Override
  public void download(DeviceStream stream, DeviceMemory source, long at, MemorySegment target) {
    host.transfer().download(real(stream), real(source), at, target);
  }

  @Override
  public void copy(
      DeviceStream stream,
      DeviceMemory source,
      long from,
      DeviceMemory target,
      long to,
      long size) {
    host.transfer().copy(real(stream), real(source), from, real(target), to, size);
  }

  @Override
  public void fill(DeviceStream stream, DeviceMemory target, long at, long size, byte value) {
    host.transfer().fill(real(stream), real(target), at, size, value);
  }

  private static DeviceStream real(DeviceStream stream) {
    return ((Queue) stream).real;
  }

  private static DeviceMemory real(DeviceMemory memory) {
    return ((Memory) memory).real;
  }

  @Override
  public void close() {
    host.close();
  }
}
