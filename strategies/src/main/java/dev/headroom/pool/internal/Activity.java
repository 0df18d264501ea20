package dev.headroom.pool.internal;

import java.util.concurrent.locks.LockSupport;
import org.jspecify.annotations.Nullable;

/**
 * A coarse clock, since reading the real one costs as much as an allocation. The {@link Watcher}
 * advances it while the pool is in use, and the first use after a quiet spell wakes the watcher.
 */
final class Activity {
  private final long origin = System.nanoTime();
  private volatile long now;
  private volatile boolean quiet = true;
  private @Nullable Thread watcher;

  /** Notes a use of the pool, and returns the time in nanoseconds. Needs some lane's lock. */
  long note() {
    if (quiet) {
      wake();
    }
    return now;
  }

  private void wake() {
    advance();
    quiet = false;
    rouseWatcher();
  }

  long advance() {
    long time = System.nanoTime() - origin;
    now = time;
    return time;
  }

  /** Needs every lock, so that no use goes unnoticed. */
  void becomeQuiet() {
    quiet = true;
  }

  boolean isQuiet() {
    return quiet;
  }

  private synchronized void rouseWatcher() {
    if (watcher != null && watcher.getState() == Thread.State.NEW) {
      watcher.start();
    }
    LockSupport.unpark(watcher);
  }

  /** Takes a thread that has not started. The first use of the pool starts it. */
  synchronized void setWatcher(Thread thread) {
    watcher = thread;
  }
}
