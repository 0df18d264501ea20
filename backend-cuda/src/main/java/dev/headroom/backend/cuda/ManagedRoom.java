package dev.headroom.backend.cuda;

import com.google.errorprone.annotations.concurrent.GuardedBy;
import dev.headroom.api.AllocationRefusedException;
import dev.headroom.api.ByteSize;
import java.util.function.Supplier;

/**
 * Keeps room on the card for managed memory. The driver grants more of that than there is, and
 * counts its pages as free until they are touched, and a card that is overfilled so can hang. So
 * while any is held, every allocation of this device comes out of what was free before the first.
 */
final class ManagedRoom {
  @GuardedBy("this")
  private long managedBytes;

  /** Means nothing while no managed memory is held. */
  @GuardedBy("this")
  private long roomBytes;

  /** Makes an allocation of managed memory, if the card has room for all of it. */
  <T> T takeManaged(long bytes, long freeBytes, Supplier<T> allocation) {
    synchronized (this) {
      roomBytes = managedBytes == 0 ? freeBytes : roomBytes;
      // Other programs may have taken some of the room since.
      charge(bytes, Math.min(roomBytes, freeBytes));
      managedBytes += bytes;
    }
    return orUndo(allocation, () -> giveBackManaged(bytes));
  }

  synchronized void giveBackManaged(long bytes) {
    managedBytes -= bytes;
    roomBytes += bytes;
  }

  /** Makes any other allocation, unless that would leave no room for the managed memory. */
  <T> T take(long bytes, Supplier<T> allocation) {
    synchronized (this) {
      if (managedBytes > 0) {
        charge(bytes, roomBytes);
      }
    }
    return orUndo(allocation, () -> giveBack(bytes));
  }

  synchronized void giveBack(long bytes) {
    roomBytes += bytes;
  }

  @GuardedBy("this")
  private void charge(long bytes, long available) {
    if (bytes > available) {
      throw new AllocationRefusedException(
          "%s more would oversubscribe the GPU, which has %s free beside %s of managed memory"
              .formatted(
                  new ByteSize(bytes),
                  new ByteSize(Math.max(0, available)),
                  new ByteSize(managedBytes)));
    }
    roomBytes -= bytes;
  }

  private static <T> T orUndo(Supplier<T> allocation, Runnable undo) {
    try {
      return allocation.get();
    } catch (RuntimeException e) {
      undo.run();
      throw e;
    }
  }
}
