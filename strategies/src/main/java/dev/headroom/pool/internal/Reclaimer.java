package dev.headroom.pool.internal;

import dev.headroom.telemetry.internal.Census;
import java.util.function.Supplier;
import org.jspecify.annotations.Nullable;

/** How the pool reaches the store. The pool holds none of its own locks when it calls. */
public interface Reclaimer {
  /** Stands in until there is a store. */
  Reclaimer NONE =
      new Reclaimer() {
        @Override
        public <T> @Nullable T retry(long byteSize, Supplier<@Nullable T> attempt) {
          return attempt.get();
        }
      };

  /**
   * Repeats an attempt, with the store's lock held, until it gives a result. In between, it evicts
   * tensors, and then waits for other threads' leases.
   *
   * @param byteSize what the attempt needs, for messages
   * @return null once there is nothing left to evict or wait for
   */
  <T> @Nullable T retry(long byteSize, Supplier<@Nullable T> attempt);

  /** Adds the tensors that are on the device, for messages. */
  default void countResident(Census census) {}

  /** Adds a scope's tensors, wherever they are. */
  default void countScope(long scopeId, Census census) {}
}
