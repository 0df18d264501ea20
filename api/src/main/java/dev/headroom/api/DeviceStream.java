package dev.headroom.api;

import java.util.OptionalLong;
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

  /**
   * Like {@link #waitFor}, for work whose results this stream does not need, as when its memory is
   * reused. A backend whose streams {@linkplain #hasFailed fail one by one} overrides it, so that
   * the failure of that work is not passed on.
   */
  default void waitForEnd(DeviceEvent event) {
    waitFor(event);
  }

  /**
   * Whether some of its work has failed, while the device's other streams can go on. It never
   * blocks or throws, even once the stream is closed. Such a stream still keeps its waits, and its
   * events throw only when their work has ended. False if a failure ends the whole device, as on
   * CUDA.
   */
  default boolean hasFailed() {
    return false;
  }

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

  /**
   * Whether the program has it record work for later, as into a CUDA graph, instead of running it.
   * Headroom then records no event on it.
   */
  default boolean isCapturing() {
    return false;
  }

  /** What tells the capture that is going on from every other, if the backend knows. */
  default OptionalLong captureId() {
    return OptionalLong.empty();
  }

  /** The driver's own handle, for a native library that is to enqueue on it, where there is one. */
  default OptionalLong nativeHandle() {
    return OptionalLong.empty();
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
