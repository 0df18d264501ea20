package dev.headroom.api;

import java.util.Optional;
import java.util.OptionalLong;

/**
 * Raw device memory and pinned host memory, straight from the driver. It keeps no cache.
 *
 * <p>It lasts as long as its device, and any thread may call it, perhaps {@linkplain
 * dev.headroom.api under Headroom's locks}. A call that throws has taken no memory.
 */
public interface Allocator {
  /**
   * Allocates device memory with undefined contents, which the caller closes.
   *
   * @throws AllocationRefusedException if the driver has no room, or the size is above {@link
   *     Capabilities#largestBufferBytes()}
   */
  DeviceMemory allocate(long byteSize);

  /**
   * Allocates host memory that transfers can use directly. The caller closes it.
   *
   * @throws AllocationRefusedException if the driver has no room, or the size is above {@link
   *     Capabilities#largestBufferBytes()}
   */
  PinnedMemory allocatePinned(long byteSize);

  /** What this allocator can do, which never changes. */
  default Capabilities capabilities() {
    return Capabilities.builder().build();
  }

  /**
   * The bytes that {@link #allocate} really takes for a request, which is what a budget counts.
   * Never less than the request, and never falling as it grows. With {@link
   * Capabilities#subAllocation()} a second rounding changes nothing, since the pool uses all of it;
   * without, it may include a header.
   */
  default long roundedSize(long byteSize) {
    return byteSize;
  }

  /** The device memory that is free now, if the driver tells. */
  default OptionalLong freeBytes() {
    return OptionalLong.empty();
  }

  /** Addresses and memory as separate things, where the device has that. */
  default Optional<VirtualMemory> virtualMemory() {
    return Optional.empty();
  }

  /** Memory that the host and the device both address, where the device has that. */
  default Optional<UnifiedAllocator> unifiedAllocator() {
    return Optional.empty();
  }

  /**
   * This allocator, with its host and pinned memory bound to a NUMA node: the device's if that is
   * known, and otherwise that of the thread that allocates.
   *
   * @throws UnsupportedOperationException if memory cannot be bound here; the message says why
   */
  default Allocator boundToNumaNode() {
    throw new UnsupportedOperationException("this backend cannot bind memory to a NUMA node");
  }
}
