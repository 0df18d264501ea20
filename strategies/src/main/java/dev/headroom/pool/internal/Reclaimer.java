package dev.headroom.pool.internal;

import java.util.Map;
import java.util.function.Supplier;
import org.jspecify.annotations.Nullable;

/** How the pool reaches the store. The pool holds none of its own locks when it calls. */
public interface Reclaimer {
  /**
   * Repeats an attempt, with the store's lock held, until it gives a result. In between, it evicts
   * tensors, and then waits for other threads' leases.
   *
   * @param byteSize what the attempt needs, for messages
   * @return null once there is nothing left to evict or wait for
   */
  <T> @Nullable T retry(long byteSize, Supplier<@Nullable T> attempt);

  /** The device bytes of tensors, by the name of their scope, for messages. */
  Map<String, Long> residentBytesByScope();
}
