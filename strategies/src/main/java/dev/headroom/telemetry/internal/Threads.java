package dev.headroom.telemetry.internal;

import org.jspecify.annotations.Nullable;

/**
 * Names threads, and ends helper threads in step with the runtime, so that none keeps a class
 * loader alive.
 */
public final class Threads {
  private Threads() {}

  /** What messages call a thread. Virtual ones often have no name. */
  public static String nameOf(Thread thread) {
    return thread.getName().isEmpty() ? "#" + thread.threadId() : thread.getName();
  }

  /** Waits for a thread to end, for a time at most, and keeps any interrupt for later. */
  public static void awaitEnd(@Nullable Thread thread, long millis) {
    if (thread == null || thread.equals(Thread.currentThread())) {
      return;
    }
    long deadline = System.nanoTime() / 1_000_000 + millis;
    boolean interrupted = false;
    for (long left = millis;
        left > 0 && thread.isAlive();
        left = deadline - System.nanoTime() / 1_000_000) {
      try {
        thread.join(left);
      } catch (InterruptedException _) {
        interrupted = true;
      }
    }
    if (interrupted) {
      Thread.currentThread().interrupt();
    }
  }
}
