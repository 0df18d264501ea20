package dev.headroom.benchmarks.gpu;

import com.google.gson.JsonObject;
import dev.headroom.Headroom;
import dev.headroom.Scope;
import dev.headroom.api.Buffer;
import dev.headroom.api.ByteSize;
import dev.headroom.api.DeviceStream;
import dev.headroom.api.OutOfBudgetException;
import dev.headroom.benchmarks.measure.CannotRunException;
import dev.headroom.benchmarks.measure.Figure;
import dev.headroom.benchmarks.measure.TorchPeer;
import dev.headroom.benchmarks.measure.Trial;
import dev.headroom.benchmarks.measure.Unit;
import dev.headroom.cli.replay.BudgetSearch;
import dev.headroom.cli.replay.Trace;
import java.nio.file.Path;
import java.time.Duration;
import java.util.Arrays;
import java.util.Map;
import java.util.Objects;
import java.util.function.LongFunction;

/**
 * The smallest budget in which a trace completes on device memory, for the pool and for PyTorch's
 * allocator. All take the search of {@code headroom replay}, and replay on one stream.
 *
 * <p>The drop in the driver's free memory is printed beside the pool's own count, since CUDA's
 * rounding is assumed. A trace is skipped unless 1.25 times its live bytes are free.
 */
public final class GpuTraceBenchmark {
  private static final double GOAL = 1.01;

  /** A budget, and what the run in it held and took. */
  private record Run(long budgetBytes, boolean completed, long reservedBytes, double seconds) {}

  private final Trial trial;
  private final Gpu gpu;
  private final long[] sizes;

  /** A buffer's number for its allocation, and the complement of that for its free. */
  private final int[] events;

  private final long liveBytes;

  /** By the driver's count, at the end of the last run that completed. */
  private long takenBytes;

  private GpuTraceBenchmark(Trial trial, Gpu gpu, Trace trace) {
    this.trial = trial;
    this.gpu = gpu;
    long divisor = trial.pick(1L, Math.max(1, trace.peakLiveBytes >> 26));
    sizes = new long[trace.bufferCount()];
    Arrays.setAll(sizes, buffer -> Math.ceilDiv(trace.byteSize(buffer), divisor));
    events = new int[trial.pick(trace.eventCount(), Math.min(trace.eventCount(), 2000))];
    Arrays.setAll(
        events, event -> trace.isFree(event) ? ~trace.buffer(event) : trace.buffer(event));
    long live = 0;
    long peak = 1;
    for (int event : events) {
      live += event < 0 ? -sizes[~event] : sizes[event];
      peak = Math.max(peak, live);
    }
    liveBytes = peak;
  }

  public static void run(Trial trial) {
    Path file = Objects.requireNonNull(trial.options().inputs("traces").get(trial.variant()));
    try (Gpu gpu = new Gpu(trial)) {
      new GpuTraceBenchmark(trial, gpu, Trace.read(file)).compare();
    }
  }

  private void compare() {
    gpu.requireFree(liveBytes + liveBytes / 4);
    trial.note("budgets are multiples of the peak live bytes, %s", new ByteSize(liveBytes));
    Run own = smallest(gpu.freeBytes(), this::replay);
    trial.add(
        figure("Headroom", own)
            .atMost(GOAL)
            .beside("taken at the end, by the driver's count", (double) takenBytes, Unit.BYTES));
    againstTorch(own, "PyTorch with expandable segments", "traces", "--expandable");
    againstTorch(own, "PyTorch", "traces");
  }

  private void againstTorch(Run own, String name, String... arguments) {
    try (TorchPeer torch = Gpu.startPeer(trial, name, arguments)) {
      if (torch == null) {
        return;
      }
      torch.ask(Map.of("do", "load", "sizes", sizes, "events", events));
      Run theirs = smallest(gpu.freeBytes(), budget -> replay(torch, budget));
      trial.add(figure(name, theirs));
      trial.add(
          Figure.ratio(
                  "Headroom's over that of " + name, (double) own.budgetBytes / theirs.budgetBytes)
              .atMost(1));
    }
  }

  private Figure figure(String name, Run run) {
    return Figure.ratio(name + ": smallest budget", (double) run.budgetBytes / liveBytes)
        .beside("peak reserved", (double) run.reservedBytes, Unit.BYTES)
        .beside("replayed in", run.seconds, Unit.SECONDS);
  }

  private Run smallest(long freeBytes, LongFunction<Run> replay) {
    return BudgetSearch.smallest(
        liveBytes,
        budget -> {
          if (budget > freeBytes) {
            throw new CannotRunException("The search passed the device's free memory");
          }
          return replay.apply(budget);
        },
        Run::completed);
  }

  private Run replay(long budgetBytes) {
    long freeBefore = gpu.freeBytes();
    // With idle memory aging, the outcome would depend on the time that the run takes.
    try (Headroom headroom = gpu.runtime(budgetBytes, 1L << 20).idleAge(Duration.ofDays(1)).open();
        DeviceStream stream = gpu.device.newStream();
        Scope scope = headroom.newScope("trace")) {
      double seconds = gpu.timed(() -> play(scope, stream)).getAsDouble();
      takenBytes = freeBefore - gpu.freeBytes();
      return new Run(budgetBytes, true, headroom.pool().statistics().peakReservedBytes(), seconds);
    } catch (OutOfBudgetException _) {
      return new Run(budgetBytes, false, 0, 0);
    }
  }

  private void play(Scope scope, DeviceStream stream) {
    Buffer[] buffers = new Buffer[sizes.length];
    for (int event : events) {
      if (event < 0) {
        buffers[~event].close();
      } else {
        buffers[event] = scope.buffer(sizes[event], stream);
        buffers[event].memory(stream);
      }
    }
  }

  private static Run replay(TorchPeer torch, long budgetBytes) {
    JsonObject answer = torch.ask(Map.of("do", "replay", "limit", budgetBytes));
    return new Run(
        budgetBytes,
        answer.get("completed").getAsBoolean(),
        answer.get("reserved").getAsLong(),
        answer.get("seconds").getAsDouble());
  }
}
