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
import dev.headroom.gpt2.Generator;
import dev.headroom.gpt2.Model;
import dev.headroom.store.Source;
import dev.headroom.store.StoreStatistics;
import java.lang.foreign.MemorySegment;
import java.util.ArrayList;
import java.util.List;
import java.util.SplittableRandom;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.zip.CRC32C;

/** What sweeping a model's weights moves, when half of them fit on the device. */
final class SweepBenchmark {
  private static final long WEIGHT_BYTES = Float.BYTES * StandardRun.CONFIG.parameterCount();
  private static final int LEARNING_TOKENS = 3;
  private static final int THREADS = 4;
  private static final int SWEEPS = 30;

  private SweepBenchmark() {}

  private record Generated(List<Integer> tokens, double movedShare) {}

  static void run(Report report) {
    report.heading(
        "sweep, on the host backend with a budget of half of %s of weights"
            .formatted(new ByteSize(WEIGHT_BYTES)));
    Generated schedule = generate("schedule");
    Generated lru = generate("lru");
    if (!schedule.tokens().equals(lru.tokens())) {
      throw new IllegalStateException("The eviction policy changed the tokens");
    }
    report.line(
        "generate, weights moved for each token: schedule %.3f, lru %.3f, with the same tokens",
        schedule.movedShare(), lru.movedShare());
    for (int threads : new int[] {1, THREADS}) {
      report.line(
          "%d %s, weights moved for each sweep: schedule %.3f, lru %.3f",
          threads,
          threads == 1 ? "thread" : "staggered threads",
          sweep("schedule", threads),
          sweep("lru", threads));
    }
  }

  private static Headroom open(String eviction) {
    return Headroom.builder()
        .backend("host")
        .deviceBudget(new ByteSize(WEIGHT_BYTES / 2))
        .eviction(eviction)
        .open();
  }

  private static Generated generate(String eviction) {
    try (Headroom headroom = open(eviction);
        Model model = Model.fresh(headroom, StandardRun.CONFIG, 0, StandardRun.THREADS)) {
      int[] prompt = model.tokenizer().encode("ROMEO:\n");
      List<Generator.Step> steps = new ArrayList<>();
      try (Generator generator =
          model.generator(prompt, StandardRun.CONFIG.positions() - prompt.length)) {
        while (generator.hasNext()) {
          steps.add(generator.next());
        }
      }
      double moved =
          Interleaved.median(
              steps.stream()
                  .skip(LEARNING_TOKENS)
                  .mapToDouble(Generator.Step::bytesToDevice)
                  .toArray());
      return new Generated(
          steps.stream().map(Generator.Step::token).toList(), moved / WEIGHT_BYTES);
    }
  }

  /** The share of the weights moved for each sweep of each thread, from a cold start. */
  private static double sweep(String eviction, int threads) {
    try (Headroom headroom = open(eviction);
        ExecutorService pool = Executors.newFixedThreadPool(threads)) {
      List<Tensor> weights = matrices(headroom.newScope("weights"));
      List<CompletableFuture<Void>> sweepers = new ArrayList<>();
      CompletableFuture<Void> start = CompletableFuture.completedFuture(null);
      for (int i = 0; i < threads; i++) {
        CompletableFuture<Void> next = new CompletableFuture<>();
        sweepers.add(
            start
                .thenRunAsync(
                    () -> sweep(headroom, weights, weights.size() / threads - 1, next), pool)
                .whenComplete((_, _) -> next.complete(null)));
        start = next;
      }
      sweepers.forEach(CompletableFuture::join);
      StoreStatistics statistics = headroom.store().statistics();
      return (double) statistics.bytesToDevice() / statistics.tensorBytes() / SWEEPS / threads;
    }
  }

  /**
   * Reads every weight on the device, as a kernel would, and lets the next thread start on the way.
   */
  private static void sweep(
      Headroom headroom, List<Tensor> weights, int cue, CompletableFuture<Void> next) {
    try (DeviceStream stream = headroom.device().newStream()) {
      for (int i = 0; i < SWEEPS * weights.size(); i++) {
        Tensor weight = weights.get(i % weights.size());
        try (Lease lease = headroom.store().lease(stream).read(weight).acquire()) {
          MemorySegment memory = Host.segment(lease, weight);
          Host.launch(stream, () -> new CRC32C().update(memory.asByteBuffer()));
        }
        stream.synchronize();
        if (i == cue) {
          next.complete(null);
        }
      }
    }
  }

  private static List<Tensor> matrices(Scope scope) {
    int width = StandardRun.CONFIG.width();
    SplittableRandom random = new SplittableRandom(0);
    List<Tensor> weights = new ArrayList<>();
    for (int layer = 0; layer < StandardRun.CONFIG.layers(); layer++) {
      for (int columns : new int[] {3 * width, width, 4 * width, 4 * width}) {
        Tensor weight =
            scope.tensor("w" + weights.size(), ElementType.FLOAT32, Shape.of(width, columns));
        scope
            .store()
            .copyIn(Source.of(random.ints((long) width * columns).toArray()), weight)
            .join();
        weights.add(weight);
      }
    }
    return weights;
  }
}
