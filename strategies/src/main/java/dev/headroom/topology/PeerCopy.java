package dev.headroom.topology;

import dev.headroom.api.DeviceStream;

/**
 * A copy that was started. Any thread may use it, and it needs no closing. If the copy failed,
 * asking about it throws {@link dev.headroom.api.DeviceException}.
 *
 * <p>Only Headroom implements it, so it may gain methods.
 */
public interface PeerCopy {
  /** The way that it takes. */
  Route route();

  /** Whether it has finished. Never blocks. */
  boolean isDone();

  /** Blocks until it has finished. An interrupt does not end the wait. */
  void await();

  /**
   * Holds a stream's later work until it has finished. The caller waits instead if the stream's
   * device cannot wait for the target's events.
   */
  void orderBefore(DeviceStream stream);
}
