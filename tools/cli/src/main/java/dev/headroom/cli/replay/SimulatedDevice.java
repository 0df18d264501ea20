package dev.headroom.cli.replay;

import dev.headroom.api.Device;
import dev.headroom.api.DeviceEvent;
import dev.headroom.api.DeviceInfo;
import dev.headroom.api.DeviceMemory;
import dev.headroom.api.DeviceStream;
import dev.headroom.api.Transfer;
import java.lang.foreign.MemorySegment;

/**
 * A device that has addresses but no memory. A trace says nothing of kernels, so its streams hold
 * no work, and its events are always done.
 */
public final class SimulatedDevice implements Device, Transfer {
  /** What a share such as 80% is a share of. Any budget works, since no memory is taken. */
  static final long TOTAL_BYTES = 80L << 30;

  private final SimulatedAllocator allocator;

  public SimulatedDevice(long budgetBytes, boolean hasVirtualMemory) {
    allocator = new SimulatedAllocator(this, budgetBytes, hasVirtualMemory);
  }

  @Override
  public DeviceInfo info() {
    return new DeviceInfo("simulated", 0, "simulated device", DeviceInfo.Kind.OTHER, TOTAL_BYTES);
  }

  @Override
  public SimulatedAllocator allocator() {
    return allocator;
  }

  @Override
  public Transfer transfer() {
    return this;
  }

  @Override
  public void upload(DeviceStream stream, MemorySegment source, DeviceMemory target, long offset) {
    throw noContents();
  }

  @Override
  public void download(DeviceStream stream, DeviceMemory source, long offset, MemorySegment to) {
    throw noContents();
  }

  @Override
  public void copy(
      DeviceStream stream,
      DeviceMemory source,
      long from,
      DeviceMemory target,
      long to,
      long size) {
    throw noContents();
  }

  @Override
  public void fill(DeviceStream stream, DeviceMemory target, long offset, long size, byte value) {
    throw noContents();
  }

  private static UnsupportedOperationException noContents() {
    return new UnsupportedOperationException("The simulated device's memory has no contents");
  }

  @Override
  public DeviceStream newStream() {
    return new IdleStream();
  }

  @Override
  public DeviceEvent newEvent() {
    return new DoneEvent();
  }

  @Override
  public void close() {}

  private final class IdleStream implements DeviceStream {
    private volatile boolean closed;

    @Override
    public Device device() {
      return SimulatedDevice.this;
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

  private static final class DoneEvent implements DeviceEvent {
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
