package dev.headroom.benchmarks;

import dev.headroom.api.ByteSize;
import dev.headroom.checkpoint.Chain;
import dev.headroom.checkpoint.CheckpointPolicy;
import dev.headroom.checkpoint.Schedule;
import java.util.List;
import java.util.SplittableRandom;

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
    for (String name : List.of("optimal", "auto")) {
      CheckpointPolicy policy = CheckpointPolicy.named(name);
      double slowest = 0;
      for (Chain chain : List.of(randomChain(stages, false), randomChain(stages, true))) {
        long all = CheckpointPolicy.named("none").schedule(chain, 0).peakBytes();
        for (int percent : BUDGET_PERCENTS) {
          ByteSize budget = new ByteSize(all / 100 * percent);
          slowest =
              Math.max(
                  slowest,
                  Interleaved.timed(() -> Schedule.plan(policy, chain, budget)).getAsDouble());
        }
      }
      report.line(
          "%s, %d stages: %.2f s at the slowest (goal: under %d)",
          name, stages, slowest, goalSeconds);
    }
  }

  /** Costs in proportion to sizes are the hard case, since then no choice beats another. */
  private static Chain randomChain(int stages, boolean isProportional) {
    SplittableRandom random = new SplittableRandom(stages);
    Chain.Builder chain = Chain.builder();
    for (int i = 1; i <= stages; i++) {
      long saved = random.nextLong(300 << 20);
      double cost = isProportional ? saved / 2e10 : random.nextDouble(0.001, 0.02);
      chain.stage("stage " + i, cost, random.nextLong(1 << 20, 32 << 20), saved);
    }
    return chain.build().withLinkRates(1e10, 1e10);
  }
}
