package dev.headroom.telemetry;

/**
 * Looks into a runtime. Any thread may use it, and nobody closes it.
 *
 * <p>Only Headroom implements it, so it may gain methods.
 */
public interface Diagnostics {
  /**
   * Marks this moment, such as the start of a training step, in the event log and for Flight
   * Recorder. With neither, it does nothing.
   */
  void mark(String label);

  /** The open buffers and tensors of all scopes, and who made them. */
  LeakReport held();

  /** Adds a listener, which hears of what closing had to free, and of unreachable buffers. */
  void addLeakListener(LeakListener listener);

  /** Removes a listener, if it is there. A call that is under way still finishes. */
  void removeLeakListener(LeakListener listener);

  /**
   * Waits for all streams, and checks every guard and all freed memory.
   *
   * @throws MemoryCorruptionException if something has written there
   * @throws IllegalStateException if the debug mode is off, or the runtime is closed
   */
  void checkMemory();

  /** How many events the log lacks because its disk was slow or failed. Final after closing. */
  long droppedEvents();
}
