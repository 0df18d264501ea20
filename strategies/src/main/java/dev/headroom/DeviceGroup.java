package dev.headroom;

import dev.headroom.api.Buffer;
import dev.headroom.topology.Topology;
import java.util.List;

/**
 * Several devices in one process, each with a runtime of its own, and numbered from 0 in the
 * group's order. Any thread may use it, and whoever made it closes it. It copies with the default
 * options. A device number that it lacks throws {@link IndexOutOfBoundsException}.
 *
 * <p>Only Headroom implements it, so it may gain methods.
 *
 * {@snippet :
 * try (DeviceGroup group = Headroom.builder().openGroup(2)) {
 *   Tensor here = group.runtime(0).newScope("a").tensor("x", ElementType.FLOAT32, Shape.of(1024));
 *   Tensor there = group.runtime(1).newScope("b").tensor("x", ElementType.FLOAT32, Shape.of(1024));
 *   group.copy(here, there);
 * }
 * }
 */
public interface DeviceGroup extends Copier, AutoCloseable {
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

  /** What the drivers say of each pair of devices. See also {@link #measureTopology()}. */
  Topology topology();

  /** The numbers of the devices that hold a buffer, or can copy to and from it directly. */
  List<Integer> devicesReaching(Buffer buffer);

  /** A snapshot of the counters of each device, and of all. */
  GroupStatistics statistics();

  /**
   * Waits for the copies to and from one device, and for the work enqueued so far on every stream
   * that its runtime was given.
   */
  void synchronize(int device);

  /** The same, for all devices. */
  void synchronize();

  /**
   * Waits for its copies, and closes the runtimes that it opened. Closing twice does nothing.
   *
   * @throws IllegalStateException if a lease is open; that runtime then stays open, and closing
   *     again finishes the job
   */
  @Override
  void close();
}
