package dev.headroom.benchmarks;

import dev.headroom.Headroom;
import dev.headroom.api.ByteSize;
import dev.headroom.benchmarks.measure.Figure;
import dev.headroom.benchmarks.measure.Interleaved;
import dev.headroom.benchmarks.measure.Trial;
import dev.headroom.benchmarks.measure.Unit;
import dev.headroom.gpt2.Model;
import dev.headroom.gpt2.Trainer;
import dev.headroom.shard.Communicator;
import dev.headroom.shard.Job;
import dev.headroom.shard.ShardedStore;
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

  static void run(Trial trial) {
    try (Job job = Job.join(Job.launchedRank().isPresent() ? 1 : 2)) {
      job.run(rank -> measure(trial, rank, job.provider()));
    }
  }

  private static boolean measure(Trial trial, Communicator rank, String provider) {
    // Only rank 0 steps the lone models, and a model takes no memory until it is used.
    try (Headroom own = open();
        Model whole = Model.fresh(own, StandardRun.config(trial), 0, 1);
        Trainer alone = trainer(whole);
        Headroom wide = open();
        Model wholeOnTwo = Model.fresh(wide, StandardRun.config(trial), 0, 2);
        Trainer twoThreads = trainer(wholeOnTwo);
        Headroom shared = open();
        ShardedStore sharded = ShardedStore.builder(shared, rank).open();
        Model part = Model.fresh(sharded, StandardRun.config(trial), 0, 1);
        Trainer together = trainer(part)) {
      List<Trainer.Step> lone = new ArrayList<>();
      List<Trainer.Step> joint = new ArrayList<>();
      List<DoubleSupplier> contestants = new ArrayList<>();
      contestants.add(onRankZero(sharded, () -> step(alone, lone)));
      contestants.add(() -> step(together, joint));
      // A launcher may have bound the rank to one core.
      boolean withLimit = Job.launchedRank().isEmpty();
      if (withLimit) {
        contestants.add(onRankZero(sharded, () -> twoThreads.step().seconds()));
      }
      Interleaved times = trial.interleave(WARM_UP_STEPS, STEPS, contestants);
      if (rank.rank() == 0) {
        trial.note(
            "%s, where rank 0 may use %d cores; the losses differ by at most %.1e",
            provider, Runtime.getRuntime().availableProcessors(), largestDifference(lone, joint));
        Figure speed =
            Figure.ratio(
                    "%d ranks of one thread: speed over one".formatted(rank.size()),
                    times.ratio(0, 1))
                .beside("step", times.seconds(1), Unit.SECONDS)
                .beside("in rank 0's kernels", kernelSeconds(trial, joint), Unit.SECONDS)
                .beside("one rank's step", times.seconds(0), Unit.SECONDS)
                .beside("in its kernels", kernelSeconds(trial, lone), Unit.SECONDS);
        trial.add(rank.size() == 2 ? speed.atLeast(1.6) : speed);
        if (withLimit) {
          trial.add(
              Figure.ratio(
                      "one rank of two threads, with no messages: speed over one",
                      times.ratio(0, 2))
                  .beside("step", times.seconds(2), Unit.SECONDS));
        }
      }
    }
    return true;
  }

  /** The other ranks wait meanwhile. */
  private static DoubleSupplier onRankZero(ShardedStore sharded, DoubleSupplier step) {
    return () -> {
      double seconds = sharded.rank() == 0 ? step.getAsDouble() : 0;
      sharded.endPass();
      return seconds;
    };
  }

  private static Headroom open() {
    return Headroom.builder().backend("host").deviceBudget(AMPLE).hostBudget(AMPLE).open();
  }

  private static Trainer trainer(Model model) {
    return model.trainer(
        model.tokenizer().read(List.of(StandardRun.TEXT)), BATCH, model.config().positions(), 1e-3);
  }

  private static double step(Trainer trainer, List<Trainer.Step> done) {
    done.add(trainer.step());
    return done.getLast().seconds();
  }

  private static double kernelSeconds(Trial trial, List<Trainer.Step> steps) {
    return Interleaved.median(
        steps.stream()
            .skip(trial.count(WARM_UP_STEPS))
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
