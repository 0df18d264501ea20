package dev.headroom.backend.host;

import static dev.headroom.backend.host.GranuleFile.GRANULE_BYTES;

import com.google.errorprone.annotations.concurrent.GuardedBy;
import dev.headroom.api.AllocationRefusedException;
import dev.headroom.api.ByteSize;
import dev.headroom.api.DeviceException;
import dev.headroom.api.VirtualMemory.AddressRange;
import dev.headroom.api.VirtualMemory.Granule;
import java.lang.foreign.Arena;
import java.lang.foreign.MemorySegment;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Objects;

/** Reserved addresses, and the granules behind them. */
final class Reservation extends Allocation {
  /**
   * The file behind every address without a granule, or -1 where there is no virtual memory.
   * Touching a mapping past its file's end raises a bus error, which the JVM turns into an {@link
   * InternalError}, whereas touching a protected page would kill it.
   */
  private static final int EMPTY_FILE = createEmptyFile();

  @GuardedBy("this")
  private final Map<Long, GranuleFile.Slot> granuleAtAddress = new HashMap<>();

  /** The parts that a stream is copying or filling now. */
  @GuardedBy("this")
  private final List<Span> busy = new ArrayList<>();

  private record Span(long start, long end) {}

  private Reservation(HostDevice device, Arena arena, MemorySegment segment) {
    super(device, arena, segment, 0);
  }

  static boolean isSupported() {
    return EMPTY_FILE >= 0;
  }

  @SuppressWarnings("MustBeClosedChecker") // The reservation closes the arena.
  static Reservation of(HostDevice device, long byteSize) {
    if (byteSize > HostAllocator.MOST_BYTES) {
      throw new AllocationRefusedException(
          "There are not %s of addresses".formatted(new ByteSize(byteSize)));
    }
    long address = Linux.reserve(byteSize, GRANULE_BYTES);
    try {
      Linux.mapFile(address, byteSize, EMPTY_FILE, 0, false);
    } catch (DeviceException e) {
      Linux.unmap(address, byteSize);
      throw e;
    }
    Arena arena = Arena.ofShared();
    return new Reservation(
        device,
        arena,
        MemorySegment.ofAddress(address)
            .reinterpret(byteSize, arena, _ -> Linux.unmap(address, byteSize)));
  }

  AddressRange newHandle() {
    return new Handle();
  }

  @Override
  Runnable guard(MemorySegment part, Runnable work) {
    if (part.byteSize() == 0) {
      return work;
    }
    Span span = new Span(part.address(), part.address() + part.byteSize());
    checkMapped(span);
    return () -> {
      synchronized (this) {
        checkMapped(span);
        busy.add(span);
      }
      try {
        work.run();
      } finally {
        synchronized (this) {
          busy.remove(span);
        }
      }
    };
  }

  @Override
  synchronized void freed() {
    granuleAtAddress.values().forEach(GranuleFile.Slot::unmapped);
    granuleAtAddress.clear();
  }

  private synchronized void checkMapped(Span span) {
    for (long at = span.start & -GRANULE_BYTES; at < span.end; at += GRANULE_BYTES) {
      if (!granuleAtAddress.containsKey(at)) {
        throw new IllegalStateException(
            "Nothing is mapped at offset " + (at - segment().address()));
      }
    }
  }

  private synchronized void mapGranule(long offset, Granule granule) {
    long address = addressOf(offset);
    if (!(granule instanceof GranuleFile.Slot slot) || slot.device() != device()) {
      throw new IllegalArgumentException("The granule belongs to another device");
    }
    if (granuleAtAddress.containsKey(address)) {
      throw new IllegalStateException("A granule is already mapped at offset " + offset);
    }
    slot.mapAt(address);
    granuleAtAddress.put(address, slot);
  }

  private synchronized void unmapGranule(long offset) {
    long address = addressOf(offset);
    GranuleFile.Slot slot = granuleAtAddress.get(address);
    if (slot == null) {
      throw new IllegalStateException("Nothing is mapped at offset " + offset);
    }
    for (Span span : busy) {
      if (span.start < address + GRANULE_BYTES && address < span.end) {
        throw new IllegalStateException(
            "The granule at offset %d is being copied; wait for that first".formatted(offset));
      }
    }
    // At its own offset, so that the kernel merges it with unmapped neighbours.
    Linux.mapFile(address, GRANULE_BYTES, EMPTY_FILE, offset, false);
    granuleAtAddress.remove(address);
    slot.unmapped();
  }

  private long addressOf(long offset) {
    checkOpen();
    Objects.checkIndex(offset, segment().byteSize());
    if (offset % GRANULE_BYTES != 0) {
      throw new IllegalArgumentException(
          "A granule lies at a multiple of %d, not at %d".formatted(GRANULE_BYTES, offset));
    }
    return segment().address() + offset;
  }

  private static int createEmptyFile() {
    try {
      return Linux.hasMemoryFiles() ? Linux.createMemoryFile("headroom-unmapped") : -1;
    } catch (DeviceException _) {
      // A sandbox may forbid the call, and virtual memory is optional.
      return -1;
    }
  }

  private final class Handle extends HostMemory implements AddressRange {
    Handle() {
      super(Reservation.this);
    }

    @Override
    public void map(long offset, Granule granule) {
      mapGranule(offset, granule);
    }

    @Override
    public void unmap(long offset) {
      unmapGranule(offset);
    }
  }
}
