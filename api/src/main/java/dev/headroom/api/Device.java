package dev.headroom.api;

/** An open device: its memory, its copies and its streams. Whoever opened it closes it. */
public interface Device extends AutoCloseable {
  /** What this device is. */
  DeviceInfo info();

  /** Its raw memory. Programs allocate from a scope instead, which keeps the budget. */
  Allocator allocator();

  /** Its copies and fills. */
  Transfer transfer();

  /** How contents leave this device and return to it. */
  default Checkpointer checkpointer() {
    return Checkpointer.over(transfer());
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
