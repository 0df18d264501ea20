package dev.headroom.benchmarks;

import com.google.gson.JsonObject;
import dev.headroom.api.ByteSize;
import dev.headroom.benchmarks.measure.Commands;
import dev.headroom.benchmarks.measure.Figure;
import dev.headroom.benchmarks.measure.Interleaved;
import dev.headroom.benchmarks.measure.Trial;
import dev.headroom.benchmarks.measure.Unit;
import dev.headroom.checkpoint.Chain;
import dev.headroom.checkpoint.CheckpointPolicy;
import dev.headroom.checkpoint.Schedule;
import java.nio.file.Path;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.SplittableRandom;

/**
 * What the planners find for recorded chains, and how long they take on long ones.
 *
 * <p>The long ones are two random chains at three budgets, planned by {@code optimal} and {@code
 * auto} in a heap of 1 GiB, with no warm-up.
 */
final class PlanBenchmark {
  private static final int[] BUDGET_PERCENTS = {90, 50, 10};
  private static final int[] CHAIN_PERCENTS = {70, 50, 35, 25};
  private static final Map<String, List<Double>> EXTRA_WORK_GOALS =
      Map.of("resnet50", List.of(0.14, 0.29, 0.45, 0.70), "gpt2", List.of(0.20, 0.34, 0.46, 0.62));

  private PlanBenchmark() {}

  static void chains(Trial trial) {
    trial.options().inputs("chains").forEach((name, file) -> chain(trial, name, file));
  }

  private static void chain(Trial trial, String name, Path file) {
    List<Double> goals = EXTRA_WORK_GOALS.get(name);
    for (int i = 0; i < CHAIN_PERCENTS.length; i++) {
      String share = CHAIN_PERCENTS[i] + "%";
      Optional<JsonObject> plan = Commands.tryRun("plan --policy optimal --budget " + share, file);
      Figure figure =
          Figure.ratio(
              "%s in %s of its memory: extra forward passes".formatted(name, share),
              plan.map(json -> json.get("extra_work").getAsDouble()).orElse(Double.NaN));
      if (plan.isPresent()) {
        figure =
            figure
                .beside("peak", plan.get().get("peak_bytes").getAsDouble(), Unit.BYTES)
                .beside("budget", plan.get().get("budget_bytes").getAsDouble(), Unit.BYTES);
      }
      trial.add(goals == null ? figure : figure.atMost(goals.get(i)));
    }
  }

  static void run(Trial trial) {
    trial.note("in a heap of at most %s", new ByteSize(Runtime.getRuntime().maxMemory()));
    time(trial, trial.pick(100, 10), 1);
    time(trial, trial.pick(1000, 40), 30);
  }

  /** With no warm-up, since a program plans once. */
  private static void time(Trial trial, int stages, int goalSeconds) {
    for (String name : List.of("optimal", "auto")) {
      CheckpointPolicy policy = CheckpointPolicy.named(name);
      double slowest = 0;
      for (Chain chain : List.of(randomChain(stages, false), randomChain(stages, true))) {
        long all = CheckpointPolicy.named("none").schedule(chain, 0).peakBytes();
        for (int percent : trial.pick(BUDGET_PERCENTS, new int[] {90, 70, 50})) {
          ByteSize budget = new ByteSize(all / 100 * percent);
          slowest =
              Math.max(
                  slowest,
                  Interleaved.timed(() -> Schedule.plan(policy, chain, budget)).getAsDouble());
        }
      }
      trial.add(
          Figure.of(
                  "%s, %d stages: the slowest of six plans".formatted(name, stages),
                  slowest,
                  Unit.SECONDS)
              .atMost(goalSeconds));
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
