package dev.headroom.shard.internal;

import dev.headroom.shard.Communicator;
import java.util.concurrent.CancellationException;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.ExecutionException;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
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

  private final ExecutorService thread;
  private final Communicator ranks;
  private final Counters counters;
  private volatile @Nullable Throwable failure;
  private volatile boolean awaited;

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
    awaited = true;
    try {
      return errand.get();
    } catch (InterruptedException _) {
      Thread.currentThread().interrupt();
      throw new CancellationException("Interrupted while waiting for the other ranks");
    } catch (ExecutionException e) {
      requireSound();
      throw new IllegalStateException(e);
    } finally {
      awaited = false;
      counters.waitNanos.addAndGet(System.nanoTime() - start);
    }
  }

  /** Waits for all that is queued, through interrupts and failures. */
  void awaitIdle() {
    if (!thread.isShutdown()) {
      awaited = true;
      CompletableFuture.runAsync(() -> {}, thread).join();
      awaited = false;
    }
  }

  void requireSound() {
    Throwable known = failure;
    if (known != null) {
      failureThrown = true;
      throw unchecked(known);
    }
  }

  /** Whether the user's thread is waiting for this one. */
  boolean isAwaited() {
    return awaited;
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
