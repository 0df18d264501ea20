package dev.headroom.pool.internal;

import dev.headroom.order.Fence;
import dev.headroom.order.Timeline;

/** One request on its way through the slow path, on one thread. */
final class Request {
  final Lane lane;
  final Timeline user;
  final long size;
  final Zone zone;

  /** Whether it may block on the device while it holds the pool's locks. */
  boolean mayBlock;

  /** How much larger than the request the segment that holds it may be. */
  long tolerableWaste = Long.MAX_VALUE;

  /** Whether granules may move, which some drivers do only once the whole device is idle. */
  boolean mayRemap = true;

  /** Whether it should rather fail than take memory from another zone. */
  boolean keepsToItsZone;

  /** After a failed attempt, the work whose end would let another succeed. */
  Fence obstacle = Fence.NONE;

  /** After a success for the commons, the work that the user must wait for. */
  Fence earlierUse = Fence.NONE;

  /** Whether memory was fetched from the backend for it. */
  boolean missed;

  Request(Lane lane, Timeline user, long size, boolean virtual) {
    this.lane = lane;
    this.user = user;
    this.size = size;
    Zone bySize = lane.zoneOf(size, virtual);
    // Loans come back when asked for, so small ones need no zone of their own.
    zone = isLoan() && bySize == Zone.SMALL ? Zone.MEDIUM : bySize;
  }

  boolean isLoan() {
    return lane.timeline == null;
  }

  /** Whether some work has finished, or has been waited for. If not, it becomes the obstacle. */
  boolean outlast(Fence fence) {
    if (mayBlock) {
      fence.stall();
    } else if (!fence.isPassed()) {
      obstacle = fence;
      return false;
    }
    return true;
  }
}
