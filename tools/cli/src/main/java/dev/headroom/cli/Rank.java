package dev.headroom.cli;

import dev.headroom.shard.CollectiveException;
import dev.headroom.shard.Job;
import java.io.PrintWriter;
import java.io.Writer;
import java.util.Set;
import org.jspecify.annotations.Nullable;

/** Runs a command in a process that a launcher started. Only rank 0 prints, where that can be. */
final class Rank {
  private static final Set<String> JOINT_COMMANDS = Set.of("train", "generate");

  private final int rank;
  private final PrintWriter out;
  private final PrintWriter err;
  private final PrintWriter shownErr;
  private @Nullable Throwable failure;

  Rank(int rank, PrintWriter out, PrintWriter err) {
    PrintWriter nowhere = new PrintWriter(Writer.nullWriter());
    this.rank = rank;
    this.out = rank == 0 ? out : nowhere;
    this.shownErr = rank == 0 ? err : nowhere;
    this.err = err;
  }

  int run(String[] arguments) {
    boolean together = arguments.length > 0 && JOINT_COMMANDS.contains(arguments[0]);
    return together ? runTogether(arguments) : runAlone(arguments);
  }

  /** With no MPI, rank 0 cannot hear of a failure, so each rank reports its own. */
  private int runAlone(String[] arguments) {
    int status = execute(arguments);
    if (failure != null && rank != 0) {
      Failures.report(failure, err);
    }
    return status;
  }

  private int runTogether(String[] arguments) {
    try {
      // At once, since MPICH's launcher watches a process only after it has started MPI.
      Job.join(1).close();
    } catch (CollectiveException e) {
      return Failures.report(e, err);
    }
    int status = execute(arguments);

    // A rank that failed before the command joined its job meets the others in that job here, and
    // so tells rank 0 why. This also keeps a launcher from ending rank 0 before it has printed.
    try (Job job = Job.join(1)) {
      if (failure != null) {
        job.ranks().getFirst().abort(Failures.unwrap(failure));
      }
    } catch (CollectiveException e) {
      if (status == 0) {
        return Failures.report(e, shownErr);
      }
    }
    return status;
  }

  private int execute(String[] arguments) {
    return Main.run(arguments, out, shownErr, thrown -> failure = thrown);
  }
}
