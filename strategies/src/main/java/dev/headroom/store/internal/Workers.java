package dev.headroom.store.internal;

import java.util.concurrent.CompletableFuture;
import java.util.concurrent.CompletionException;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.LinkedBlockingQueue;
import java.util.concurrent.ThreadPoolExecutor;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.atomic.AtomicInteger;
import org.jspecify.annotations.Nullable;

/** The store's threads, which exist only while they have work. */
final class Workers {
  private static final long IDLE_SECONDS = 5;

  /** Apart, so that a load never queues behind a copy that is waiting for kernels. */
  final ExecutorService loads = newPool("load", Staging.SLOT_COUNT);

  final ExecutorService copies = newPool("copy", Staging.SLOT_COUNT);
  final ExecutorService spills = newPool("spill", 1);
  final ExecutorService waits = newPool("wait", 1);
  private final ExecutorService errands = newPool("errand", Staging.SLOT_COUNT);
  private final Monitor monitor;

  Workers(Monitor monitor) {
    this.monitor = monitor;
  }

  /** Has a worker do I/O for a caller, whose interrupt must not reach it, and gives up the lock. */
  void runForCaller(Runnable job, TierCounters stalled) {
    long start = System.nanoTime();
    try {
      monitor.unlocked(() -> CompletableFuture.runAsync(job, errands).join());
    } catch (CompletionException e) {
      throw e.getCause() instanceof RuntimeException cause ? cause : e;
    } finally {
      stalled.stalledSince(start);
    }
  }

  /** Lets the threads end. The caller has waited for their work, and may be one of them. */
  void shutDown() {
    loads.shutdown();
    copies.shutdown();
    spills.shutdown();
    waits.shutdown();
    errands.shutdown();
  }

  private static ExecutorService newPool(String job, int threads) {
    AtomicInteger made = new AtomicInteger();
    ThreadPoolExecutor pool =
        new ThreadPoolExecutor(
            threads,
            threads,
            IDLE_SECONDS,
            TimeUnit.SECONDS,
            new LinkedBlockingQueue<>(),
            work -> new Worker(work, "headroom-" + job + "-" + made.getAndIncrement())) {
          @Override
          protected void beforeExecute(Thread worker, Runnable task) {
            ((Worker) worker).setHasJob(true);
          }

          @Override
          protected void afterExecute(Runnable task, @Nullable Throwable failure) {
            ((Worker) Thread.currentThread()).setHasJob(false);
          }
        };
    pool.allowCoreThreadTimeOut(true);
    return pool;
  }
}
