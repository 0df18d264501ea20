package dev.headroom.benchmarks;

import dev.headroom.Headroom;
import dev.headroom.api.ByteSize;
import dev.headroom.gpt2.Model;
import dev.headroom.gpt2.Trainer;
import dev.headroom.shard.Communicator;
import dev.headroom.shard.Job;
import dev.headroom.shard.ShardedStore;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.function.DoubleSupplier;
import java.util.stream.IntStream;

/**
 * The standard run on ranks of one thread each, beside one such rank. The ranks are two threads, or
 * the processes of the launcher that started it.
 */
final class RanksBenchmark {
  /** The compiler needs a core of its own for about this long, and the ranks leave it none. */
  private static final int WARM_UP_STEPS = 15;

  private static final int STEPS = 15;
  private static final int BATCH = 4;
  private static final ByteSize AMPLE = ByteSize.parse("1GiB");

  private RanksBenchmark() {}

  static void run(Report report, Path text) {
    try (Job job = Job.join(Job.launchedRank().isPresent() ? 1 : 2)) {
      job.run(rank -> measure(report, text, rank, job.provider()));
    }
  }

  private static boolean measure(Report report, Path text, Communicator rank, String provider) {
    // Only rank 0 steps the lone model, and a model takes no memory until it is used.
    try (Headroom own = open();
        Model whole = Model.fresh(own, StandardRun.CONFIG, 0, 1);
        Trainer alone = trainer(whole, text);
        Headroom shared = open();
        ShardedStore sharded = ShardedStore.builder(shared, rank).open();
        Model part = Model.fresh(sharded, StandardRun.CONFIG, 0, 1);
        Trainer together = trainer(part, text)) {
      List<Trainer.Step> lone = new ArrayList<>();
      List<Trainer.Step> joint = new ArrayList<>();
      DoubleSupplier oneRank =
          () -> {
            double seconds = rank.rank() == 0 ? step(alone, lone) : 0;
            sharded.endPass();
            return seconds;
          };
      Interleaved times =
          Interleaved.run(WARM_UP_STEPS, STEPS, List.of(oneRank, () -> step(together, joint)));
      if (rank.rank() == 0) {
        report.heading(
            "ranks, %s, where rank 0 may use %d cores"
                .formatted(provider, Runtime.getRuntime().availableProcessors()));
        report.line(
            "one rank: %.3f s a step, %.3f s of it in kernels",
            times.seconds(0), kernelSeconds(lone));
        report.line(
            "%d ranks: %.3f s a step, %.3f s of it in rank 0's kernels; losses differ by at most %.1e",
            rank.size(), times.seconds(1), kernelSeconds(joint), largestDifference(lone, joint));
        report.line(
            "speed over one rank: %.2f (goal for two ranks: at least 1.6)", times.ratio(0, 1));
      }
    }
    return true;
  }

  private static Headroom open() {
    return Headroom.builder().backend("host").deviceBudget(AMPLE).hostBudget(AMPLE).open();
  }

  private static Trainer trainer(Model model, Path text) {
    return model.trainer(
        model.tokenizer().read(List.of(text)), BATCH, model.config().positions(), 1e-3);
  }

  private static double step(Trainer trainer, List<Trainer.Step> done) {
    done.add(trainer.step());
    return done.getLast().seconds();
  }

  private static double kernelSeconds(List<Trainer.Step> steps) {
    return Interleaved.median(
        steps.stream()
            .skip(WARM_UP_STEPS)
            .mapToDouble(step -> step.seconds() - step.stallSeconds())
            .toArray());
  }

  private static double largestDifference(List<Trainer.Step> one, List<Trainer.Step> other) {
    return IntStream.range(0, one.size())
        .mapToDouble(i -> Math.abs(one.get(i).loss() - other.get(i).loss()))
        .max()
        .orElseThrow();
  }
}
