package dev.headroom.pool.internal;

import dev.headroom.api.Buffer;
import dev.headroom.api.Device;
import dev.headroom.api.DeviceStream;
import java.util.concurrent.locks.ReadWriteLock;
import java.util.concurrent.locks.ReentrantReadWriteLock;

/**
 * Fills one scope's new buffers with zeros. Closing the scope waits for that to be enqueued, or the
 * zeros could land in memory that is by then another's, or the driver's.
 */
final class Zeroing {
  private final Device device;
  private final String scope;

  /** Taken after a plan's or declaration's monitor, and before the pool's locks. */
  private final ReadWriteLock lock = new ReentrantReadWriteLock();

  private boolean stopped;

  Zeroing(Device device, String scope) {
    this.device = device;
    this.scope = scope;
  }

  /** Enqueues filling a buffer, and closes it if that fails. */
  <B extends Buffer> B fill(B buffer, DeviceStream stream) {
    lock.readLock().lock();
    try {
      if (stopped) {
        // The scope frees the buffer.
        throw new IllegalStateException("Scope '%s' is closed".formatted(scope));
      }
      try {
        device.transfer().fill(stream, buffer.memory(stream), 0, buffer.byteSize(), (byte) 0);
        return buffer;
      } catch (RuntimeException e) {
        buffer.close();
        throw e;
      }
    } finally {
      lock.readLock().unlock();
    }
  }

  /**
   * Waits for the calls under way, and refuses later ones. The caller holds none of those locks.
   */
  void stop() {
    lock.writeLock().lock();
    try {
      stopped = true;
    } finally {
      lock.writeLock().unlock();
    }
  }
}
