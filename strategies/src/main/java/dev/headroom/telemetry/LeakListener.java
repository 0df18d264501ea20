package dev.headroom.telemetry;

/** Hears of buffers and tensors that nobody closed. */
@FunctionalInterface
public interface LeakListener {
  /**
   * Called on the thread that closes a scope or the runtime, or for unreachable buffers on a thread
   * of the runtime's. An exception is logged.
   *
   * @param report never empty
   */
  void onLeak(LeakReport report);
}
