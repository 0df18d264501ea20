package dev.headroom.gpt2;

import dev.headroom.Headroom;
import dev.headroom.api.ByteSize;
import dev.headroom.shard.Job;
import dev.headroom.shard.ShardedStore;
import dev.headroom.store.TensorOptions;
import java.nio.file.Path;
import java.util.List;
import java.util.function.Function;
import java.util.function.UnaryOperator;
import java.util.stream.Stream;

/** Runs a test on ranks that are threads, each with a runtime of its own. */
final class OnRanks {
  private OnRanks() {}

  static <T> List<T> run(int ranks, Function<ShardedStore, T> work) {
    return run(ranks, runtime -> runtime, work);
  }

  static <T> List<T> run(
      int ranks, UnaryOperator<Headroom.Builder> settings, Function<ShardedStore, T> work) {
    try (Job job = Job.join(ranks)) {
      return job.run(
          rank -> {
            ByteSize roomy = new ByteSize(Fixtures.ROOMY);
            Headroom.Builder builder =
                Headroom.builder().backend("host").deviceBudget(roomy).hostBudget(roomy);
            try (Headroom headroom = settings.apply(builder).open();
                ShardedStore sharded = ShardedStore.builder(headroom, rank).open()) {
              return work.apply(sharded);
            }
          });
    }
  }

  static Model open(ShardedStore sharded, Path folder) {
    return Model.open(sharded, folder, 1, TensorOptions.defaults());
  }

  static double[] losses(Trainer trainer, int steps) {
    return Stream.generate(trainer::step).limit(steps).mapToDouble(Trainer.Step::loss).toArray();
  }
}
