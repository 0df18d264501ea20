package dev.headroom.osgi;

import dev.headroom.Headroom;
import dev.headroom.api.OutOfBudgetException;
import java.time.Duration;
import java.util.List;

/**
 * Says when a move that failed is worth another try. Each try may copy much, and refuses readers
 * meanwhile. One thread at a time uses it.
 */
final class Retry {
  /** For a fault that may pass unseen, such as a full disk. */
  private static final Duration AFTER_FAULT = Duration.ofSeconds(30);

  /** So that a user who saves and closes one tensor after another is not refused half-way. */
  private static final Duration AFTER_LAST_CLOSE = Duration.ofSeconds(1);

  private final boolean lackedRoom;
  private final List<Headroom> runtimes;
  private final long failedAt = System.nanoTime();
  private long tensorBytes;
  private long lastClosedAt;
  private boolean hasShrunk;

  /** Closing tensors in any of these runtimes may make room. */
  Retry(Throwable failure, List<Headroom> runtimes) {
    lackedRoom = failure instanceof OutOfBudgetException;
    this.runtimes = runtimes;
    tensorBytes = tensorBytesNow();
  }

  boolean isDue() {
    long before = tensorBytes;
    tensorBytes = tensorBytesNow();
    if (tensorBytes < before) {
      hasShrunk = true;
      lastClosedAt = System.nanoTime();
    }
    return (hasShrunk && hasPassed(AFTER_LAST_CLOSE, lastClosedAt))
        || (!lackedRoom && hasPassed(AFTER_FAULT, failedAt));
  }

  private long tensorBytesNow() {
    return runtimes.stream().mapToLong(each -> each.store().statistics().tensorBytes()).sum();
  }

  private static boolean hasPassed(Duration time, long since) {
    return System.nanoTime() - since >= time.toNanos();
  }
}
