package dev.headroom.api;

import java.lang.foreign.MemorySegment;

/**
 * The least that a backend can supply: memory, and copies that have finished when they return.
 * {@link BlockingDevice} builds the rest on it, and closes it.
 *
 * <p>Calls come from any thread, but one at a time. Their handles are alive, their ranges are in
 * bounds and not empty, and their segments are native. A failure throws {@link DeviceException}. A
 * program's kernels are not among those calls, and may run beside them.
 *
 * @param <H> the driver's handle for an allocation
 */
public interface BlockingDriver<H> extends AutoCloseable {
  /**
   * Allocates at least one byte, and no more than {@link #largestBufferBytes()}.
   *
   * @throws AllocationRefusedException if there is no room
   */
  H allocate(long byteSize);

  /** Frees an allocation. */
  void free(H memory);

  /** Copies a whole host segment into an allocation. */
  void write(H memory, long offset, MemorySegment source);

  /** Fills a whole host segment from an allocation. */
  void read(H memory, long offset, MemorySegment target);

  /** The largest single allocation. The device's size limits it too. */
  default long largestBufferBytes() {
    return Long.MAX_VALUE;
  }

  /** Releases the driver, after every allocation has been freed. */
  @Override
  default void close() {}
}
