package dev.headroom.benchmarks.replay;

import com.google.gson.JsonObject;
import dev.headroom.benchmarks.measure.CannotRunException;
import dev.headroom.benchmarks.measure.Commands;
import dev.headroom.benchmarks.measure.Figure;
import dev.headroom.benchmarks.measure.Trial;
import dev.headroom.benchmarks.measure.Unit;
import dev.headroom.cli.replay.Trace;
import java.nio.file.Path;
import java.util.Map;
import java.util.Optional;
import java.util.regex.Matcher;
import java.util.regex.Pattern;

/** Static layouts of problems in minimalloc's format, beside the size that each is known to fit. */
public final class LayoutBenchmark {
  private static final double GOAL = 1.10;

  /** As in {@code A.1048576.csv}. Without one, the limit is the peak of the live bytes. */
  private static final Pattern CAPACITY = Pattern.compile("\\.(\\d{1,15})\\.");

  private LayoutBenchmark() {}

  public static void run(Trial trial) {
    Map<String, Path> problems = trial.options().inputs("minimalloc");
    if (problems.isEmpty()) {
      throw new CannotRunException(
          "No problems were found; put those of google/minimalloc in a folder minimalloc under --data");
    }
    trial.simulated(TraceBenchmark.SIMULATED);
    problems.entrySet().stream()
        .limit(trial.count(problems.size()))
        .forEach(problem -> measure(trial, problem.getKey(), problem.getValue()));
  }

  private static void measure(Trial trial, String name, Path file) {
    Matcher named = CAPACITY.matcher(String.valueOf(file.getFileName()));
    long capacity = named.find() ? Long.parseLong(named.group(1)) : Trace.read(file).peakLiveBytes;
    long start = System.nanoTime();
    Optional<JsonObject> tight =
        Commands.tryRun("replay --planned --budget " + (long) (GOAL * capacity), file);
    double seconds = (System.nanoTime() - start) / 1e9;
    // What a refused run needs is more than the budget, even where its layout is not.
    double bytes =
        tight
            .map(run -> run.get("layout_bytes"))
            .orElseGet(
                () ->
                    Commands.run("replay --planned --smallest", file).get("smallest_budget_bytes"))
            .getAsDouble();
    trial.add(
        Figure.ratio(name + ": layout over the stated capacity", bytes / capacity)
            .atMost(GOAL)
            .beside("capacity", (double) capacity, Unit.BYTES));
    trial.add(Figure.of(name + ": time to solve and replay", seconds, Unit.SECONDS).atMost(10));
  }
}
