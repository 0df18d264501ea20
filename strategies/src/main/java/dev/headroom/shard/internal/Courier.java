package dev.headroom.shard.internal;

import static java.util.concurrent.TimeUnit.MILLISECONDS;

import dev.headroom.shard.Communicator;
import java.util.concurrent.CancellationException;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.ExecutionException;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.concurrent.TimeoutException;
import java.util.function.Supplier;
import org.jspecify.annotations.Nullable;

/**
 * The one thread that talks to the other ranks, and its queue.
 *
 * <p>Errands run strictly in the order given, and which are given follows from the user's calls and
 * the agreed {@link Limits} alone: never from timing, budgets or what this rank owns. So ranks that
 * make the same calls send the same messages. The communicator checks that they do, by labels that
 * name the tensors.
 */
final class Courier implements AutoCloseable {

  private static final long CYCLE_CHECK_MILLIS = 500;

  private final ExecutorService thread;
  private final Communicator ranks;
  private final Counters counters;
  private volatile @Nullable Throwable failure;

  /** What the user's thread checks while a lease holds up an errand. Guarded by this object. */
  private Runnable cycleCheck = () -> {};

  // The user's thread alone uses this.
  private boolean failureThrown;

  Courier(Communicator ranks, Counters counters) {
    this.ranks = ranks;
    this.counters = counters;
    thread =
        Executors.newSingleThreadExecutor(
            Thread.ofPlatform().daemon().name("headroom-courier-" + ranks.rank()).factory());
  }

  /** Queues work that communicates. It is skipped if an earlier errand has failed. */
  <T> CompletableFuture<T> ask(Supplier<T> errand) {

    return CompletableFuture.supplyAsync(() -> run(errand), thread);
  }

  CompletableFuture<?> send(Runnable errand) {
    return ask(
        () -> {
          errand.run();
          return true;
        });
  }

  /** Queues work that concerns this rank alone, and runs even after a failure. Any thread may. */
  void tidy(Runnable chore) {
    thread.execute(
        () -> {
          try {
            chore.run();
          } catch (RuntimeException | Error e) {
            fail(e);
          }
        });
  }

  /** Waits for an errand, and throws what made it fail. */
  <T> T await(CompletableFuture<T> errand) {
    long start = System.nanoTime();
    try {
      return watch(errand);
    } catch (InterruptedException _) {
      Thread.currentThread().interrupt();
      throw new CancellationException("Interrupted while waiting for the other ranks");
    } catch (ExecutionException e) {
      requireSound();
      throw new IllegalStateException(e);
    } finally {
      counters.waitNanos.addAndGet(System.nanoTime() - start);
    }
  }

  /** Waits for all that is queued, through interrupts and failures. */
  void awaitIdle() {
    if (thread.isShutdown()) {
      return;
    }
    CompletableFuture<Void> idle = CompletableFuture.runAsync(() -> {}, thread);
    while (!idle.thenApply(_ -> true)
        .completeOnTimeout(false, CYCLE_CHECK_MILLIS, MILLISECONDS)
        .join()) {
      checkForCycle();
    }
  }

  /** Ends the job over a fault that the user's thread has found, and throws the first failure. */
  void abort(RuntimeException fault) {
    fail(fault);
    requireSound();
  }

  void requireSound() {
    Throwable known = failure;
    if (known != null) {
      failureThrown = true;
      throw unchecked(known);
    }
  }

  /**
   * Has an errand wait for other leases. The local store cannot see that the user's thread may be
   * waiting for the errand in turn, so that thread runs a check of its own meanwhile.
   */
  <T> T blocked(Supplier<T> wait, Runnable check) {
    setCycleCheck(check);
    try {
      return wait.get();
    } finally {
      setCycleCheck(() -> {});
    }
  }

  private synchronized void setCycleCheck(Runnable check) {
    cycleCheck = check;
  }

  private synchronized void checkForCycle() {
    cycleCheck.run();
  }

  private <T> T watch(CompletableFuture<T> errand) throws InterruptedException, ExecutionException {
    while (true) {
      try {
        return errand.get(CYCLE_CHECK_MILLIS, MILLISECONDS);
      } catch (TimeoutException _) {
        checkForCycle();
      }
    }
  }

  /** Finishes the queue, and throws a failure that has not been thrown yet. */
  @Override
  public void close() {

    awaitIdle();
    thread.shutdown();
    if (!failureThrown) {
      requireSound();
    }
  }

  private <T> T run(Supplier<T> errand) {
    Throwable earlier = failure;
    if (earlier != null) {
      throw unchecked(earlier);
    }
    try {

      return errand.get();
    } catch (RuntimeException | Error e) {
      fail(e);
      throw e;
    }
  }

  private void fail(Throwable cause) {
    if (failure == null) {
      failure = cause;
      ranks.abort(cause);
    }
  }

  private static RuntimeException unchecked(Throwable cause) {
    if (cause instanceof Error error) {
      throw error;
    }
    return (RuntimeException) cause;
  }
}
