package dev.headroom.cli.replay;

import dev.headroom.api.Device;
import dev.headroom.api.DeviceMemory;
import java.util.Map;
import java.util.NavigableMap;
import java.util.Objects;
import java.util.TreeMap;

/** A simulated allocation. It has no bytes, and knows only which of them live buffers occupy. */
class Region implements DeviceMemory {
  private final Device device;
  private final long byteSize;
  private final Runnable onClose;

  /** The end of each live buffer, by its start. */
  private final NavigableMap<Long, Long> occupied = new TreeMap<>();

  private boolean closed;

  /** Some of a region's bytes. */
  record Slice(Region region, long offset, long byteSize) implements DeviceMemory {
    static Slice of(DeviceMemory memory) {
      return memory instanceof Slice slice
          ? slice
          : new Slice((Region) memory, 0, memory.byteSize());
    }

    @Override
    public Device device() {
      return region.device;
    }

    @Override
    public DeviceMemory slice(long from, long size) {
      Objects.checkFromIndexSize(from, size, byteSize);
      return region.slice(offset + from, size);
    }

    /** Stands for a kernel on these bytes, which stay in use until they are vacated. */
    void occupy() {
      if (byteSize > 0) {
        region.occupy(offset, offset + byteSize);
      }
    }

    void vacate() {
      if (byteSize > 0) {
        region.vacate(offset);
      }
    }

    @Override
    public void close() {}
  }

  Region(Device device, long byteSize, Runnable onClose) {
    this.device = device;
    this.byteSize = byteSize;
    this.onClose = onClose;
  }

  /** Fails the replay for something that would corrupt memory on a real device. */
  static void require(boolean holds, String otherwise) {
    if (!holds) {
      throw new IllegalStateException("The pool " + otherwise + "; this is a fault in Headroom");
    }
  }

  boolean isBacked(long start, long end) {
    return true;
  }

  final synchronized boolean isVacant(long start, long end) {
    Map.Entry<Long, Long> below = occupied.lowerEntry(end);
    return below == null || below.getValue() <= start;
  }

  private synchronized void occupy(long start, long end) {
    require(!closed && isBacked(start, end), "handed out addresses with no memory behind them");
    require(isVacant(start, end), "handed out memory that is in use");
    occupied.put(start, end);
  }

  private synchronized void vacate(long start) {
    occupied.remove(start);
  }

  @Override
  public final Device device() {
    return device;
  }

  @Override
  public final long byteSize() {
    return byteSize;
  }

  @Override
  public final DeviceMemory slice(long offset, long size) {
    Objects.checkFromIndexSize(offset, size, byteSize);
    require(offset % SimulatedAllocator.ALIGNMENT == 0, "handed out a misaligned address");
    return new Slice(this, offset, size);
  }

  @Override
  public synchronized void close() {
    require(!closed && occupied.isEmpty(), "freed memory twice, or while it was in use");
    closed = true;
    onClose.run();
  }
}
