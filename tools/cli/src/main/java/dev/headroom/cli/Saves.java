package dev.headroom.cli;

import dev.headroom.gpt2.SaveTarget;
import dev.headroom.gpt2.Trainer;

/** When one rank of a training run saves and stops. Every rank makes the same calls. */
sealed interface Saves extends AutoCloseable {
  /** Comes before each step. It saves if that is due, and returns whether the run goes on. */
  boolean betweenSteps();

  /** Makes the run's last save, and returns its exit status. */
  int finish(long plannedSteps);

  @Override
  void close();

  record None() implements Saves {
    @Override
    public boolean betweenSteps() {
      return true;
    }

    @Override
    public int finish(long plannedSteps) {
      return 0;
    }

    @Override
    public void close() {}
  }

  final class ToFolder implements Saves {
    private final SaveTarget target;
    private final int interval;
    private final Trainer trainer;
    private final RankRuntime rank;
    private final StopRequest stop;
    private final Output output;
    private final long firstStep;
    private long savedStep = -1;
    private int signal;

    /** An interval of 0 saves only at the end. */
    ToFolder(
        SaveTarget target,
        int interval,
        Trainer trainer,
        RankRuntime rank,
        StopRequest stop,
        Output output) {
      this.target = target;
      this.interval = interval;
      this.trainer = trainer;
      this.rank = rank;
      this.stop = stop;
      this.output = output;
      firstStep = trainer.stepsDone();
      stop.beforeForcedExit(target::close);
    }

    @Override
    public boolean betweenSteps() {
      if (interval > 0 && trainer.stepsDone() > firstStep && trainer.stepsDone() % interval == 0) {
        save();
      }
      // A signal reaches the ranks at different moments, or reaches only one.
      signal =
          rank.sharded().exchange("whether to stop", new byte[] {(byte) stop.signal()}).stream()
              .mapToInt(heard -> heard[0])
              .max()
              .orElseThrow();
      return signal == 0;
    }

    @Override
    public int finish(long plannedSteps) {
      if (signal == 0) {
        save();
        return 0;
      }
      // Whoever stops a run before its first step may have seen that --overwrite was a slip.
      if (trainer.stepsDone() == firstStep && target.heldSave()) {
        output.line("stopped before the first step; %s is as it was", target);
      } else {
        save();
        output.line(
            "stopped; to carry on, use --resume and --save with that folder, and --steps %d",
            plannedSteps - trainer.stepsDone());
      }
      return StopRequest.exitStatus(signal);
    }

    @Override
    public void close() {
      target.close();
    }

    private void save() {
      if (savedStep != trainer.stepsDone()) {
        rank.headroom().diagnostics().mark("save");
        trainer.save(target);
        savedStep = trainer.stepsDone();
        output.line("saved step %d in %s", savedStep, target);
      }
    }
  }
}
