package dev.headroom.api;

import java.lang.foreign.MemorySegment;
import java.util.Optional;

/**
 * The least that a backend can supply: memory, and copies that have finished when they return.
 * {@link #open} builds a whole {@link Device} on it, which closes it.
 *
 * {@snippet :
 * public Device open(int index) {
 *   return BlockingDriver.open(availability().require(name(), index), new MyDriver());
 * }
 * }
 *
 * <p>Calls come from any thread, one at a time, under that device's lock. Their handles are alive,
 * their ranges are in bounds and not empty, and their segments are native and not to be kept. A
 * failure throws {@link DeviceException}, which fails that one call; the driver may be called
 * again. A program's kernels are not among those calls, and may run beside them.
 *
 * @param <H> the driver's handle for an allocation
 */
public interface BlockingDriver<H> extends AutoCloseable {
  /**
   * Opens a device that takes a driver over. Any thread may use it, and the caller closes it.
   *
   * <p>Its streams run their work at once in the caller, so a kernel must finish before its lease
   * is closed. Fills and copies within the device pass through the host.
   */
  static Device open(DeviceInfo info, BlockingDriver<?> driver) {
    return new DriverDevice<>(info, driver);
  }

  /**
   * The driver's handle behind memory, for a backend's interop class; empty if it has no bytes.
   *
   * @throws IllegalArgumentException if the memory does not come from a driver of that class
   * @throws IllegalStateException if it is closed
   */
  static <H> Optional<H> handle(
      Class<? extends BlockingDriver<H>> driverClass, DeviceMemory memory) {
    return DriverDevice.handle(driverClass, memory);
  }

  /**
   * Allocates at least one byte, and no more than {@link #largestBufferBytes()}.
   *
   * @throws AllocationRefusedException if there is no room
   */
  H allocate(long byteSize);

  /** Frees an allocation. If it throws, it is not called again for that handle. */
  void free(H memory);

  /** Copies a whole host segment into an allocation. */
  void upload(MemorySegment source, H target, long targetOffset);

  /** Fills a whole host segment from an allocation. */
  void download(H source, long sourceOffset, MemorySegment target);

  /** The largest single allocation, which is asked once. The device's size limits it too. */
  default long largestBufferBytes() {
    return Long.MAX_VALUE;
  }

  /** Releases the driver, after every allocation has been freed. */
  @Override
  default void close() {}
}
