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
import dev.headroom.benchmarks.measure.Interleaved;
import dev.headroom.benchmarks.measure.Trial;
import dev.headroom.benchmarks.measure.Unit;
import dev.headroom.gpt2.Config;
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

/**
 * What sweeping a model's weights moves, when half of them fit on the device.
 *
 * <p>Generation gives the median token after the third, up to a full context. Threads that upload
 * catch up with one another, and then share what they fetch.
 */
final class SweepBenchmark {
  private static final int LEARNING_TOKENS = 3;
  private static final int THREADS = 4;

  private final Config config;
  private final long weightBytes;
  private final int sweeps;

  private SweepBenchmark(Trial trial) {
    config = StandardRun.config(trial);
    weightBytes = Float.BYTES * config.parameterCount();
    sweeps = trial.pick(30, 3);
  }

  private record Generated(List<Integer> tokens, double movedShare) {}

  static void run(Trial trial) {
    new SweepBenchmark(trial).measure(trial);
  }

  private void measure(Trial trial) {
    trial.note("on the host backend, with %s of weights", new ByteSize(weightBytes));
    Generated schedule = generate("schedule");
    Generated lru = generate("lru");
    if (!schedule.tokens().equals(lru.tokens())) {
      throw new IllegalStateException("The eviction policy changed the tokens");
    }
    trial.add(
        Figure.ratio("generate: share uploaded for each token", schedule.movedShare())
            .atMost(0.65)
            .beside("lru, with the same tokens", lru.movedShare(), Unit.RATIO));
    double alone = sweep("schedule", 1);
    trial.add(
        Figure.ratio("one thread: share uploaded for each sweep", alone)
            .beside("lru", sweep("lru", 1), Unit.RATIO));
    trial.add(
        Figure.ratio(
                "four staggered threads: share uploaded for each sweep", sweep("schedule", THREADS))
            .atMost(alone)
            .beside("lru", sweep("lru", THREADS), Unit.RATIO));
  }

  private Headroom open(String eviction) {
    return Headroom.builder()
        .backend("host")
        .deviceBudget(new ByteSize(weightBytes / 2))
        .eviction(eviction)
        .open();
  }

  private Generated generate(String eviction) {
    try (Headroom headroom = open(eviction);
        Model model = Model.fresh(headroom, config, 0, StandardRun.THREADS)) {
      int[] prompt = model.tokenizer().encode("ROMEO:\n");
      List<Generator.Step> steps = new ArrayList<>();
      try (Generator generator = model.generator(prompt, config.positions() - prompt.length)) {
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
      return new Generated(steps.stream().map(Generator.Step::token).toList(), moved / weightBytes);
    }
  }

  /** The share of the weights moved for each sweep of each thread, from a cold start. */
  private double sweep(String eviction, int threads) {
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
      return (double) statistics.bytesToDevice() / statistics.tensorBytes() / sweeps / threads;
    }
  }

  /**
   * Reads every weight on the device, as a kernel would, and lets the next thread start on the way.
   */
  private void sweep(
      Headroom headroom, List<Tensor> weights, int cue, CompletableFuture<Void> next) {
    try (DeviceStream stream = headroom.device().newStream()) {
      for (int i = 0; i < sweeps * weights.size(); i++) {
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

  private List<Tensor> matrices(Scope scope) {
    int width = config.width();
    SplittableRandom random = new SplittableRandom(0);
    List<Tensor> weights = new ArrayList<>();
    for (int layer = 0; layer < config.layers(); layer++) {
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
