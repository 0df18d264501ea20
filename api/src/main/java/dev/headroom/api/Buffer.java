package dev.headroom.api;

/**
 * Pooled device memory at a fixed address. It belongs to the stream that allocated it. Its owner or
 * its scope closes it, and any thread may call it. Only Headroom implements it.
 */
public interface Buffer extends AutoCloseable {
  /** The device that holds it. */
  Device device();

  /** Whether a device holds it, or can copy to and from it directly. */
  default boolean isReachableFrom(Device other) {
    return other.equals(device()) || other.transfer().canReach(device());
  }

  /** Its size as requested. */
  long byteSize();

  /**
   * Returns its memory, for work that is about to be enqueued on a stream. A stream other than its
   * own is first ordered after what its own holds so far, and is remembered, so that the memory is
   * not reused too early. The caller does not close the result.
   */
  DeviceMemory memory(DeviceStream stream);

  /**
   * Gives the memory back without waiting. It is reused only after the work enqueued so far, on
   * every stream that used it. Closing twice, or after its scope, does nothing.
   */
  @Override
  void close();
}
