package dev.headroom.api;

import java.util.List;

/**
 * Device addresses that are reserved apart from the memory behind them, so that idle memory can
 * move to where it is needed without a copy.
 *
 * <p>It follows the rules of an {@link Allocator}. Any thread may call it, its granules and its
 * ranges. A {@code map} that throws leaves the granule and the offset unmapped.
 *
 * <p>The default methods serve drivers whose calls are costly: a backend may offer larger granules,
 * and map or unmap several at once.
 */
public interface VirtualMemory {
  /** The size of the smallest granule: a power of two, usually 2 MiB. */
  long granuleBytes();

  /** The most that {@link #allocateGranule(long)} takes: a multiple of {@link #granuleBytes()}. */
  default long largestGranuleBytes() {
    return granuleBytes();
  }

  /** Whether kernels can use this device's {@link PinnedMemory} at its host address. */
  default boolean canAddressPinnedMemory() {
    return false;
  }

  /**
   * Reserves addresses, which take no memory. The caller closes them.
   *
   * @param byteSize a positive multiple of {@link #granuleBytes()}
   * @throws AllocationRefusedException if there are not so many addresses
   */
  AddressRange reserve(long byteSize);

  /**
   * Allocates one of the smallest granules, with undefined contents. The caller closes it.
   *
   * @throws AllocationRefusedException if the driver has no room
   */
  Granule allocateGranule();

  /**
   * Allocates a granule of a given size, which is mapped and unmapped only as a whole. The caller
   * closes it.
   *
   * @param byteSize a positive multiple of {@link #granuleBytes()}, up to {@link
   *     #largestGranuleBytes()}
   * @throws AllocationRefusedException if the driver has no room
   */
  default Granule allocateGranule(long byteSize) {
    if (byteSize != granuleBytes()) {
      throw new IllegalArgumentException(
          "Every granule has %d bytes, not %d".formatted(granuleBytes(), byteSize));
    }
    return allocateGranule();
  }

  /** Memory without an address. It keeps its contents from one mapping to the next. */
  interface Granule extends AutoCloseable {
    /**
     * Frees it.
     *
     * @throws IllegalStateException if it is mapped
     */
    @Override
    void close();
  }

  /**
   * Reserved addresses, aligned to a granule. They can be sliced, and work may touch only the parts
   * that are mapped. Closing unmaps every granule, and frees none.
   */
  interface AddressRange extends DeviceMemory {
    /**
     * Puts a granule behind the addresses at an offset, ready for use.
     *
     * @param offset a multiple of {@link VirtualMemory#granuleBytes()}
     * @throws IllegalStateException if the granule or any of its new addresses is already mapped
     * @throws AllocationRefusedException if the driver finds only now that it has no room; nothing
     *     is then mapped
     */
    void map(long offset, Granule granule);

    /**
     * Maps the first of some granules as {@link #map} does, and as many of the others as it likes,
     * each where the one before ends. If it throws, none is mapped.
     *
     * @param granules at least one
     * @return how many it mapped
     */
    default int mapRun(long offset, List<? extends Granule> granules) {
      map(offset, granules.getFirst());
      return 1;
    }

    /**
     * Takes away the granule that starts at an offset. All work on it must have finished.
     *
     * @throws IllegalStateException if none starts there
     */
    void unmap(long offset);

    /**
     * Takes away the first of some granules that lie side by side, as {@link #unmap} does, and as
     * many of those that follow as it likes.
     *
     * @param count at least one
     * @return how many it took away
     */
    default int unmapRun(long offset, int count) {
      unmap(offset);
      return 1;
    }
  }
}
