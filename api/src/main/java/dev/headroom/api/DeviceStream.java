package dev.headroom.api;

import java.util.function.LongConsumer;

/**
 * A queue of device work that runs in order, and starts without any further call. Whoever created
 * or adopted it closes it. Any thread may call it, and calls from several threads are enqueued in
 * some order.
 *
 * <p>If work fails, later work on the stream and on streams that wait for it may be skipped, and
 * asking about any of it throws {@link DeviceException}.
 */
public interface DeviceStream extends AutoCloseable {
  /** The device that runs it. */
  Device device();

  /**
   * Holds later work on this stream until the work that the event stands for has finished, without
   * blocking the caller. The event's state is captured now: recording or closing it afterwards has
   * no effect on this wait.
   *
   * @param event of this device, or of one that it {@linkplain Transfer#canWaitFor can wait for}
   */
  void waitFor(DeviceEvent event);

  /** Blocks until all work enqueued so far has finished. An interrupt does not end the wait. */
  void synchronize();

  /**
   * Tells a listener the {@link System#nanoTime()} at which the work enqueued so far has finished,
   * if the backend can. The listener is brief, and runs on any thread: before later work starts,
   * and not at all if the stream fails. A backend gives the same answer on every call.
   *
   * @return false if it cannot, in which case Headroom polls an event
   */
  default boolean timestamp(LongConsumer listener) {
    return false;
  }

  /** Whether it is closed, which implies that none of its work is still running. */
  boolean isClosed();

  /**
   * Waits for its work, then releases it, and does not report that work's failures. It accepts
   * calls until {@link #isClosed()} is true. Events recorded on it stay valid, and an adopted
   * stream's own handle stays alive.
   */
  @Override
  void close();
}
