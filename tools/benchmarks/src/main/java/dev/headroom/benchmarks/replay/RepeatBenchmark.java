package dev.headroom.benchmarks.replay;

import dev.headroom.benchmarks.measure.Commands;
import dev.headroom.benchmarks.measure.Figure;
import dev.headroom.benchmarks.measure.Scratch;
import dev.headroom.benchmarks.measure.Trial;
import dev.headroom.benchmarks.measure.Unit;
import dev.headroom.benchmarks.replay.TraceBenchmark.Mode;
import dev.headroom.cli.replay.Trace;
import java.io.IOException;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.Random;
import java.util.stream.IntStream;

/**
 * How often a step that is repeated in a roomy budget still calls the backend.
 *
 * <p>Without virtual memory, steps of irregular sizes hold so little of the budget that their
 * allocations stay in use, and best fit lays the next run out differently.
 */
public final class RepeatBenchmark {
  private static final int ALLOCATIONS = 300;
  private static final List<String> RUNS = List.of("first", "second", "third", "fourth");

  private RepeatBenchmark() {}

  public static void run(Trial trial) throws IOException {
    trial.simulated(TraceBenchmark.SIMULATED);
    int steps = trial.pick(100, 2);
    try (Scratch folder = new Scratch()) {
      trial.options().inputs("traces").forEach((name, file) -> recorded(trial, folder, name, file));
      trial.note("%d random steps, each of %d allocations of 400 B to 63 MiB", steps, ALLOCATIONS);
      for (Mode mode : Mode.values()) {
        random(trial, folder, steps, mode);
      }
    }
  }

  /** The last two steps of a trace whose steps are alike. */
  private static void recorded(Trial trial, Scratch folder, String name, Path file) {
    Trace trace = Trace.read(file);
    int step = stepLength(trace);
    if (step == 0) {
      return;
    }
    int firstBuffer = trace.bufferCount() - 2 * step;
    int events =
        IntStream.range(0, trace.eventCount())
            .filter(event -> trace.buffer(event) == firstBuffer)
            .findFirst()
            .orElseThrow();
    for (Mode mode : Mode.values()) {
      long all = calls(mode, TraceFile.of(trace, trace.eventCount(), 1), folder);
      long before = calls(mode, TraceFile.of(trace, events, 1), folder);
      trial.add(
          Figure.of(
                  "%s, %s: calls in the last two steps".formatted(name, mode.label),
                  (double) (all - before),
                  Unit.COUNT)
              .atMost(0)
              .beside("before them", (double) before, Unit.COUNT)
              .beside("allocations a step", step, Unit.COUNT));
    }
  }

  /** The allocations in a step, if three equal ones end the trace and are half of it; else 0. */
  private static int stepLength(Trace trace) {
    long[] sizes = IntStream.range(0, trace.bufferCount()).mapToLong(trace::byteSize).toArray();
    int end = sizes.length;
    return IntStream.rangeClosed(Math.max(1, end / 6), end / 3)
        .filter(
            step -> Arrays.equals(sizes, end - 2 * step, end, sizes, end - 3 * step, end - step))
        .findFirst()
        .orElse(0);
  }

  private static long calls(Mode mode, TraceFile trace, Scratch folder) {
    return Commands.run(mode.command, trace.writeIn(folder)).get("backend_calls").getAsLong();
  }

  /** A replay is repeatable, so a run's calls are those that it adds to the trace before it. */
  private static void random(Trial trial, Scratch folder, int steps, Mode mode) {
    int[] calling = new int[RUNS.size()];
    for (int seed = 0; seed < steps; seed++) {
      TraceFile trace = new TraceFile();
      long before = 0;
      for (int run = 0; run < calling.length; run++) {
        addStep(trace, seed);
        long calls = calls(mode, trace, folder);
        calling[run] += calls > before ? 1 : 0;
        before = calls;
      }
    }
    for (int run = 1; run < calling.length; run++) {
      String name = "%s: steps that call in their %s run".formatted(mode.label, RUNS.get(run));
      trial.add(Figure.of(name, calling[run], Unit.COUNT).atMost(0));
    }
  }

  private static void addStep(TraceFile trace, int seed) {
    Random random = new Random(seed);
    long[] sizes = new long[ALLOCATIONS];
    List<Integer> live = new ArrayList<>();
    for (int id = 0; id < sizes.length; id++) {
      sizes[id] = (long) Math.exp(random.nextDouble(6, 18));
      trace.add(false, id, sizes[id]);
      live.add(id);
      if (random.nextBoolean()) {
        int freed = live.remove(/* index */ random.nextInt(live.size()));
        trace.add(true, freed, sizes[freed]);
      }
    }
    live.forEach(id -> trace.add(true, id, sizes[id]));
  }
}
