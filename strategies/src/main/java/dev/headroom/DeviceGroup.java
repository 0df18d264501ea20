package dev.headroom;

import java.util.List;

/**
 * Several devices in one process, each with a runtime of its own, and numbered from 0 in the
 * group's order. Any thread may use it, and whoever made it closes it.
 */
public interface DeviceGroup extends AutoCloseable {
  /**
   * Groups runtimes that are already open, of any backends. The caller closes them after the group.
   *
   * @throws IllegalArgumentException if there is none, or two share an open device
   */
  static DeviceGroup of(List<? extends Headroom> runtimes) {
    return new OpenGroup(runtimes, false);
  }

  /** How many devices it has. */
  int size();

  /** One device's runtime: its pool, budget and store. */
  Headroom runtime(int device);

  /** All runtimes, in order. */
  List<Headroom> runtimes();

  /** Waits for the work enqueued so far on every stream that one device's runtime was given. */
  void synchronize(int device);

  /** The same, for all devices. */
  void synchronize();

  /**
   * Closes the runtimes that it opened. Closing twice does nothing.
   *
   * @throws IllegalStateException if a lease is open; that runtime then stays open, and closing
   *     again finishes the job
   */
  @Override
  void close();
}
