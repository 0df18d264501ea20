package dev.headroom.cli.replay;

import com.google.gson.JsonObject;
import dev.headroom.api.Budget;
import dev.headroom.api.ByteSize;
import dev.headroom.api.OutOfBudgetException;
import dev.headroom.cli.Choices;
import dev.headroom.cli.Output;
import dev.headroom.cli.replay.Replay.Outcome;
import dev.headroom.pool.Layout;
import dev.headroom.pool.Placement;
import dev.headroom.simulated.Counts;
import dev.headroom.simulated.SimulatedDevice;
import java.nio.file.Path;
import java.time.Duration;
import java.util.Locale;
import org.jspecify.annotations.Nullable;
import picocli.CommandLine.Command;
import picocli.CommandLine.Mixin;
import picocli.CommandLine.Option;
import picocli.CommandLine.Parameters;

/** The {@code replay} command. */
@Command(
    name = "replay",
    sortOptions = false,
    abbreviateSynopsis = true,
    description = "Runs a trace of allocations through the pool, on a simulated device.")
public final class ReplayCommand implements Runnable {
  /** Far more than the solver's own bound on work, so that a busy machine finds the same layout. */
  private static final Duration PLANNING_LIMIT = Duration.ofMinutes(1);

  /** The default budget is at least this many times the live bytes. */
  private static final int ROOMY = 4;

  @Parameters(
      paramLabel = "TRACE",
      description =
          "An event log, or a CSV file of Headroom, RMM or minimalloc. It may be gzipped.")
  private Path file = Path.of("");

  @Option(
      names = "--budget",
      paramLabel = "SIZE",
      description = "Such as 12GiB, or a share of 80 GiB. Default: plenty.")
  private @Nullable Budget budget;

  @Option(names = "--smallest", description = "Find the smallest budget that completes.")
  private boolean smallest;

  @Option(
      names = "--placement",
      paramLabel = "NAME",
      completionCandidates = Choices.Placements.class,
      description =
          "One of " + Choices.LISTED + ". Default: the pool's own, with the others beside it.")
  private @Nullable String placementName;

  @Option(names = "--no-virtual-memory", description = "Simulate a device that cannot remap.")
  private boolean noVirtualMemory;

  @Option(names = "--planned", description = "Assign every offset ahead of time.")
  private boolean planned;

  @Mixin private final Output output = new Output();

  ReplayCommand() {}

  @Override
  public void run() {
    Placement placement =
        placementName == null ? Placement.all().getFirst() : Placement.named(placementName);
    Trace trace = TraceReader.read(file);
    describe(trace);
    Replay replay = new Replay(trace, placement, !noVirtualMemory, planned ? plan(trace) : null);
    Outcome found = smallest ? search(replay) : null;
    Outcome outcome = found != null && budget == null ? found : replay.run(budgetBytes(trace));
    if (!outcome.completed()) {
      throw shortage(replay, outcome, found);
    }
    report(replay, outcome, found);
    output.result(toJson(replay, outcome, found));
    if (placementName == null && !planned && !output.isJson()) {
      compare(replay, found != null ? found : outcome);
    }
  }

  private void describe(Trace trace) {
    output.line(
        "Device           simulated: addresses only, CUDA's rounding, %s virtual memory",
        noVirtualMemory ? "no" : "with");
    output.line(
        "Trace            %,d buffers on %d stream%s",
        trace.bufferCount(), trace.streamCount, trace.streamCount == 1 ? "" : "s");
    if (trace.failures > 0) {
      output.line("Left out         %,d that failed when they were recorded", trace.failures);
    }
    if (!trace.note.isEmpty()) {
      output.line("Note             %s", trace.note);
    }
    output.line("Peak live        %s", new ByteSize(trace.peakLiveBytes));
  }

  private Layout plan(Trace trace) {
    try (SimulatedDevice device = SimulatedDevice.builder().virtualMemory(false).build()) {
      Layout layout = Layout.solve(trace.lifetimes(), device, PLANNING_LIMIT);
      output.line("Layout           %s", overLive(layout.byteSize(), trace));
      return layout;
    }
  }

  private long budgetBytes(Trace trace) {
    return budget != null
        ? budget.bytesOutOf(Replay.DEVICE_BYTES)
        : Math.max(Replay.DEVICE_BYTES, ROOMY * trace.peakLiveBytes);
  }

  private static Outcome search(Replay replay) {
    Layout layout = replay.layout();
    return BudgetSearch.smallest(
        layout != null ? layout.byteSize() : replay.trace().peakLiveBytes, replay::run);
  }

