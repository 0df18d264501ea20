package dev.headroom.cli;

import dev.headroom.DeviceGroup;
import dev.headroom.Headroom;
import dev.headroom.shard.Communicator;
import dev.headroom.shard.Job;
import dev.headroom.shard.ShardedStore;
import java.util.function.Consumer;

/**
 * What one rank of a command works with. A plain run has one rank, {@code --devices} gives a thread
 * to each of several, and a launcher such as {@code mpiexec} a process.
 *
 * @param threads how many compute for it on the CPU
 * @param collectives the name of what connects the ranks
 * @param ranksInProcess how many share this process, and so its host and disk budgets
 */
record RankRuntime(ShardedStore sharded, int threads, String collectives, int ranksInProcess) {
  /** Runs a command's work on each of this process's ranks. A failure on any rank ends them all. */
  static void runAll(RuntimeOptions options, Consumer<RankRuntime> work) {
    try (Job job = Job.join(options.devices())) {
      if (job.ranks().size() == 1) {
        job.run(
            rank -> {
              Neighbours neighbours = Neighbours.of(rank);
              try (Headroom headroom = options.open(neighbours)) {
                return run(job, rank, headroom, options.threads(neighbours.onSameCores()), work);
              }
            });
        return;
      }
      try (DeviceGroup group = options.openGroup()) {
        int threads = options.threads(group.size());
        job.run(rank -> run(job, rank, group.runtime(rank.rank()), threads, work));
      }
    }
  }

  Headroom headroom() {
    return sharded.runtime();
  }

  private static boolean run(
      Job job, Communicator rank, Headroom headroom, int threads, Consumer<RankRuntime> work) {
    try (ShardedStore sharded = ShardedStore.builder(headroom, rank).open()) {
      work.accept(new RankRuntime(sharded, threads, job.provider(), job.ranks().size()));
    }
    return true;
  }
}
