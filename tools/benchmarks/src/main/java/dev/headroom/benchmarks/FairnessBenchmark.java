package dev.headroom.benchmarks;

import dev.headroom.Headroom;
import dev.headroom.Scope;
import dev.headroom.api.ByteSize;
import dev.headroom.api.DeviceStream;
import dev.headroom.api.ElementType;
import dev.headroom.api.Lease;
import dev.headroom.api.Shape;
import dev.headroom.api.Tensor;
import dev.headroom.backend.host.Host;
import dev.headroom.benchmarks.measure.Figure;
import dev.headroom.benchmarks.measure.Trial;
import dev.headroom.benchmarks.measure.Unit;
import dev.headroom.store.Store;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.concurrent.locks.LockSupport;
import java.util.stream.IntStream;

/**
 * How long threads wait for leases: in a crowd, and beside a thread that pages.
 *
 * <p>Each of the crowd's 100 threads keeps a lease for 4 ms, in a budget that holds ten. The pager
 * updates 256 MiB in a budget of 64 MiB, while its neighbour leases resident tensors every 0.5 ms.
 * Waits are timed for 5 seconds after 3 of warm-up. One that began in the warm-up counts from its
 * end, so a thread that starves throughout is not missed.
 */
final class FairnessBenchmark {
  private static final int CROWD = 100;
  private static final int SERVED = 10;
  private static final ByteSize CROWD_BUDGET = ByteSize.ofMebibytes(4);

  /** Ten fit in the budget, and eleven do not. */
  private static final long CROWD_TENSOR_BYTES = 400 << 10;

  private static final Duration HOLD = Duration.ofMillis(4);

  private static final ByteSize PAGING_BUDGET = ByteSize.ofMebibytes(64);
  private static final int PAGED_TENSORS = 32;
  private static final long PAGED_TENSOR_BYTES = 8 << 20;
  private static final int RESIDENT_TENSORS = 8;
  private static final long RESIDENT_TENSOR_BYTES = 64 << 10;

  /** Between a resident thread's leases, so that they sample the pager's work evenly. */
  private static final Duration PAUSE = Duration.ofNanos(500_000);

  private final Trial trial;

  private FairnessBenchmark(Trial trial) {
    this.trial = trial;
  }

  static void run(Trial trial) {
    FairnessBenchmark benchmark = new FairnessBenchmark(trial);
    benchmark.crowd();
    benchmark.besidePaging();
  }

  private void crowd() {
    AtomicInteger holders = new AtomicInteger();
    AtomicInteger mostHolders = new AtomicInteger();
    Runnable hold =
        () -> {
          mostHolders.accumulateAndGet(holders.incrementAndGet(), Math::max);
          LockSupport.parkNanos(HOLD.toNanos());
          holders.decrementAndGet();
        };
    try (Headroom headroom = open(CROWD_BUDGET);
        ExecutorService threads = Executors.newCachedThreadPool()) {
      List<User> users =
          IntStream.range(0, CROWD)
              .mapToObj(i -> new User(headroom, "user " + i, 1, CROWD_TENSOR_BYTES))
              .toList();
      Waits waits = newWaits();
      users.stream()
          .map(user -> CompletableFuture.runAsync(() -> user.loop(waits, hold, () -> {}), threads))
          .toList()
          .forEach(CompletableFuture::join);
      trial.add(
          Figure.ratio(
                  "%d threads, room for %d: longest wait over the median".formatted(CROWD, SERVED),
                  waits.seconds(1) / waits.seconds(0.5))
              .atMost(3)
              .beside("longest", waits.seconds(1), Unit.SECONDS)
              .beside("median", waits.seconds(0.5), Unit.SECONDS)
              .beside("leases", waits.count(), Unit.COUNT)
              .beside("most held at once", mostHolders.get(), Unit.COUNT));
    }
  }

  private void besidePaging() {
    Runnable pause = () -> LockSupport.parkNanos(PAUSE.toNanos());
    try (Headroom headroom = open(PAGING_BUDGET);
        ExecutorService threads = Executors.newCachedThreadPool()) {
      Store store = headroom.store();
      User pager = new User(headroom, "pager", PAGED_TENSORS, PAGED_TENSOR_BYTES);
      User resident = new User(headroom, "resident", RESIDENT_TENSORS, RESIDENT_TENSOR_BYTES);
      resident.tensors.forEach(tensor -> store.setKeepResident(tensor, true));
      Waits alone = newWaits();
      resident.loop(alone, () -> {}, pause);

      long before = store.statistics().bytesToDevice();
      Waits beside = newWaits();
      CompletableFuture<Void> paging =
          CompletableFuture.runAsync(
              () -> pager.loop(newWaits(), () -> {}, pager.stream::synchronize), threads);
      resident.loop(beside, () -> {}, pause);
      paging.join();
      trial.add(
          Figure.of(
                  "resident, beside one that pages: 99th percentile of acquire",
                  beside.seconds(0.99),
                  Unit.SECONDS)
              .atMost(2e-3)
              .beside("median", beside.seconds(0.5), Unit.SECONDS)
              .beside("longest", beside.seconds(1), Unit.SECONDS)
              .beside("99th percentile alone", alone.seconds(0.99), Unit.SECONDS)
              .beside(
                  "the pager uploaded",
                  (double) (store.statistics().bytesToDevice() - before),
                  Unit.BYTES));
    }
  }

  private Waits newWaits() {
    long start = System.nanoTime() + trial.pick(Duration.ofSeconds(3), Duration.ZERO).toNanos();
    return new Waits(
        start, start + trial.pick(Duration.ofSeconds(5), Duration.ofMillis(100)).toNanos());
  }

  private static Headroom open(ByteSize budget) {
    return Headroom.builder()
        .backend(Host.backend())
        .deviceBudget(budget)
        .hostBudget(ByteSize.ofMebibytes(512))
        .diskBudget(new ByteSize(0))
        .open();
  }

  /** A thread's scope, stream and tensors, which the runtime closes. */
  private static final class User {
    final DeviceStream stream;
    final List<Tensor> tensors = new ArrayList<>();
    private final Store store;

    User(Headroom headroom, String name, int count, long byteSize) {
      store = headroom.store();
      stream = headroom.device().newStream();
      Scope scope = headroom.newScope(name);
      for (int i = 0; i < count; i++) {
        Tensor tensor = scope.tensor("t" + i, ElementType.UINT8, Shape.of(byteSize));
        try (Lease lease = store.lease(stream).write(tensor).acquire()) {
          stream.device().transfer().fill(stream, lease.memory(tensor), 0, byteSize, (byte) 1);
        }
        tensors.add(tensor);
      }
      stream.synchronize();
    }

    /** Updates its tensors in turn, at least once, until the waits' time is up. */
    void loop(Waits waits, Runnable whileHeld, Runnable between) {
      int turn = 0;
      do {
        Tensor tensor = tensors.get(turn++ % tensors.size());
        long asked = System.nanoTime();
        try (Lease lease = store.lease(stream).update(tensor).acquire()) {
          waits.add(asked, System.nanoTime());
          stream.device().transfer().fill(stream, lease.memory(tensor), 0, 1, (byte) turn);
          whileHeld.run();
        }
        between.run();
      } while (!waits.isOver(System.nanoTime()));
    }
  }
}
