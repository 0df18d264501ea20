package dev.headroom.report;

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
import dev.headroom.api.VirtualMemory;
import java.lang.foreign.Arena;
import java.lang.foreign.MemorySegment;
import java.util.Optional;

/**
 * A device that moves no bytes and takes no time, so that a store can run on it at any size. All
 * its pinned memory is one small piece, handed out again and again.
 */
final class HollowDevice implements Device, Allocator, VirtualMemory, Transfer {
  /** Enough for a store's staging. Refused a larger slab, the store asks for several. */
  private static final long PINNED_BYTES = 20 << 20;

  private static final long PAGE_BYTES = 4096;
  private static final long GRANULE_BYTES = 2 << 20;
  private static final long CUDA_PACKING_BYTES = 512;

  /**
   * What the logged device was like.
   *
   * @param alignment 1 for a device that cannot sub-allocate
   */
  record Traits(long alignment, boolean hasVirtualMemory, boolean roundsAsCuda) {}

  private final Traits traits;
  private final Arena arena = Arena.ofShared();
  private final MemorySegment pinned = arena.allocate(PINNED_BYTES, PAGE_BYTES);

  HollowDevice(Traits traits) {
    this.traits = traits;
  }

  @Override
  public DeviceInfo info() {
    return new DeviceInfo("prediction", 0, "prediction", DeviceInfo.Kind.OTHER, Long.MAX_VALUE);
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
    return Capabilities.builder()
        .subAllocation(traits.alignment > 1)
        .alignment(traits.alignment)
        .build();
  }

  @Override
  public long roundedSize(long byteSize) {
    long cudaUnit = byteSize > GRANULE_BYTES / 2 ? GRANULE_BYTES : CUDA_PACKING_BYTES;
    long unit = traits.roundsAsCuda ? cudaUnit : traits.alignment;
    return Math.ceilDiv(byteSize, unit) * unit;
  }

  @Override
  public DeviceMemory allocate(long byteSize) {
    return reserve(byteSize);
  }

  @Override
  public PinnedMemory allocatePinned(long byteSize) {
    if (byteSize > PINNED_BYTES) {
      throw new AllocationRefusedException("A prediction pins only small slabs");
    }
    return new Slab(pinned.asSlice(0, byteSize));
  }

  @Override
  public Allocator boundToNumaNode() {
    return this;
  }

  @Override
  public Optional<VirtualMemory> virtualMemory() {
    return traits.hasVirtualMemory ? Optional.of(this) : Optional.empty();
  }

  @Override
  public long granuleBytes() {
    return GRANULE_BYTES;
  }

  @Override
  public AddressRange reserve(long byteSize) {
    return new Addresses(this, byteSize);
  }

  @Override
  public Granule allocateGranule() {
    return new Nothing();
  }

  @Override
  public void upload(DeviceStream stream, MemorySegment from, DeviceMemory to, long offset) {}

  @Override
  public void download(DeviceStream stream, DeviceMemory from, long offset, MemorySegment to) {}

  @Override
  public void copy(
      DeviceStream stream,
      DeviceMemory source,
      long from,
      DeviceMemory target,
      long to,
      long size) {}

  @Override
  public void fill(DeviceStream stream, DeviceMemory target, long offset, long size, byte value) {}

  @Override
  public DeviceStream newStream() {
    return new EmptyStream();
  }

  @Override
  public DeviceEvent newEvent() {
    return new Nothing();
  }

  @Override
  public void close() {
    arena.close();
  }

  private record Slab(MemorySegment segment) implements PinnedMemory {
    @Override
    public void close() {}
  }

  private record Addresses(Device device, long byteSize) implements AddressRange {
    @Override
    public DeviceMemory slice(long offset, long size) {
      return new Addresses(device, size);
    }

    @Override
    public void map(long offset, Granule granule) {}

    @Override
    public void unmap(long offset) {}

    @Override
    public void close() {}
  }

  private static final class Nothing implements Granule, DeviceEvent {
    @Override
    public boolean isDone() {
      return true;
    }

    @Override
    public void record(DeviceStream stream) {}

    @Override
    public void synchronize() {}

    @Override
    public void close() {}
  }

  private final class EmptyStream implements DeviceStream {
    private volatile boolean isClosed;

    @Override
    public void close() {
      isClosed = true;
    }

    @Override
    public boolean isClosed() {
      return isClosed;
    }

    @Override
    public void synchronize() {}

    @Override
    public void waitFor(DeviceEvent event) {}

    @Override
    public Device device() {
      return HollowDevice.this;
    }
  }
}
