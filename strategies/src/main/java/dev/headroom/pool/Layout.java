package dev.headroom.pool;

import dev.headroom.api.Device;
import dev.headroom.pool.internal.layout.Solver;
import java.time.Duration;
import java.util.List;

/**
 * A place for each buffer of a step, chosen ahead of time. It holds no memory until a scope makes a
 * {@link StaticPlan} of it. Immutable.
 *
 * <p>Only Headroom implements it, so it may gain methods.
 */
public interface Layout {
  /**
   * Searches for the layout that takes least of a device's budget. The program is to request the
   * buffers in the order of their starts, and in the list's order where those are equal.
   *
   * <p>The search does a bounded amount of work, so the same input gives the same layout unless the
   * time limit cuts it short. Its first attempt always finishes.
   *
   * @throws IllegalArgumentException if a buffer is larger than the device can allocate, the sizes
   *     add up to more than 1 EiB, or the time limit is negative
   */
  static Layout solve(List<Lifetime> lifetimes, Device device, Duration timeLimit) {
    return new SolvedLayout(Solver.solve(lifetimes, device.allocator(), timeLimit));
  }

  /** The memory that it needs, rounded as the device rounds. */
  long byteSize();
}
