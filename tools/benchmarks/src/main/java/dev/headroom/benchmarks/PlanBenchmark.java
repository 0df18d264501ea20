package dev.headroom.benchmarks;

import dev.headroom.api.ByteSize;
import dev.headroom.checkpoint.Chain;
import dev.headroom.checkpoint.CheckpointPolicy;
import dev.headroom.checkpoint.Schedule;
import java.util.List;
import java.util.SplittableRandom;
import java.util.stream.IntStream;

/** How long the planners take on long chains of unequal stages. */
final class PlanBenchmark {
  private static final int[] BUDGET_PERCENTS = {90, 50, 10};

  private PlanBenchmark() {}

  static void run(Report report) {
    report.heading("plan, in a heap of at most " + new ByteSize(Runtime.getRuntime().maxMemory()));
    time(report, 100, 1);
    time(report, 1000, 30);
  }

  /** With no warm-up, since a program plans once. */
  private static void time(Report report, int stages, int goalSeconds) {
    Chain chain = randomChain(stages);
    long all = CheckpointPolicy.named("none").schedule(chain, 0).peakBytes();
    for (String name : List.of("optimal", "auto")) {
      CheckpointPolicy policy = CheckpointPolicy.named(name);
      double slowest =
          IntStream.of(BUDGET_PERCENTS)
              .mapToDouble(
                  percent ->
                      Interleaved.timed(
                              () -> Schedule.plan(policy, chain, new ByteSize(all / 100 * percent)))
                          .getAsDouble())
              .max()
              .orElseThrow();
      report.line(
          "%s, %d stages: %.2f s at the slowest of three budgets (goal: under %d)",
          name, stages, slowest, goalSeconds);
    }
  }

  private static Chain randomChain(int stages) {
    SplittableRandom random = new SplittableRandom(stages);
    Chain.Builder chain = Chain.builder();
    for (int i = 1; i <= stages; i++) {
      chain.stage(
          "stage " + i,
          random.nextDouble(0.001, 0.02),
          random.nextLong(1 << 20, 32 << 20),
          random.nextLong(300 << 20));
    }
    return chain.build().withLinkRates(1e10, 1e10);
  }
}
