package dev.headroom.it.simulation;

import static dev.headroom.it.simulation.Bench.KIB;
import static org.assertj.core.api.Assertions.assertThat;

import dev.headroom.Scope;
import dev.headroom.api.Lease;
import dev.headroom.api.Tensor;
import dev.headroom.pool.AllocationMode;
import dev.headroom.pool.Layout;
import dev.headroom.pool.Lifetime;
import dev.headroom.pool.StaticPlan;
import dev.headroom.store.Source;
import dev.headroom.store.Store;
import java.time.Duration;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.Map;
import java.util.SplittableRandom;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.Semaphore;
import java.util.concurrent.TimeUnit;
import java.util.stream.Stream;
import org.junit.jupiter.api.Timeout;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.EnumSource;
import org.junit.jupiter.params.provider.ValueSource;

/**
 * Things are closed while threads use them. The simulated device reports any use of freed memory,
 * and whatever is left open.
 */
@Timeout(120)
class ClosingTest {
  private static final int ROUNDS = 8 * Integer.getInteger(Races.LONG_RUN, 1);
  private static final int THREADS = 4;
  private static final int BYTES = 8 * KIB;

  enum Closed {
    RUNTIME,
    SCOPE,
    STREAM,
    TENSORS
  }

  @ParameterizedTest
  @EnumSource(Closed.class)
  void usersAreToldThatItIsClosedAndEverythingComesBack(Closed what) {
    for (int round = 0; round < ROUNDS; round++) {
      try (Bench bench = new Bench(8 * BYTES, 256 * KIB)) {
        Workshop shop = new Workshop(bench);
        SplittableRandom seeds = new SplittableRandom(round);
        List<CompletableFuture<IllegalStateException>> users =
            Stream.generate(seeds::split).limit(THREADS).map(shop::startUser).toList();
        shop.steps.acquireUninterruptibly(seeds.nextInt(100));

        closeOnceNoLeaseIsOpen(
            switch (what) {
              case RUNTIME -> bench.runtime::close;
              case SCOPE -> bench.scope::close;
              case STREAM -> bench.stream::close;
              case TENSORS -> () -> shop.tensors.forEach(Tensor::close);
            });

        users.forEach(user -> assertThat(user.join()).hasMessageMatching(".*(closed|freed).*"));
        bench.scope.close();
        bench.runtime.pool().clear();
        assertThat(bench.device.held().deviceBytes()).isZero();
        assertThat(bench.store.statistics().host().storedBytes()).isZero();
      }
    }
  }

  private static void closeOnceNoLeaseIsOpen(Runnable close) {
    while (true) {
      try {
        close.run();
        return;
      } catch (IllegalStateException e) {
        assertThat(e).hasMessageContaining("has a lease open");
      }
    }
  }

  /** The zeros would land in memory that has gone back to the driver. */
  @ParameterizedTest
  @ValueSource(booleans = {false, true})
  void closingWaitsForZerosThatAreAboutToBeEnqueued(boolean planned) {
    try (Bench bench = new Bench(8 * BYTES, 64 * KIB)) {
      StaticPlan plan = bench.scope.recordPlan(Duration.ZERO, bench.stream);
      bench.device.beforeFill =
          () ->
              CompletableFuture.runAsync(bench.runtime::close, Thread::startVirtualThread)
                  .completeOnTimeout(null, 200, TimeUnit.MILLISECONDS)
                  .join();

      var _ =
          planned
              ? plan.zeroedBuffer(BYTES, bench.stream)
              : bench.scope.zeroedBuffer(BYTES, bench.stream);
    }
  }

  /** More tensors than fit, and every kind of call on them. */
  private static final class Workshop {
    final Semaphore steps = new Semaphore(0);
    final List<Tensor> tensors = new ArrayList<>();
    private final Bench bench;
    private final StaticPlan plan;

    Workshop(Bench bench) {
      this.bench = bench;
      for (int i = 0; i < 10; i++) {
        tensors.add(bench.encodedZeros("t" + i, BYTES));
      }
      List<Lifetime> step = List.of(new Lifetime(0, 1, KIB));
      plan = bench.scope.plan(Layout.solve(step, bench.device, Duration.ZERO), bench.stream);
    }

    /** Works until it is refused, and gives the refusal. */
    CompletableFuture<IllegalStateException> startUser(SplittableRandom random) {
      return CompletableFuture.supplyAsync(
          () -> {
            try {
              while (true) {
                step(random);
                steps.release();
              }
            } catch (IllegalStateException e) {
              return e;
            } finally {
              steps.release(100);
            }
          },
          Thread.ofPlatform().daemon()::start);
    }

    private void step(SplittableRandom random) {
      Tensor tensor = tensors.get(random.nextInt(tensors.size()));
      Store store = bench.store;
      SimulatedStream stream = bench.stream;
      switch (random.nextInt(12)) {
        case 0, 1 -> {
          try (Lease lease = store.lease(stream).update(tensor).acquire()) {
            bench.device.fill(stream, lease.memory(tensor), 0, BYTES, (byte) 0);
          }
        }
        case 2 -> store.leaseOnHost().read(tensor).acquire().close();
        case 3 -> store.copyIn(Source.of(new byte[BYTES]), tensor).join();
        case 4 -> assertThat(Arrays.mismatch(bench.contents(tensor), new byte[BYTES])).isNegative();
        case 5 -> store.prefetch(List.of(tensor));
        case 6 -> store.spill(tensor).join();
        case 7 -> bench.scope.zeroedBuffer(random.nextLong(2) * KIB, stream).close();
        case 8 -> {
          plan.zeroedBuffer(KIB, stream).close();
          plan.nextStep();
        }
        case 9 -> {
          try (Scope own = bench.runtime.newScope("own")) {
            own.declare(Map.of(0, (long) KIB), AllocationMode.EAGER, stream).get(0);
            own.unifiedBuffer(KIB, stream);
          }
        }
        case 10 -> bench.runtime.pool().clear();
        default -> bench.runtime.diagnostics().held();
      }
    }
  }
}
