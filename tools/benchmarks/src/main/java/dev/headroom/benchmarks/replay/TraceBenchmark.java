package dev.headroom.benchmarks.replay;

import com.google.gson.JsonObject;
import dev.headroom.benchmarks.measure.Commands;
import dev.headroom.benchmarks.measure.Figure;
import dev.headroom.benchmarks.measure.Options;
import dev.headroom.benchmarks.measure.Scratch;
import dev.headroom.benchmarks.measure.Trial;
import dev.headroom.benchmarks.measure.Unit;
import dev.headroom.cli.csv.Table;
import dev.headroom.cli.replay.Trace;
import java.io.IOException;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.Optional;

/**
 * Each trace's smallest budget, and what the pool fetches in a budget a little over its peak.
 *
 * <p>The traces are also scaled by five factors from 0.37 to 1.9, and to five peaks from 84 to 120
 * MiB, where one granule is about 2% of the budget. The worst of the five counts.
 */
public final class TraceBenchmark {
  static final String SIMULATED =
      "the device, which has addresses and CUDA's rounding but no memory";

  /** The pool's constants were chosen on the traces as they are, and not on these multiples. */
  private static final List<Double> FACTORS = List.of(0.37, 0.61, 0.83, 1.3, 1.9);

  /** Peak live sizes at which a single granule is about 2% of the budget. */
  private static final List<Integer> SMALL_MEBIBYTES = List.of(84, 93, 102, 111, 120);

  private static final double SMALL_GOAL = 1.05;

  private static final Table.Kind MODELS =
      new Table.Kind(
          "table of PyTorch's budgets",
          columns -> columns.contains("trace"),
          "trace,peak_live_bytes,pytorch_default,pytorch_expandable",
          1000,
          "shorten it");

  enum Mode {
    VIRTUAL("virtual memory", "replay", 1.01, "pytorch_expandable"),
    PLAIN("plain", "replay --no-virtual-memory", 1.05, "pytorch_default");

    final String label;
    final String command;
    final double goal;
    final String peerColumn;

    Mode(String label, String command, double goal, String peerColumn) {
      this.label = label;
      this.command = command;
      this.goal = goal;
      this.peerColumn = peerColumn;
    }

    double smallest(Path file) {
      JsonObject run = Commands.run(command + " --smallest", file);
      return run.get("smallest_budget_bytes").getAsDouble()
          / run.get("peak_live_bytes").getAsDouble();
    }

    /** As a multiple of the goal's budget; NaN if the trace does not complete in that. */
    double fetchedAtGoal(Path file, long liveBytes) {
      long budget = (long) (goal * liveBytes);
      return Commands.tryRun(command + " --budget " + budget, file)
          .map(run -> run.get("fetched_bytes").getAsDouble() / budget)
          .orElse(Double.NaN);
    }
  }

  private TraceBenchmark() {}

  public static void run(Trial trial) throws IOException {
    trial.simulated(SIMULATED);
    trial.note("budgets are multiples of the peak live bytes, and fetched bytes of the budget");
    Map<String, Path> files = trial.options().inputs("traces");
    for (Mode mode : Mode.values()) {
      double logSum = 0;
      for (var file : files.entrySet()) {
        logSum += Math.log(measure(trial, mode, file.getKey(), file.getValue()));
      }
      if (mode == Mode.PLAIN) {
        trial.add(
            Figure.ratio("plain: fetched, the geometric mean", Math.exp(logSum / files.size()))
                .atMost(8)
                .beside("traces", files.size(), Unit.COUNT));
      }
    }
    scaled(trial, List.copyOf(files.values()));
    small(trial, files);
  }

  private static void small(Trial trial, Map<String, Path> files) throws IOException {
    List<Integer> peaks = trial.pick(SMALL_MEBIBYTES, SMALL_MEBIBYTES.subList(0, 1));
    trial.note("the traces scaled to peaks of %s MiB", peaks);
    try (Scratch folder = new Scratch()) {
      for (var file : files.entrySet()) {
        Trace trace = Trace.read(file.getValue());
        double worst = 0;
        for (long mebibytes : peaks) {
          double factor = (double) (mebibytes << 20) / trace.peakLiveBytes;
          Path scaled = TraceFile.of(trace, trace.eventCount(), factor).writeIn(folder);
          worst = Math.max(worst, Mode.VIRTUAL.smallest(scaled));
        }
        trial.add(
            Figure.ratio(file.getKey() + ", small: the worst smallest budget", worst)
                .atMost(SMALL_GOAL));
      }
    }
  }

  /** Returns what was fetched. */
  private static double measure(Trial trial, Mode mode, String name, Path file) {
    long liveBytes = Trace.read(file).peakLiveBytes;
    String prefix = "%s, %s: ".formatted(name, mode.label);
    Figure smallest =
        Figure.ratio(prefix + "smallest budget", mode.smallest(file))
            .atMost(mode.goal)
            .beside("peak live", (double) liveBytes, Unit.BYTES);
    String peer =
        "a model of PyTorch's rules" + (mode == Mode.VIRTUAL ? " for expandable segments" : "");
    trial.add(
        modelled(name, liveBytes, mode)
            .map(ratio -> smallest.beside(peer, ratio, Unit.RATIO))
            .orElse(smallest));
    Figure fetched =
        Figure.ratio(prefix + "fetched in " + mode.goal, mode.fetchedAtGoal(file, liveBytes));
    trial.add(mode == Mode.VIRTUAL ? fetched.atMost(2) : fetched);
    return fetched.value();
  }

  /** Recorded, and not measured in this run, which takes a GPU. */
  private static Optional<Double> modelled(String name, long liveBytes, Mode mode) {
    return Table.read(
        Options.ownData("pytorch-models.csv"),
        MODELS,
        table -> {
          while (table.next()) {
            if (table.text("trace").equals(name) && table.number("peak_live_bytes") == liveBytes) {
              return Optional.of(table.decimal(mode.peerColumn));
            }
          }
          return Optional.<Double>empty();
        });
  }

  private static void scaled(Trial trial, List<Path> files) throws IOException {
    List<Double> factors = trial.pick(FACTORS, FACTORS.subList(0, 1));
    trial.note("the traces with their sizes multiplied by each of %s", factors);
    Map<Mode, List<Double>> needs =
        Map.of(Mode.VIRTUAL, new ArrayList<>(), Mode.PLAIN, new ArrayList<>());
    try (Scratch folder = new Scratch()) {
      for (Path original : files) {
        Trace trace = Trace.read(original);
        for (double factor : factors) {
          Path file = TraceFile.of(trace, trace.eventCount(), factor).writeIn(folder);
          long liveBytes = Trace.read(file).peakLiveBytes;
          needs.forEach(
              (mode, misses) -> {
                if (Double.isNaN(mode.fetchedAtGoal(file, liveBytes))) {
                  misses.add(mode.smallest(file));
                }
              });
        }
      }
    }
    int count = files.size() * factors.size();
    for (Mode mode : Mode.values()) {
      List<Double> misses = needs.getOrDefault(mode, List.of());
      Figure fit =
          Figure.of(
                  "scaled, %s: traces that complete in %s".formatted(mode.label, mode.goal),
                  count - misses.size(),
                  Unit.COUNT)
              .atLeast(count);
      trial.add(
          misses.stream()
              .max(Double::compare)
              .map(worst -> fit.beside("the worst needs", worst, Unit.RATIO))
              .orElse(fit));
    }
  }
}
