package dev.headroom.backend.host;

import dev.headroom.api.AllocationRefusedException;
import dev.headroom.api.Allocator;
import dev.headroom.api.ByteSize;
import dev.headroom.api.Capabilities;
import dev.headroom.api.DeviceMemory;
import dev.headroom.api.PinnedMemory;
import dev.headroom.api.UnifiedAllocator;
import dev.headroom.api.UnifiedMemory;
import dev.headroom.api.VirtualMemory;
import java.lang.foreign.Arena;
import java.lang.foreign.MemorySegment;
import java.util.Optional;
import java.util.OptionalLong;
import org.jspecify.annotations.Nullable;

/** Device memory and pinned memory, which differ only in that the first counts against the card. */
final class HostAllocator implements Allocator {

  /** More than any processor addresses, and far enough from overflow to add alignment to. */
  static final long MOST_BYTES = 1L << 60;

  private final HostDevice device;
  private final Card card;
  private final Pages pages;
  private final long pageBytes;
  private final Capabilities capabilities;
  private final @Nullable GranuleFile granules;

  HostAllocator(HostDevice device) {
    this(device, device.card().pages(), Reservation.isSupported() ? new GranuleFile(device) : null);
  }

  private HostAllocator(HostDevice device, Pages pages, @Nullable GranuleFile granules) {
    this.device = device;
    this.pages = pages;
    this.granules = granules;
    card = device.card();
    pageBytes = pages.pageBytes();
    // Direct access would get round a simulated link.
    capabilities =
        Capabilities.builder()
            .subAllocation(true)
            .alignment(HostMemory.ALIGNMENT)
            .hostAddressable(!card.inbound().isPaced())
            .build();
  }

  static void checkSize(long byteSize) {
    if (byteSize < 0) {
      throw new IllegalArgumentException("A size cannot be negative: " + byteSize);
    }
  }

  @Override
  public DeviceMemory allocate(long byteSize) {
    return new HostMemory(onCard(byteSize));
  }

  private Allocation onCard(long byteSize) {
    device.checkOpen();
    long rounded = roundedSize(byteSize);
    card.take(rounded);
    try {
      return device.own(() -> fromPages(byteSize, rounded));
    } catch (RuntimeException e) {
      card.giveBack(rounded);
      throw e;
    }
  }

  @Override
  public PinnedMemory allocatePinned(long byteSize) {
    checkSize(byteSize);
    return new Pinned(device.own(() -> fromPages(byteSize, 0)));
  }

  @Override
  public Capabilities capabilities() {
    return capabilities;
  }

  @Override
  public long roundedSize(long byteSize) {
    checkSize(byteSize);
    return byteSize > MOST_BYTES ? byteSize : Math.ceilDiv(byteSize, pageBytes) * pageBytes;
  }

  @Override
  public OptionalLong freeBytes() {
    device.checkOpen();
    return card.freeBytes();
  }

  @Override
  public Optional<VirtualMemory> virtualMemory() {
    return Optional.ofNullable(granules);
  }

  /** The host can address any of this device's memory, so only the type differs. */
  @Override
  public Optional<UnifiedAllocator> unifiedAllocator() {
    return Optional.of(
        new UnifiedAllocator() {
          @Override
          public UnifiedMemory allocate(long byteSize) {
            return new Unified(onCard(byteSize));
          }

          @Override
          public long roundedSize(long byteSize) {
            return HostAllocator.this.roundedSize(byteSize);
          }
        });
  }

  /** The result has no virtual memory, since a granule keeps its pages wherever it is mapped. */
  @Override
  public Allocator boundToNumaNode() {
    device.checkOpen();
    return new HostAllocator(device, NodeBoundPages.over(card.pages()), null);
  }

  void close() {
    if (granules != null) {
      granules.close();
    }
  }

  @SuppressWarnings("MustBeClosedChecker") // The allocation closes the arena.
  private Allocation fromPages(long byteSize, long countedBytes) {
    // A system that overcommits would agree, and kill the process when the memory is used.
    if (byteSize > card.machineBytes()) {
      throw new AllocationRefusedException(
          "%s is more than the %s that this machine or container has"
              .formatted(new ByteSize(byteSize), new ByteSize(card.machineBytes())));
    }
    Arena arena = Arena.ofShared();
    try {
      MemorySegment segment =
          byteSize == 0
              ? MemorySegment.NULL.reinterpret(arena, null)
              : pages.allocate(roundedSize(byteSize), arena).asSlice(0, byteSize);
      return new Allocation(device, arena, segment, countedBytes);
    } catch (RuntimeException e) {
      arena.close();
      throw e;
    }
  }

  private static final class Unified extends HostMemory implements UnifiedMemory {
    Unified(Allocation allocation) {
      super(allocation);
    }

    @Override
    public MemorySegment hostSegment() {
      return segment();
    }
  }

  private record Pinned(Allocation allocation) implements PinnedMemory {
    @Override
    public MemorySegment segment() {
      allocation.checkOpen();
      return allocation.segment();
    }

    @Override
    public void close() {
      allocation.close();
    }
  }
}
