package dev.headroom.api;

/**
 * Device addresses that are reserved apart from the memory behind them, so that idle memory can
 * move to where it is needed without a copy.
 *
 * <p>It follows the rules of an {@link Allocator}. Any thread may call it, its granules and its
 * ranges. A {@code map} that throws leaves the granule and the offset unmapped.
 */
public interface VirtualMemory {
  /** The size of every granule: a power of two, usually 2 MiB. */
  long granuleBytes();

  /**
   * Reserves addresses, which take no memory. The caller closes them.
   *
   * @param byteSize a positive multiple of {@link #granuleBytes()}
   * @throws AllocationRefusedException if there are not so many addresses
   */
  AddressRange reserve(long byteSize);

  /**
   * Allocates one granule of memory with undefined contents. The caller closes it.
   *
   * @throws AllocationRefusedException if the driver has no room
   */
  Granule allocateGranule();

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
     * @throws IllegalStateException if the granule or the offset is already mapped
     * @throws AllocationRefusedException if the driver finds only now that it has no room; nothing
     *     is then mapped
     */
    void map(long offset, Granule granule);

    /**
     * Takes away the granule at an offset. All work on it must have finished.
     *
     * @throws IllegalStateException if nothing is mapped there
     */
    void unmap(long offset);
  }
}
