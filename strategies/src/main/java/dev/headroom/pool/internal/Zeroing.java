package dev.headroom.pool.internal;

import dev.headroom.api.Buffer;
import dev.headroom.api.DeviceMemory;
import dev.headroom.api.DeviceStream;
import java.util.concurrent.locks.ReadWriteLock;
import java.util.concurrent.locks.ReentrantReadWriteLock;

/**
 * Fills one scope's new buffers with zeros. Closing the scope waits for that to be enqueued, or the
 * zeros could land in memory that is by then another's, or the driver's.
 */
final class Zeroing {
  private final DevicePool pool;
  private final String scope;

  /** Taken after a plan's or declaration's monitor, and before the pool's locks. */
  private final ReadWriteLock lock = new ReentrantReadWriteLock();

  private boolean stopped;

  Zeroing(DevicePool pool, String scope) {
    this.pool = pool;
    this.scope = scope;
  }

  /** Enqueues filling a buffer, and closes it if that fails. */
  <B extends Buffer> B fill(B buffer, DeviceStream stream) {
    closingOnFailure(buffer, () -> zero(buffer.memory(stream), buffer.byteSize(), stream));
    return buffer;
  }

  /** The same for all of its span, which later buffers of the scope can then take as it is. */
  void annex(PooledBuffer buffer, DeviceStream stream) {
    closingOnFailure(
        buffer,
        () -> {
          Span span = buffer.span;
          DeviceMemory all = pool.sizes.view(span, span.size);
          try {
            zero(all, all.byteSize(), stream);
          } finally {
            pool.sizes.closeView(all);
          }
          span.territory = Territory.allOf(span, buffer.account.owner.number);
        });
  }

  private void zero(DeviceMemory memory, long byteSize, DeviceStream stream) {
    pool.device.transfer().fill(stream, memory, 0, byteSize, (byte) 0);
  }

  private void closingOnFailure(Buffer buffer, Runnable filling) {
    lock.readLock().lock();
    try {
      if (stopped) {
        // The scope frees the buffer.
        throw new IllegalStateException("Scope '%s' is closed".formatted(scope));
      }
      try {
        filling.run();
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