  private OutOfBudgetException shortage(Replay replay, Outcome outcome, @Nullable Outcome found) {
    Trace trace = replay.trace();
    Layout layout = replay.layout();
    long requested;
    String what;
    if (layout != null && outcome.refused() == Outcome.THE_PLAN) {
      requested = layout.byteSize();
      what = ": no room for the layout";
    } else {
      requested = trace.byteSize(outcome.refused());
      what = ", %s: no room for a buffer".formatted(trace.place(outcome.refused()));
    }
    String remedy =
        found == null
            ? "--smallest finds a budget that does"
            : BudgetSearch.exactly(found.budgetBytes()) + " would do";
    return OutOfBudgetException.builder(
            OutOfBudgetException.Limit.DEVICE, requested, outcome.budgetBytes())
        .build(
            "%s%s of %s in a budget of %s. The trace has up to %s live; %s"
                .formatted(
                    file,
                    what,
                    new ByteSize(requested),
                    new ByteSize(outcome.budgetBytes()),
                    new ByteSize(trace.peakLiveBytes),
                    remedy));
  }

  private void report(Replay replay, Outcome outcome, @Nullable Outcome found) {
    Trace trace = replay.trace();
    Counts counts = outcome.counts();
    output.line("Placement        %s", replay.placement().name());
    if (found != null) {
      output.line(
          "Smallest budget  %s (%.3f x live)",
          BudgetSearch.exactly(found.budgetBytes()),
          ratio(found.budgetBytes(), trace.peakLiveBytes));
    }
    if (found == null || budget != null) {
      output.line("Budget           %s", overLive(outcome.budgetBytes(), trace));
    }
    output.line("Peak reserved    %s", overLive(counts.peakHeldBytes(), trace));
    output.line(
        "Fetched          %s (%.2f x budget)",
        new ByteSize(counts.fetchedBytes()), ratio(counts.fetchedBytes(), outcome.budgetBytes()));
    output.line("Backend calls    %,d", counts.memoryCalls());
    if (planned) {
      output.line("Fallbacks        %,d", outcome.fallbacks());
    }
  }

  /** Shows every placement: in its own smallest budget if that was asked for, else in the same. */
  private void compare(Replay first, Outcome firstOutcome) {
    Trace trace = first.trace();
    output.line("");
    row("placement", smallest ? "smallest budget" : "peak reserved", "x live", "fetched", "calls");
    for (Placement placement : Placement.all()) {
      Replay replay = new Replay(trace, placement, first.virtualMemory(), null);
      Outcome outcome = firstOutcome;
      if (!placement.name().equals(first.placement().name())) {
        outcome = smallest ? search(replay) : replay.run(firstOutcome.budgetBytes());
      }
      if (!outcome.completed()) {
        output.line("%-14s no room on %s", placement.name(), trace.place(outcome.refused()));
        continue;
      }
      long bytes = smallest ? outcome.budgetBytes() : outcome.counts().peakHeldBytes();
      row(
          placement.name(),
          smallest ? BudgetSearch.exactly(bytes) : new ByteSize(bytes),
          String.format(Locale.ROOT, "%.3f", ratio(bytes, trace.peakLiveBytes)),
          new ByteSize(outcome.counts().fetchedBytes()),
          outcome.counts().memoryCalls());
    }
  }

  private void row(String name, Object size, String overLive, Object fetched, Object calls) {
    output.line("%-14s %15s %8s %12s %9s", name, size, overLive, fetched, calls);
  }

  private static String overLive(long bytes, Trace trace) {
    return String.format(
        Locale.ROOT, "%s (%.3f x live)", new ByteSize(bytes), ratio(bytes, trace.peakLiveBytes));
  }

  private static double ratio(long bytes, long whole) {
    return (double) bytes / Math.max(1, whole);
  }

  private static JsonObject toJson(Replay replay, Outcome outcome, @Nullable Outcome found) {
    Layout layout = replay.layout();
    JsonObject json = new JsonObject();
    json.addProperty("simulated", true);
    json.addProperty("placement", replay.placement().name());
    json.addProperty("virtual_memory", replay.virtualMemory());
    json.addProperty("buffers", replay.trace().bufferCount());
    json.addProperty("streams", replay.trace().streamCount);
    json.addProperty("recorded_failures", replay.trace().failures);
    json.addProperty("skipped_lines", replay.trace().skippedLines);
    json.addProperty("note", replay.trace().note.isEmpty() ? null : replay.trace().note);
    json.addProperty("budget_bytes", outcome.budgetBytes());
    json.addProperty("peak_live_bytes", replay.trace().peakLiveBytes);
    json.addProperty("peak_reserved_bytes", outcome.counts().peakHeldBytes());
    json.addProperty("fetched_bytes", outcome.counts().fetchedBytes());
    json.addProperty("backend_calls", outcome.counts().memoryCalls());
    json.addProperty("smallest_budget_bytes", found == null ? null : found.budgetBytes());
    json.addProperty("layout_bytes", layout == null ? null : layout.byteSize());
    json.addProperty("fallbacks", layout == null ? null : outcome.fallbacks());
    return json;
  }
}
