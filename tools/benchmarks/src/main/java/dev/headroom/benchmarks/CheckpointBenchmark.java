package dev.headroom.benchmarks;

import dev.headroom.Headroom;
import dev.headroom.api.Backend;
import dev.headroom.api.ByteSize;
import dev.headroom.checkpoint.CheckpointPolicy;
import dev.headroom.cli.Backends;
import dev.headroom.gpt2.Trainer;
import dev.headroom.gpt2.TrainingOptions;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.stream.IntStream;

/**
 * The policy {@code auto} against offloading and recomputing, at batch 16 in a quarter of the
 * memory.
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

  static void run(Report report, Path text) {
    Backend host = Backends.named("host");
    ByteSize quarter;
    try (StandardRun free =
        new StandardRun(
            Headroom.builder().backend(host), text, BATCH, TrainingOptions.defaults())) {
      Interleaved.run(1, 1, List.of(free));
      quarter = new ByteSize(free.peak().bytes() / 4);
    }
    report.heading("checkpoint, on the host backend in %s, unpaced".formatted(quarter));
    compare(report, host, quarter, text);
    report.heading("checkpoint, with a simulated link of 100 MB/s");
    compare(report, host.withOptions(Map.of("link-rate", "100000000")), quarter, text);
  }

  private static void compare(Report report, Backend backend, ByteSize budget, Path text) {
    List<StandardRun> runs = new ArrayList<>();
    try {
      for (String policy : POLICIES) {
        runs.add(
            new StandardRun(
                Headroom.builder().backend(backend).deviceBudget(budget),
                text,
                BATCH,
                TrainingOptions.defaults().withCheckpointing(CheckpointPolicy.named(policy))));
      }
      Interleaved times = Interleaved.run(WARM_UP_STEPS, STEPS, List.copyOf(runs));
      if (runs.stream().map(run -> run.steps.getLast().loss()).distinct().count() > 1) {
        throw new IllegalStateException("The policies gave different losses");
      }
      for (int i = 0; i < runs.size(); i++) {
        Trainer.Step last = runs.get(i).steps.getLast();
        report.line(
            "%-8s %.2f s a step, recomputing %d stages, moving %s in and %s out",
            POLICIES.get(i),
            times.seconds(i),
            last.recomputedStages(),
            new ByteSize(last.bytesToDevice()),
            new ByteSize(last.bytesFromDevice()));
      }
      report.line(
          "auto over the best of the others: %.2f (goal: at most 1.10)",
          IntStream.range(1, runs.size())
              .mapToDouble(other -> times.ratio(0, other))
              .max()
              .orElseThrow());
    } finally {
      runs.forEach(StandardRun::close);
    }
  }
}
