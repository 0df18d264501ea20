package dev.headroom.api;

import java.lang.foreign.MemorySegment;
import java.util.OptionalLong;

/**
 * A run of device bytes: an allocation, or a slice of one. A backend's interop class unwraps it.
 * Whoever allocated or sliced it closes it, and any thread may call it.
 */
public interface DeviceMemory extends AutoCloseable {
  /** The device that holds it. */
  Device device();

  /** Its size as requested. */
  long byteSize();

  /** The address of its first byte as kernels see it, where the backend shows addresses. */
  default OptionalLong deviceAddress() {
    return OptionalLong.empty();
  }

  /**
   * Its bytes, for any thread to use while no enqueued work does.
   *
   * @throws UnsupportedOperationException without {@link Capabilities#hostAddressable()}, unless
   *     this is {@link UnifiedMemory}
   */
  default MemorySegment hostSegment() {
    throw new UnsupportedOperationException("The host cannot address " + device().info().name());
  }

  /**
   * Returns a view of part of it, which stays usable until it or the allocation is closed. Slices
   * that do not overlap may be written by different streams at once, which OpenCL does not promise
   * for ranges of one allocation. A transfer may also use this memory outside its open slices while
   * other streams use those.
   *
   * @param offset a multiple of {@link Capabilities#alignment()}
   * @throws UnsupportedOperationException without {@link Capabilities#subAllocation()}
   */
  default DeviceMemory slice(long offset, long byteSize) {
    throw new UnsupportedOperationException(device().info().name() + " cannot sub-allocate");
  }

  /**
   * Frees an allocation, all work on which must have finished. A slice may be closed at any time:
   * that releases the view alone, and enqueued work is unaffected.
   */
  @Override
  void close();
}
