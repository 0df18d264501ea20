package dev.headroom.api;

/** The source of a device's {@link UnifiedMemory}, under the rules of an {@link Allocator}. */
public interface UnifiedAllocator {
  /**
   * Allocates memory with undefined contents, which the caller closes.
   *
   * @throws AllocationRefusedException if the device could not hold it, even where the driver would
   *     agree and page it in and out
   */
  UnifiedMemory allocate(long byteSize);

  /** The bytes that a request really takes, under the rules of {@link Allocator#roundedSize}. */
  default long roundedSize(long byteSize) {
    return byteSize;
  }
}
