package dev.headroom.cli.replay;

import dev.headroom.api.Allocator;
import dev.headroom.api.Capabilities;
import dev.headroom.api.Device;
import dev.headroom.api.DeviceMemory;
import dev.headroom.api.PinnedMemory;
import dev.headroom.api.VirtualMemory;
import java.lang.foreign.Arena;
import java.lang.foreign.MemorySegment;
import java.util.BitSet;
import java.util.HashMap;
import java.util.Map;
import java.util.Objects;
import java.util.Optional;

/**
 * Aligns and rounds as the CUDA backend does, and keeps books of its own, so that no figure of a
 * replay is the pool's word. Its monitor guards the counters, and comes after a region's.
 */
final class SimulatedAllocator implements Allocator, VirtualMemory {
  static final long ALIGNMENT = 256;

  private static final long PAGE_BYTES = 2 << 20;
  private static final long PACKING_BYTES = 512;

  /** What the device has seen so far. */
  record Counts(long heldBytes, long peakHeldBytes, long fetchedBytes, long calls) {}

  private final Device device;
  private final long budgetBytes;
  private final boolean hasVirtualMemory;
  private Counts counts = new Counts(0, 0, 0, 0);

  SimulatedAllocator(Device device, long budgetBytes, boolean hasVirtualMemory) {
    this.device = device;
    this.budgetBytes = budgetBytes;
    this.hasVirtualMemory = hasVirtualMemory;
  }

  synchronized Counts counts() {
    return counts;
  }

  private synchronized void call(long heldChange, long fetched) {
    long held = counts.heldBytes + heldChange;
    Region.require(held <= budgetBytes, "passed its budget");
    counts =
        new Counts(
            held,
            Math.max(counts.peakHeldBytes, held),
            counts.fetchedBytes + fetched,
            counts.calls + 1);
  }

  @Override
  public Capabilities capabilities() {
    return Capabilities.builder().subAllocation(true).alignment(ALIGNMENT).build();
  }

  @Override
  public long roundedSize(long byteSize) {
    long unit = byteSize > PAGE_BYTES / 2 ? PAGE_BYTES : PACKING_BYTES;
    return Math.ceilDiv(byteSize, unit) * unit;
  }

  @Override
  public DeviceMemory allocate(long byteSize) {
    long bytes = roundedSize(byteSize);
    call(bytes, bytes);
    return new Region(device, byteSize, () -> call(-bytes, 0));
  }

  /** Real memory, for the staging that a runtime pins as it opens. It is no part of the figures. */
  @Override
  public PinnedMemory allocatePinned(long byteSize) {
    return new Staging(Arena.ofAuto().allocate(byteSize, ALIGNMENT));
  }

  private record Staging(MemorySegment segment) implements PinnedMemory {
    @Override
    public void close() {}
  }

  /** There is no memory to bind, so a placement that asks for it need not warn on every run. */
  @Override
  public Allocator boundToNumaNode() {
    return this;
  }

  @Override
  public Optional<VirtualMemory> virtualMemory() {
    return hasVirtualMemory ? Optional.of(this) : Optional.empty();
  }

  @Override
  public long granuleBytes() {
    return PAGE_BYTES;
  }

  @Override
  public AddressRange reserve(long byteSize) {
    call(0, 0);
    return new Range(byteSize);
  }

  @Override
  public Granule allocateGranule() {
    call(PAGE_BYTES, 0);
    return new Page();
  }

  private final class Page implements Granule {
    /** Neither mapped nor freed. */
    boolean isLoose = true;

    @Override
    public void close() {
      Region.require(isLoose, "freed a granule twice, or while it was mapped");
      isLoose = false;
      call(-PAGE_BYTES, 0);
    }
  }

  private final class Range extends Region implements AddressRange {
    private final Map<Integer, Page> pages = new HashMap<>();
    private final BitSet mapped = new BitSet();

    Range(long byteSize) {
      super(device, byteSize, () -> call(0, 0));
    }

    @Override
    boolean isBacked(long start, long end) {
      return mapped.nextClearBit((int) (start / PAGE_BYTES)) * PAGE_BYTES >= end;
    }

    private int index(long offset) {
      Objects.checkIndex(offset, byteSize());
      require(offset % PAGE_BYTES == 0, "mapped at a misaligned address");
      return Math.toIntExact(offset / PAGE_BYTES);
    }

    @Override
    public synchronized void map(long offset, Granule granule) {
      Page page = (Page) granule;
      int index = index(offset);
      require(page.isLoose && !mapped.get(index), "mapped a granule or an address twice");
      page.isLoose = false;
      pages.put(index, page);
      mapped.set(index);
      call(0, PAGE_BYTES);
    }

    @Override
    public synchronized void unmap(long offset) {
      int index = index(offset);
      require(mapped.get(index), "unmapped an address that was not mapped");
      require(isVacant(offset, offset + PAGE_BYTES), "unmapped memory that is in use");
      Objects.requireNonNull(pages.remove(index)).isLoose = true;
      mapped.clear(index);
      call(0, 0);
    }

    @Override
    public synchronized void close() {
      super.close();
      pages.values().forEach(page -> page.isLoose = true);
    }
  }
}
