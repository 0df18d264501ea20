package dev.headroom.benchmarks.gpu;

import dev.headroom.api.ByteSize;
import dev.headroom.benchmarks.measure.CannotRunException;
import dev.headroom.benchmarks.measure.Figure;
import dev.headroom.benchmarks.measure.Machine;
import dev.headroom.benchmarks.measure.Trial;
import dev.headroom.benchmarks.measure.Unit;
import dev.headroom.benchmarks.modelled.Workload;
import dev.headroom.benchmarks.modelled.Workload.Readings;
import dev.headroom.simulated.Card;
import dev.headroom.simulated.Counts;
import java.util.List;
import java.util.stream.Stream;

/**
 * Holds the model against a real GPU: its prices in one run, and each case in another.
 *
 * <p>The cases use real memory and copies, and kernels that only pass the modelled time. Each step
 * stands beside its lower bound and the model's step, both at this link's measured rate.
 */
public final class GpuModelledBenchmark {
  private static final String CALLS = "calls";
  private static final int LINK_PIECES = 4;

  private record Reading(long nanos, long uploadedBytes) {}

  private GpuModelledBenchmark() {}

  public static List<String> names() {
    return Stream.concat(Stream.of(CALLS), Workload.names().stream()).toList();
  }

  public static void run(Trial trial) {
    try (Gpu gpu = new Gpu(trial)) {
      if (trial.variant().equals(CALLS)) {
        new CallCosts(trial, gpu).measure();
        trial.add(
            Figure.of("uploading", uploadRate(trial, gpu), Unit.BYTES_PER_SECOND)
                .beside("the model's H100", Card.H100.linkBytes(), Unit.BYTES_PER_SECOND)
                .beside("its desktop card", Card.DESKTOP.linkBytes(), Unit.BYTES_PER_SECOND));
      } else {
        compare(trial, gpu, Workload.of(trial));
      }
    }
  }

  private static void compare(Trial trial, Gpu gpu, Workload workload) {
    long available = Machine.availableBytes().orElse(Long.MAX_VALUE);
    if (available < workload.hostBudgetBytes()) {
      throw new CannotRunException(
          "It needs %s of host memory, and %s is available"
              .formatted(new ByteSize(workload.hostBudgetBytes()), new ByteSize(available)));
    }
    double link = uploadRate(trial, gpu);
    gpu.requireFree(workload.budgetBytes());
    trial.simulated(
        "the kernels, which only take the time of a modelled %s's"
            .formatted(workload.card().name()));
    Readings<Reading> real =
        workload.run(
            gpu.device,
            new TimedKernel()::on,
            headroom ->
                new Reading(System.nanoTime(), headroom.store().statistics().bytesToDevice()));
    Readings<Counts> model = workload.model(link);

    double steps = workload.steps();
    double step = (double) (real.after().nanos - real.before().nanos) / 1e9 / steps;
    double modelled =
        (double) (model.after().elapsedNanos() - model.before().elapsedNanos()) / 1e9 / steps;
    double leastBytes = workload.leastUploadBytes();
    double bound = Math.max(workload.kernelSeconds(), leastBytes / link);
    trial.add(
        Figure.of("step", step, Unit.SECONDS)
            .beside("lower bound", bound, Unit.SECONDS)
            .beside("over that", step / bound, Unit.RATIO));
    trial.add(
        Figure.ratio("step over the modelled step", step / modelled)
            .beside("modelled", modelled, Unit.SECONDS)
            .beside("with this link", link, Unit.BYTES_PER_SECOND));
    trial.add(
        Figure.of(
                "uploaded a step",
                (double) (real.after().uploadedBytes - real.before().uploadedBytes) / steps,
                Unit.BYTES)
            .beside(
                "modelled",
                (double) (model.after().uploadedBytes() - model.before().uploadedBytes()) / steps,
                Unit.BYTES)
            .beside("the fewest possible", leastBytes, Unit.BYTES));
  }

  /** Of the driver's own copies, in bytes a second. */
  private static double uploadRate(Trial trial, Gpu gpu) {
    long pieceBytes = trial.pick(64L << 20, 1L << 20);
    BareCopies copies = new BareCopies(gpu, LINK_PIECES, pieceBytes);
    double seconds = trial.interleave(2, 9, List.of(gpu.timed(copies::upload))).seconds(0);
    return (double) (LINK_PIECES * pieceBytes) / seconds;
  }
}
