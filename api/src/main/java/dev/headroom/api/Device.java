package dev.headroom.api;

/**
 * An open device: its memory, its copies and its streams. Whoever opened it closes it, and any
 * thread may call it, perhaps {@linkplain dev.headroom.api under Headroom's locks}.
 *
 * <p>Its streams and memory give this very object as their device.
 */
public interface Device extends AutoCloseable {
  /** What this device is. */
  DeviceInfo info();

  /** Its raw memory. Programs allocate from a scope instead, which keeps the budget. */
  Allocator allocator();

  /** Its copies and fills. */
  Transfer transfer();

  /** How contents leave this device and return to it; by default, one transfer for each piece. */
  default Checkpointer checkpointer() {
    return new TransferCheckpointer(transfer());
  }

  /** Creates a stream that is ordered with no other. The caller closes it. */
  DeviceStream newStream();

  /** Creates an event, which counts as done until it is first recorded. The caller closes it. */
  DeviceEvent newEvent();

  /**
   * Waits for all streams, then closes every stream, event and allocation that is still open. An
   * adopted context stays alive. Releases everything even if earlier work has failed.
   */
  @Override
  void close();
}
