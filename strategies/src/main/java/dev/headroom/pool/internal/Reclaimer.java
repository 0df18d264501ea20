package dev.headroom.pool.internal;

import dev.headroom.telemetry.internal.Census;
import java.util.function.Supplier;
import org.jspecify.annotations.Nullable;

/** How the pool asks its borrower for memory back. It holds none of its own locks when it calls. */
public interface Reclaimer {
  /** Stands in until there is a borrower. */
  Reclaimer NONE =
      new Reclaimer() {
        @Override
        public <T> @Nullable T retry(long byteSize, Supplier<@Nullable T> attempt) {
          T result = attempt.get();
          return result != null ? result : attempt.get();
        }
      };

  /**
   * Repeats an attempt until it gives a result, and at least once, since the first may be choosy.
   * In between, it gives back more and more, and then waits for other threads' leases.
   *
   * @param byteSize what the attempt needs
   * @return null once there is nothing left to give back or wait for
   */
  <T> @Nullable T retry(long byteSize, Supplier<@Nullable T> attempt);

  /** Gives back what holds nothing. */
  default void returnIdle() {}

  /**
   * Whether it is holding some of its memory in place. It needs no lock, and may be out of date.
   */
  default boolean hasLeases() {
    return false;
  }

  /**
   * Whether others wait for memory, so that a request must take its turn through {@link #retry}.
   */
  default boolean hasWaiters() {
    return false;
  }

  /** Adds the tensors that are on the device, for messages. */
  default void countResident(Census census) {}

  /** Adds a scope's tensors, wherever they are. */
  default void countScope(long scopeId, Census census) {}
}
