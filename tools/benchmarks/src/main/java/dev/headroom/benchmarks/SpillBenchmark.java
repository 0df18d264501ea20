package dev.headroom.benchmarks;

import com.google.gson.JsonElement;
import com.google.gson.JsonObject;
import dev.headroom.benchmarks.measure.CannotRunException;
import dev.headroom.benchmarks.measure.Commands;
import dev.headroom.benchmarks.measure.Figure;
import dev.headroom.benchmarks.measure.Machine;
import dev.headroom.benchmarks.measure.Trial;
import dev.headroom.benchmarks.measure.Unit;
import java.util.List;

/**
 * The peak resident memory of {@code headroom train} while most of its tensors are on disk. It is
 * this process's own, which has done nothing else.
 *
 * <p>It trains ten steps of the standard run's model, and of one with 30 layers of width 768. The
 * losses must be those of a run without budgets, of which the larger compares the first three.
 */
final class SpillBenchmark {
  /**
   * A model, its budgets for device and host, and its goal.
   *
   * @param checkedSteps how many steps are run again with no budget
   */
  private record Case(String shape, int budgetMiB, int goalMiB, int steps, int checkedSteps) {}

  private static final Case STANDARD =
      new Case("--layers 12 --width 384 --heads 6", 64, 400, 10, 10);
  private static final Case LARGE = new Case("--layers 30 --width 768 --heads 12", 256, 700, 10, 3);
  private static final Case TINY = new Case("--layers 4 --width 128 --heads 2", 6, 400, 2, 2);

  private SpillBenchmark() {}

  static void run(Trial trial) {
    if (Machine.peakResidentBytes().isEmpty()) {
      throw new CannotRunException("This system does not tell a process's peak resident memory");
    }
    Case model = trial.pick(trial.variant().equals("large") ? LARGE : STANDARD, TINY);
    String train = "train --backend host --context 128 --batch 4 " + model.shape;
    trial.note("%s, in %d MiB each of device and host", train, model.budgetMiB);
    JsonObject spilled =
        Commands.run(
            "%s --steps %d --device-budget %dMiB --host-budget %3$dMiB"
                .formatted(train, model.steps, model.budgetMiB),
            "--spill-dir",
            trial.options().spillFolder(),
            StandardRun.TEXT);
    double resident = (double) Machine.peakResidentBytes().orElseThrow();
    JsonObject free = Commands.run(train + " --steps " + model.checkedSteps, StandardRun.TEXT);
    if (!losses(spilled).subList(0, model.checkedSteps).equals(losses(free))) {
      throw new IllegalStateException(
          "Spilling changed the losses: %s, not %s".formatted(losses(spilled), losses(free)));
    }
    trial.note(
        "the first %d of %d losses were compared with a run without budgets, and are the same",
        model.checkedSteps, model.steps);
    trial.add(
        Figure.of("the process's peak resident memory", resident, Unit.BYTES)
            .atMost(model.goalMiB << 20)
            .beside("the tensors need", spilled.get("needed_bytes").getAsDouble(), Unit.BYTES)
            .beside("spill file", spilled.get("peak_disk_bytes").getAsDouble(), Unit.BYTES));
  }

  private static List<JsonElement> losses(JsonObject run) {
    return run.getAsJsonArray("steps").asList().stream()
        .map(step -> step.getAsJsonObject().get("loss"))
        .toList();
  }
}
