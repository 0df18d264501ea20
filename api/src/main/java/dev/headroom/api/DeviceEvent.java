package dev.headroom.api;

/**
 * Stands for the work that one stream held when the event was last recorded. It is reusable, any
 * thread may call it, and whoever created or adopted it closes it.
 *
 * <p>If that work has failed, {@link #isDone()} and {@link #synchronize()} throw {@link
 * DeviceException}.
 */
public interface DeviceEvent extends AutoCloseable {
  /** Makes it stand for all work enqueued so far on a stream of its own device. */
  void record(DeviceStream stream);

  /** Whether that work has finished. Never blocks. */
  boolean isDone();

  /** Blocks until that work has finished. An interrupt does not end the wait. */
  void synchronize();

  /** Releases it without waiting. Waits that were already enqueued still hold. */
  @Override
  void close();
}
