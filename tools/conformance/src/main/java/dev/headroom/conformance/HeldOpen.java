package dev.headroom.conformance;

import dev.headroom.api.Backend;
import dev.headroom.api.Device;
import java.time.Duration;
import java.util.concurrent.Semaphore;

/**
 * Keeps a device open between checks, since a GPU's driver is slow to rebuild its context once the
 * last user has left. It calls the backend only from a daemon thread, so it cannot hang the run.
 */
final class HeldOpen implements AutoCloseable {
  /** Ample for releasing a context that holds nothing. */
  private static final Duration CLOSING_TIME = Duration.ofSeconds(5);

  private final Semaphore released = new Semaphore(0);
  private final Thread holder;

  HeldOpen(Backend backend, int deviceIndex) {
    holder =
        Thread.ofPlatform()
            .daemon()
            .name("headroom-check-holder")
            // The checks open and close the device too, and report what goes wrong.
            .uncaughtExceptionHandler((_, _) -> {})
            .start(
                () -> {
                  try (Device _ = backend.open(deviceIndex)) {
                    released.acquireUninterruptibly();
                  }
                });
  }

  @Override
  public void close() {
    released.release();
    try {
      holder.join(CLOSING_TIME);
    } catch (InterruptedException _) {
      Thread.currentThread().interrupt();
    }
  }
}
