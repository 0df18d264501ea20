package dev.headroom.benchmarks;

import dev.headroom.Headroom;
import dev.headroom.api.Backend;
import dev.headroom.api.ByteSize;
import dev.headroom.benchmarks.measure.Figure;
import dev.headroom.benchmarks.measure.Interleaved;
import dev.headroom.benchmarks.measure.Trial;
import dev.headroom.benchmarks.measure.Unit;
import dev.headroom.checkpoint.CheckpointPolicy;
import dev.headroom.cli.Backends;
import dev.headroom.gpt2.Trainer;
import dev.headroom.gpt2.TrainingOptions;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.stream.IntStream;

/**
 * The policy {@code auto} against offloading and recomputing, at batch 16 in a quarter of the
 * memory.
 *
 * <p>A figure is the median step from the fourth on, and the ratio is the median over rounds.
 */
final class CheckpointBenchmark {
  private static final int BATCH = 16;

  /** Two are timed stage by stage, and the store learns the final schedule in the third. */
  private static final int WARM_UP_STEPS = 3;

  private static final int STEPS = 5;

  /** Two ways to offload, the first by the store's own eviction, and two ways to recompute. */
  private static final List<String> POLICIES =
      List.of("auto", "none", "offload", "basic", "optimal");

  private CheckpointBenchmark() {}

  static void run(Trial trial) {
    Backend host = Backends.named("host");
    ByteSize quarter = new ByteSize(StandardRun.unbudgetedPeak(trial, host, BATCH) / 4);
    trial.note("on the host backend, at batch %d in %s", BATCH, quarter);
    trial.simulated("the link of 100 MB/s, by pacing the host backend's copies");
    compare(trial, "unpaced", host, quarter);
    compare(trial, "100 MB/s", host.withOptions(Map.of("link-rate", "100000000")), quarter);
  }

  private static void compare(Trial trial, String link, Backend backend, ByteSize budget) {
    List<StandardRun> runs = new ArrayList<>();
    try {
      for (String policy : POLICIES) {
        runs.add(
            new StandardRun(
                trial,
                Headroom.builder().backend(backend).deviceBudget(budget),
                BATCH,
                TrainingOptions.defaults().withCheckpointing(CheckpointPolicy.named(policy))));
      }
      Interleaved times = trial.interleave(WARM_UP_STEPS, STEPS, runs);
      if (runs.stream().map(run -> run.steps.getLast().loss()).distinct().count() > 1) {
        throw new IllegalStateException("The policies gave different losses");
      }
      for (int i = 0; i < runs.size(); i++) {
        Trainer.Step last = runs.get(i).steps.getLast();
        trial.add(
            Figure.of(
                    "%s: a step under %s".formatted(link, POLICIES.get(i)),
                    times.seconds(i),
                    Unit.SECONDS)
                .beside("recomputed stages", (double) last.recomputedStages(), Unit.COUNT)
                .beside("to the device", (double) last.bytesToDevice(), Unit.BYTES)
                .beside("from it", (double) last.bytesFromDevice(), Unit.BYTES));
      }
      double overBest =
          IntStream.range(1, runs.size())
              .mapToDouble(other -> times.ratio(0, other))
              .max()
              .orElseThrow();
      trial.add(Figure.ratio(link + ": auto over the best of the others", overBest).atMost(1.10));
    } finally {
      runs.forEach(StandardRun::close);
    }
  }
}
