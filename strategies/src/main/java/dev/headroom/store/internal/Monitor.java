package dev.headroom.store.internal;

import java.util.Collections;
import java.util.HashMap;
import java.util.Map;
import java.util.Set;
import java.util.concurrent.CancellationException;
import java.util.concurrent.locks.Condition;
import java.util.concurrent.locks.LockSupport;
import java.util.concurrent.locks.ReentrantLock;
import java.util.function.Supplier;
import org.jspecify.annotations.Nullable;

/**
 * The store's one lock, and every way of waiting under it.
 *
 * <p>A thread waits either for the store's own workers, which always finish, or for other threads'
 * leases, which might be waiting for it in turn. Waits of the second kind are noted here, so that
 * the thread which would close a cycle is refused.
 */
@SuppressWarnings("WaitNotInLoop") // Its callers loop, each on a condition of its own.
final class Monitor implements AutoCloseable {
  private static final long PAUSE_NANOS = 2_000_000;

  /** Fewer waiters than this cost little to wake, and each is then served as soon as it can be. */
  private static final int CROWD = 16;

  private final ReentrantLock lock = new ReentrantLock();
  private final Condition changed = lock.newCondition();
  final Lines lines = new Lines(lock);
  private final Map<Thread, Wait> leaseWaits = new HashMap<>();
  private int sleepers;
  private long waitCount;

  /** A wait for all of some threads to close their leases, or for any one of them. */
  record Wait(Set<Thread> holders, boolean needsAll) {}

  /** Takes the lock, which {@link #close()} releases. */
  Monitor enter() {
    lock.lock();
    return this;
  }

  @Override
  public void close() {
    lock.unlock();
  }

  /** Wakes all waiters to look again. */
  void signal() {
    if (sleepers > 0) {
      // What they wait for may have changed; those still blocked will say so again.
      leaseWaits.clear();
      changed.signalAll();
    }
  }

  /** How often the lock was given up to wait; while this stays the same, no one else has run. */
  long waitCount() {
    return waitCount;
  }

  /** Waits for a change that is sure to come, and adds the time to a tier's stalls. */
  void awaitWorkers(TierCounters stalled) {
    await(changed, Long.MAX_VALUE, stalled);
  }

  /** Waits for workers while closing, which an interrupt must not cut short. */
  void awaitUninterruptibly() {
    sleepers++;
    waitCount++;
    changed.awaitUninterruptibly();
    sleepers--;
  }

  /** Sleeps between two looks at something that tells no one when it changes. Holds no lock. */
  static void pause() {
    boolean interrupted = Thread.interrupted();
    LockSupport.parkNanos(PAUSE_NANOS);
    if (interrupted) {
      Thread.currentThread().interrupt();
    }
  }

  /** Runs something slow with the lock, which the caller holds once, given up. */
  void unlocked(Runnable slow) {
    var _ =
        unlockedGet(
            () -> {
              slow.run();
              return true;
            });
  }

  <T extends @Nullable Object> T unlockedGet(Supplier<T> slow) {
    waitCount++;
    lock.unlock();
    try {
      return slow.get();
    } finally {
      lock.lock();
    }
  }

  /** Whether the current thread could wait for ever. */
  boolean wouldDeadlock(Wait wait) {
    Thread self = Thread.currentThread();
    Map<Thread, Wait> stuck = new HashMap<>(leaseWaits);
    stuck.put(self, wait);
    boolean freedOne = true;
    while (freedOne) {
      Set<Thread> before = Set.copyOf(stuck.keySet());
      freedOne = stuck.values().removeIf(other -> canEnd(other, before));
    }
    return stuck.containsKey(self);
  }

  private static boolean canEnd(Wait wait, Set<Thread> stuck) {
    return wait.needsAll()
        ? Collections.disjoint(wait.holders(), stuck)
        : !stuck.containsAll(wait.holders());
  }

  /** Waits for a change, or for a time. The wait must not {@linkplain #wouldDeadlock deadlock}. */
  void awaitLeases(Wait wait, long nanos, TierCounters stalled) {
    leaseWaits.put(Thread.currentThread(), wait);
    try {
      await(changed, nanos, stalled);
    } finally {
      leaseWaits.remove(Thread.currentThread());
    }
  }

  boolean isCrowded() {
    return sleepers >= CROWD;
  }

  /** Waits for a change, or for a turn in one of the {@link Lines}. */
  void await(Condition awaited, long nanos, TierCounters stalled) {
    long start = System.nanoTime();
    sleepers++;
    waitCount++;
    try {
      awaited.awaitNanos(nanos);
    } catch (InterruptedException e) {
      Thread.currentThread().interrupt();
      throw new CancellationException("Interrupted while waiting for tensors");
    } finally {
      sleepers--;
      stalled.stalledSince(start);
    }
  }
}
