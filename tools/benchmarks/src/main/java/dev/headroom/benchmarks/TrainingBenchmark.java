package dev.headroom.benchmarks;

import dev.headroom.Headroom;
import dev.headroom.api.Backend;
import dev.headroom.api.ByteSize;
import dev.headroom.cli.Backends;
import dev.headroom.gpt2.Trainer;
import java.nio.file.Path;
import java.util.List;
import java.util.Map;
import java.util.function.DoubleSupplier;

/** The standard run in an eighth of its memory: against no budget, PyTorch, and a slow link. */
final class TrainingBenchmark {
  private static final int WARM_UP_STEPS = 3;
  private static final int STEPS = 11;

  private TrainingBenchmark() {}

  static void budgeted(Report report, Backend backend, Path text, String python) {
    report.heading("train, on " + Report.describe(backend));
    ByteSize eighth = eighthOfPeak(backend, text);
    // PyTorch has no OpenCL.
    try (TorchPeer torch =
            backend.name().equals("opencl")
                ? null
                : TorchPeer.start(report, python, backend.name().equals("cuda"), text);
        StandardRun free = new StandardRun(Headroom.builder().backend(backend), text);
        StandardRun tight =
            new StandardRun(Headroom.builder().backend(backend).deviceBudget(eighth), text)) {
      List<DoubleSupplier> contestants =
          torch == null ? List.of(free, tight) : List.of(free, tight, torch);
      Interleaved times = Interleaved.run(WARM_UP_STEPS, STEPS, contestants);
      if (!losses(free).equals(losses(tight))) {
        throw new IllegalStateException(
            "The budget changed the losses: %s, not %s".formatted(losses(tight), losses(free)));
      }
      report.line("no budget: %.3f s a step, peak %s", times.seconds(0), free.peak());
      report.line(
          "budget of %s: %.3f s a step, peak %s, the same losses bit for bit",
          eighth, times.seconds(1), tight.peak());
      reportTraffic(report, tight);
      report.line("budgeted step over unbudgeted: %.2f", times.ratio(1, 0));
      if (torch != null) {
        report.line(
            "%s: %.3f s a step; unbudgeted step over that: %.2f",
            torch, times.seconds(2), times.ratio(0, 2));
      }
    }
  }

  static void paced(Report report, Path text) {
    report.heading("paced, on the host backend with a simulated link");
    Backend host = Backends.named("host");
    ByteSize eighth = eighthOfPeak(host, text);
    try (StandardRun unpaced =
        new StandardRun(Headroom.builder().backend(host).deviceBudget(eighth), text)) {
      double stepSeconds = Interleaved.run(WARM_UP_STEPS, 5, List.of(unpaced)).seconds(0);
      long bytes = busierDirection(unpaced.steps.getLast());
      long fastRate = Math.round(bytes / (stepSeconds / 2));
      long slowRate = Math.round(bytes / (stepSeconds * 2));
      try (StandardRun fast = pacedRun(host, fastRate, eighth, text);
          StandardRun slow = pacedRun(host, slowRate, eighth, text)) {
        Interleaved times = Interleaved.run(WARM_UP_STEPS, STEPS, List.of(unpaced, fast, slow));
        double overLink =
            Interleaved.median(
                slow.steps.stream()
                    .skip(WARM_UP_STEPS)
                    .mapToDouble(step -> step.seconds() * slowRate / busierDirection(step))
                    .toArray());
        report.line("unpaced, budget of %s: %.3f s a step", eighth, times.seconds(0));
        report.line(
            "%d MB/s, half a step's time: %.3f s, %.2f times the unpaced step",
            fastRate / 1_000_000, times.seconds(1), times.ratio(1, 0));
        reportTraffic(report, fast);
        report.line(
            "%d MB/s, twice a step's time: %.3f s, %.2f times the busier direction's own time",
            slowRate / 1_000_000, times.seconds(2), overLink);
        reportTraffic(report, slow);
      }
    }
  }

  private static StandardRun pacedRun(Backend host, long rate, ByteSize budget, Path text) {
    Backend paced = host.withOptions(Map.of("link-rate", Long.toString(rate)));
    return new StandardRun(Headroom.builder().backend(paced).deviceBudget(budget), text);
  }

  static ByteSize eighthOfPeak(Backend backend, Path text) {
    try (StandardRun run = new StandardRun(Headroom.builder().backend(backend), text)) {
      // The optimizer's state is all there from the second step on.
      Interleaved.run(1, 1, List.of(run));
      return new ByteSize(run.peak().bytes() / 8);
    }
  }

  private static void reportTraffic(Report report, StandardRun run) {
    report.line(
        "  a step moves at most %s to the device and %s from it",
        run.mostMoved(WARM_UP_STEPS, Trainer.Step::bytesToDevice),
        run.mostMoved(WARM_UP_STEPS, Trainer.Step::bytesFromDevice));
  }

  private static long busierDirection(Trainer.Step step) {
    return Math.max(step.bytesToDevice(), step.bytesFromDevice());
  }

  private static List<Double> losses(StandardRun run) {
    return run.steps.stream().map(Trainer.Step::loss).toList();
  }
}
