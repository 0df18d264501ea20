package dev.headroom.backend.host;

import com.google.errorprone.annotations.concurrent.GuardedBy;
import dev.headroom.api.VirtualMemory;
import dev.headroom.api.VirtualMemory.AddressRange;
import dev.headroom.api.VirtualMemory.Granule;
import java.util.BitSet;

/**
 * Virtual memory on Linux: every granule of a device is a slot in one sparse file in memory.
 *
 * <p>Locks are taken in this order: the device, a {@link Reservation}, this file, the card.
 */
final class GranuleFile implements VirtualMemory {
  static final long GRANULE_BYTES = Linux.HUGE_PAGE_BYTES;

  private final HostDevice device;

  @GuardedBy("this")
  private final BitSet usedSlots = new BitSet();

  @GuardedBy("this")
  private int fileSlots;

  @GuardedBy("this")
  private int descriptor = -1;

  @GuardedBy("this")
  private boolean closed;

  GranuleFile(HostDevice device) {
    this.device = device;
  }

  @Override
  public long granuleBytes() {
    return GRANULE_BYTES;
  }

  @Override
  public boolean canAddressPinnedMemory() {
    return true;
  }

  @Override
  public AddressRange reserve(long byteSize) {
    if (byteSize <= 0 || byteSize % GRANULE_BYTES != 0) {
      throw new IllegalArgumentException(
          "Addresses are reserved in positive multiples of %d, not %d"
              .formatted(GRANULE_BYTES, byteSize));
    }
    return device.own(() -> Reservation.of(device, byteSize)).newHandle();
  }

  @Override
  public synchronized Granule allocateGranule() {
    device.checkOpen();
    int index = usedSlots.nextClearBit(0);
    if (descriptor < 0) {
      descriptor = Linux.createMemoryFile("headroom-granules");
    }
    if (index >= fileSlots) {
      Linux.resize(descriptor, (index + 1L) * GRANULE_BYTES);
      fileSlots = index + 1;
    }
    device.card().take(GRANULE_BYTES);
    usedSlots.set(index);
    return new Slot(index);
  }

  /** Frees every granule. */
  synchronized void close() {
    if (!closed && descriptor >= 0) {
      device.card().giveBack(usedSlots.cardinality() * GRANULE_BYTES);
      Linux.close(descriptor);
    }
    closed = true;
  }

  /** A granule. Its state is guarded by the file. */
  final class Slot implements Granule {
    private final int index;
    private boolean mapped;
    private boolean populated;
    private boolean freed;

    private Slot(int index) {
      this.index = index;
    }

    HostDevice device() {
      return device;
    }

    void mapAt(long address) {
      synchronized (GranuleFile.this) {
        if (freed || closed) {
          throw new IllegalStateException("The granule was freed");
        }
        if (mapped) {
          throw new IllegalStateException("The granule is already mapped");
        }
        Linux.mapFile(address, GRANULE_BYTES, descriptor, index * GRANULE_BYTES, populated);
        if (!populated) {
          populate(address);
          populated = true;
        }
        mapped = true;
      }
    }

    void unmapped() {
      synchronized (GranuleFile.this) {
        mapped = false;
      }
    }

    @Override
    public void close() {
      synchronized (GranuleFile.this) {
        if (freed || closed) {
          return;
        }
        if (mapped) {
          throw new IllegalStateException("The granule is mapped; unmap it before closing it");
        }
        Linux.punchHole(descriptor, index * GRANULE_BYTES, GRANULE_BYTES);
        freed = true;
        usedSlots.clear(index);
        device.card().giveBack(GRANULE_BYTES);
      }
    }
  }

  /**
   * Makes a new granule one huge page. Most systems give shared memory none unless told to collapse
   * it, which needs one small page to start from. Failing that, all small pages come in one call.
   */
  private static void populate(long address) {
    Linux.advise(address, 1, Linux.MADV_POPULATE_WRITE);
    if (!Linux.advise(address, GRANULE_BYTES, Linux.MADV_COLLAPSE)) {
      Linux.advise(address, GRANULE_BYTES, Linux.MADV_POPULATE_WRITE);
    }
  }
}
