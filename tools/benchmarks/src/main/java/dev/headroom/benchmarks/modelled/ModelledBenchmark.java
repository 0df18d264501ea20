package dev.headroom.benchmarks.modelled;

import dev.headroom.benchmarks.measure.Figure;
import dev.headroom.benchmarks.measure.Trial;
import dev.headroom.benchmarks.measure.Unit;
import dev.headroom.simulated.Call;
import dev.headroom.simulated.Card;
import dev.headroom.simulated.Counts;
import java.util.List;
import java.util.function.ToLongFunction;
import org.jspecify.annotations.Nullable;

/**
 * One case on the simulated device's clock, beside what no runtime could beat.
 *
 * <p>Weights start in host memory, no order is declared, and a program waits for the device after
 * each step. It runs for at least 40 steps and 100,000 leases, and the figures are means over the
 * second half. The caller's own time includes making requests and creating and closing tensors. It
 * is a few hundred milliseconds in all, so much of it is code that the JIT compiler has not
 * finished with.
 *
 * <p>Kernels, uploads and downloads each run one at a time, beside one another. A kernel takes the
 * longer of its bytes and its arithmetic at the card's rates, and does not compete with copies for
 * memory. An assumed 1.5 µs passes before each kernel or copy. Experts are chosen by Zipf's law
 * with exponent 1, and the program waits for each router.
 */
public final class ModelledBenchmark {
  private final Workload workload;
  private final Workload.Readings<Counts> counts;

  ModelledBenchmark(Workload workload) {
    this.workload = workload;
    counts = workload.model(workload.card().linkBytes());
  }

  public static void run(Trial trial) {
    Case chosen = Case.named(trial.variant());
    trial.simulated(
        "the device, a modelled %s; only the caller's own time is measured"
            .formatted(chosen.card().name()));
    new ModelledBenchmark(Workload.of(trial))
        .figures(chosen.leaseGoalSeconds())
        .forEach(trial::add);
  }

  List<Figure> figures(@Nullable Double leaseGoalSeconds) {
    double leases = (double) workload.leases() / workload.steps();
    double leastBytes = workload.leastUploadBytes();
    double kernels =
        Math.max(
            workload.kernelSeconds() + leases * Card.GAP_NANOS / 1e9,
            leases * (double) Call.LAUNCH.nanos() / 1e9);
    double link = leastBytes / workload.card().linkBytes();
    double bound = Math.max(kernels, link);
    double step = each(Counts::elapsedNanos) / 1e9;
    Figure own =
        Figure.of(
            "the caller's own time a lease",
            each(Counts::callerNanos) / 1e9 / leases,
            Unit.SECONDS);
    double calls = each(all -> all.callsOf(Call.values()) - all.callsOf(Call.LAUNCH));
    return List.of(
        Figure.of("modelled step", step, Unit.SECONDS)
            .beside("lower bound", bound, Unit.SECONDS)
            .beside("over that", step / bound, Unit.RATIO)
            .beside("the kernels alone", kernels, Unit.SECONDS)
            .beside("the fewest uploads alone", link, Unit.SECONDS),
        leaseGoalSeconds == null ? own : own.atMost(leaseGoalSeconds),
        Figure.ratio("driver calls a lease, besides the launch", calls / leases)
            .beside("copies", each(all -> all.callsOf(Call.COPY)) / leases, Unit.RATIO)
            .beside("records", each(all -> all.callsOf(Call.RECORD)) / leases, Unit.RATIO)
            .beside("queries", each(all -> all.callsOf(Call.QUERY)) / leases, Unit.RATIO)
            .beside("waits", each(all -> all.callsOf(Call.WAIT)) / leases, Unit.RATIO),
        Figure.ratio("unmaps and frees a step", each(all -> all.callsOf(Call.UNMAP, Call.FREE)))
            .atMost(0),
        Figure.of("copied on the device a step", each(Counts::copiedBytes), Unit.BYTES),
        Figure.of("uploaded a step", each(Counts::uploadedBytes), Unit.BYTES)
            .beside("the fewest possible", leastBytes, Unit.BYTES)
            .beside("downloaded", each(Counts::downloadedBytes), Unit.BYTES));
  }

  /** The mean for each measured step. */
  private double each(ToLongFunction<Counts> counter) {
    return (double) (counter.applyAsLong(counts.after()) - counter.applyAsLong(counts.before()))
        / workload.steps();
  }
}
