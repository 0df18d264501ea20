package dev.headroom.benchmarks.replay;

import dev.headroom.benchmarks.measure.Commands;
import dev.headroom.benchmarks.measure.Figure;
import dev.headroom.benchmarks.measure.Scratch;
import dev.headroom.benchmarks.measure.Trial;
import dev.headroom.benchmarks.measure.Unit;
import java.io.IOException;
import java.util.ArrayList;
import java.util.List;
import java.util.Random;

/** How often a step that is repeated in a roomy budget still calls the backend. */
public final class RepeatBenchmark {
  private static final int ALLOCATIONS = 300;
  private static final List<String> RUNS = List.of("first", "second", "third", "fourth");

  private RepeatBenchmark() {}

  public static void run(Trial trial) throws IOException {
    trial.simulated(TraceBenchmark.SIMULATED);
    int steps = trial.pick(100, 2);
    trial.note("%d random steps, each of %d allocations of 400 B to 63 MiB", steps, ALLOCATIONS);
    try (Scratch folder = new Scratch()) {
      measure(trial, folder, steps, "virtual memory", "replay");
      measure(trial, folder, steps, "plain", "replay --no-virtual-memory");
    }
  }

  /** A replay is repeatable, so a run's calls are those that it adds to the trace before it. */
  private static void measure(
      Trial trial, Scratch folder, int steps, String label, String command) {
    int[] calling = new int[RUNS.size()];
    for (int seed = 0; seed < steps; seed++) {
      TraceFile trace = new TraceFile();
      long before = 0;
      for (int run = 0; run < calling.length; run++) {
        addStep(trace, seed);
        long calls = Commands.run(command, trace.writeIn(folder)).get("backend_calls").getAsLong();
        calling[run] += calls > before ? 1 : 0;
        before = calls;
      }
    }
    for (int run = 1; run < calling.length; run++) {
      String name = "%s: steps that call in their %s run".formatted(label, RUNS.get(run));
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
