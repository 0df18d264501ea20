package dev.headroom.telemetry.internal;

import org.jspecify.annotations.Nullable;

/**
 * Gives memory, views, events and streams back to a backend. That happens in the middle of
 * bookkeeping and of closing, where a failure must not stop the rest, and cannot be tried again. So
 * it is logged, and the thing counts as gone.
 */
public final class Disposal {
  private static final System.Logger LOG = DeferredLog.of(Disposal.class);

  private Disposal() {}

  public static void close(@Nullable AutoCloseable ofBackend) {
    try {
      if (ofBackend != null) {
        ofBackend.close();
      }
    } catch (Exception e) {
      failed(e);
    }
  }

  /** For a fast path, which makes the call itself so that the compiler can inline it. */
  public static void failed(Exception failure) {
    LOG.log(
        System.Logger.Level.WARNING,
        "The backend failed to release something, and may still hold it: {0}",
        failure.toString());
  }
}
