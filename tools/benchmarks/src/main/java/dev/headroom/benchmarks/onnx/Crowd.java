package dev.headroom.benchmarks.onnx;

import ai.onnxruntime.OrtException;
import ai.onnxruntime.OrtSession;
import dev.headroom.Headroom;
import dev.headroom.api.ByteSize;
import dev.headroom.api.OutOfBudgetException;
import dev.headroom.benchmarks.measure.Figure;
import dev.headroom.benchmarks.measure.Unit;
import dev.headroom.onnxruntime.OnnxSession;
import dev.headroom.store.StoreStatistics;
import java.nio.ByteBuffer;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.Random;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.stream.IntStream;

/**
 * Eight threads run any session for five minutes, on inputs of random lengths. One input in ten is
 * three full rows, which is too much for the budget.
 */
final class Crowd {
  private static final int THREADS = 8;
  private static final int LONGEST = 512;
  private static final int CASES_FOR_EACH_LARGE = 10;
  private static final int LARGE_BATCH = 3;

  private record Case(
      OnnxSession session, Query query, List<ByteBuffer> expected, boolean fitsAlone) {}

  private final List<Case> cases = new ArrayList<>();
  private final AtomicInteger right = new AtomicInteger();
  private final AtomicInteger wrong = new AtomicInteger();
  private final AtomicInteger refused = new AtomicInteger();
  private final AtomicInteger wronglyRefused = new AtomicInteger();

  private Crowd() {}

  static void measure(Fleet fleet) throws OrtException {
    Crowd crowd = new Crowd();
    try (Headroom headroom = fleet.runtime().open();
        BackendMeter meter = new BackendMeter(headroom.device())) {
      List<OnnxSession> paged = fleet.allPaged(headroom);
      for (int i = 0; i < Fleet.SESSIONS; i++) {
        crowd.prepare(fleet, i, paged.get(i));
      }
      crowd.runFor(fleet.trial.pick(Duration.ofMinutes(5), Duration.ofSeconds(1)));
      crowd.cases.forEach(one -> one.query.close());
      paged.forEach(OnnxSession::close);
      headroom.pool().trim(new ByteSize(0));
      StoreStatistics left = headroom.store().statistics();
      long held =
          meter.heldBytes()
              + left.tensorBytes()
              + left.host().storedBytes()
              + left.disk().storedBytes();
      fleet.trial.add(
          Figure.of("runs with a wrong output", crowd.wrong.get(), Unit.COUNT)
              .atMost(0)
              .beside("right", crowd.right.get(), Unit.COUNT)
              .beside("refused as too large", crowd.refused.get(), Unit.COUNT));
      fleet.trial.add(
          Figure.of("runs refused that fit when alone", crowd.wronglyRefused.get(), Unit.COUNT)
              .atMost(0));
      fleet.trial.add(meter.peak(fleet.budget));
      fleet.trial.add(
          Figure.of("held on any tier after closing", (double) held, Unit.BYTES).atMost(0));
    }
  }

  private void prepare(Fleet fleet, int index, OnnxSession paged) throws OrtException {
    Random random = new Random(index);
    try (OrtSession stock = Fleet.stock(fleet.model(index))) {
      for (int i = 0; i < fleet.trial.pick(2 * CASES_FOR_EACH_LARGE, 2); i++) {
        Query query =
            i % CASES_FOR_EACH_LARGE == 0
                ? new Query(paged.inputInfo(), LARGE_BATCH, LONGEST, random)
                : new Query(paged.inputInfo(), 1, 1 + random.nextInt(LONGEST), random);
        cases.add(new Case(paged, query, query.ask(stock), fits(query, paged)));
      }
    }
  }

  private static boolean fits(Query query, OnnxSession paged) throws OrtException {
    try {
      var _ = query.ask(paged);
      return true;
    } catch (OutOfBudgetException _) {
      return false;
    }
  }

  private void runFor(Duration time) {
    long end = System.nanoTime() + time.toNanos();
    try (ExecutorService threads = Executors.newFixedThreadPool(THREADS)) {
      IntStream.range(0, THREADS)
          .mapToObj(seed -> CompletableFuture.runAsync(() -> work(new Random(seed), end), threads))
          .toList()
          .forEach(CompletableFuture::join);
    }
  }

  private void work(Random random, long end) {
    do {
      Case one = cases.get(random.nextInt(cases.size()));
      try {
        (one.query.ask(one.session).equals(one.expected) ? right : wrong).incrementAndGet();
      } catch (OutOfBudgetException _) {
        (one.fitsAlone ? wronglyRefused : refused).incrementAndGet();
      } catch (OrtException e) {
        throw new IllegalStateException(e.getMessage(), e);
      }
    } while (System.nanoTime() - end < 0);
  }
}
