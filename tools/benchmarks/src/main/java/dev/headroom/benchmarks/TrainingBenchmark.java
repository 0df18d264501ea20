package dev.headroom.benchmarks;

import dev.headroom.Headroom;
import dev.headroom.api.Backend;
import dev.headroom.api.ByteSize;
import dev.headroom.benchmarks.measure.Figure;
import dev.headroom.benchmarks.measure.Interleaved;
import dev.headroom.benchmarks.measure.TorchPeer;
import dev.headroom.benchmarks.measure.Trial;
import dev.headroom.benchmarks.measure.Unit;
import dev.headroom.cli.Backends;
import dev.headroom.gpt2.Config;
import dev.headroom.gpt2.Trainer;
import java.util.List;
import java.util.Map;
import java.util.function.DoubleSupplier;
import org.jspecify.annotations.Nullable;

/**
 * The standard run in an eighth of its memory: against no budget, PyTorch, and a slow link.
 *
 * <p>It fails unless the losses are the same, bit for bit. Traffic is counted from the fourth step,
 * and PyTorch runs with its fused AdamW and GELU. The paced runs take links whose busier direction
 * needs half a step's time, and twice a step's time.
 */
final class TrainingBenchmark {
  private static final int WARM_UP_STEPS = 3;
  private static final int STEPS = 11;

  private TrainingBenchmark() {}

  static void budgeted(Trial trial) {
    Backend backend = trial.backend(trial.variant());
    boolean onHost = backend.name().equals("host");
    ByteSize eighth = StandardRun.eighthOfPeak(trial, backend);
    try (TorchPeer torch = startTorch(trial, backend);
        StandardRun free = new StandardRun(trial, trial.runtime(backend));
        StandardRun tight = new StandardRun(trial, trial.runtime(backend).deviceBudget(eighth))) {
      List<DoubleSupplier> contestants =
          torch == null ? List.of(free, tight) : List.of(free, tight, torch.timed(Map.of()));
      Interleaved times = trial.interleave(WARM_UP_STEPS, STEPS, contestants);
      if (!losses(free).equals(losses(tight))) {
        throw new IllegalStateException(
            "The budget changed the losses: %s, not %s".formatted(losses(tight), losses(free)));
      }
      trial.note("the losses are the same, bit for bit");
      trial.add(
          Figure.of("peak under the budget", (double) tight.peakBytes(), Unit.BYTES)
              .atMost((double) eighth.bytes())
              .beside("with no budget", (double) free.peakBytes(), Unit.BYTES));
      trial.add(
          Figure.ratio("budgeted step over unbudgeted", times.ratio(1, 0))
              .atMost(1.12)
              .beside("budgeted", times.seconds(1), Unit.SECONDS)
              .beside("unbudgeted", times.seconds(0), Unit.SECONDS));
      trial.add(traffic(trial, "", tight));
      if (torch != null) {
        Figure figure =
            Figure.ratio("unbudgeted step over PyTorch's", times.ratio(0, 2))
                .beside("Headroom", times.seconds(0), Unit.SECONDS)
                .beside("PyTorch", times.seconds(2), Unit.SECONDS);
        trial.add(onHost ? figure.atMost(2.5) : figure);
      }
    }
  }

  /** PyTorch has only these two of the backends. */
  private static @Nullable TorchPeer startTorch(Trial trial, Backend backend) {
    String device = Map.of("host", "cpu", "cuda", "cuda").get(backend.name());
    Config config = StandardRun.config(trial);
    return device == null
        ? null
        : TorchPeer.start(
            trial,
            trial.options().deviceOf(backend),
            "PyTorch",
            "train_peer.py",
            StandardRun.TEXT.toString(),
            "--on-demand",
            "--device=" + device,
            "--threads=" + StandardRun.THREADS,
            "--layers=" + config.layers(),
            "--width=" + config.width(),
            "--heads=" + config.heads(),
            "--context=" + config.positions());
  }

  static void paced(Trial trial) {
    trial.simulated("the link, by pacing the host backend's copies");
    Backend host = Backends.named("host");
    ByteSize eighth = StandardRun.eighthOfPeak(trial, host);
    try (StandardRun unpaced =
        new StandardRun(trial, Headroom.builder().backend(host).deviceBudget(eighth))) {
      double stepSeconds = trial.interleave(WARM_UP_STEPS, 5, List.of(unpaced)).seconds(0);
      long bytes = busierDirection(unpaced.steps.getLast());
      long fastRate = Math.round(bytes / (stepSeconds / 2));
      long slowRate = Math.round(bytes / (stepSeconds * 2));
      try (StandardRun fast = pacedRun(trial, host, fastRate, eighth);
          StandardRun slow = pacedRun(trial, host, slowRate, eighth)) {
        Interleaved times = trial.interleave(WARM_UP_STEPS, STEPS, List.of(unpaced, fast, slow));
        double overLink =
            Interleaved.median(
                slow.steps.stream()
                    .skip(trial.count(WARM_UP_STEPS))
                    .mapToDouble(step -> step.seconds() * slowRate / busierDirection(step))
                    .toArray());
        trial.add(
            Figure.ratio("link busy for half a step: step over the unpaced", times.ratio(1, 0))
                .atMost(1.12)
                .beside("link", (double) fastRate, Unit.BYTES_PER_SECOND)
                .beside("step", times.seconds(1), Unit.SECONDS)
                .beside("unpaced", times.seconds(0), Unit.SECONDS)
                .beside("budget", (double) eighth.bytes(), Unit.BYTES));
        trial.add(traffic(trial, "link busy for half a step: ", fast));
        trial.add(
            Figure.ratio("link busy for two steps: step over the link's own time", overLink)
                .atMost(1.30)
                .beside("link", (double) slowRate, Unit.BYTES_PER_SECOND)
                .beside("step", times.seconds(2), Unit.SECONDS));
        trial.add(traffic(trial, "link busy for two steps: ", slow));
      }
    }
  }

  private static StandardRun pacedRun(Trial trial, Backend host, long rate, ByteSize budget) {
    Backend paced = host.withOptions(Map.of("link-rate", Long.toString(rate)));
    return new StandardRun(trial, Headroom.builder().backend(paced).deviceBudget(budget));
  }

  private static Figure traffic(Trial trial, String prefix, StandardRun run) {
    double in = (double) run.mostMoved(trial.count(WARM_UP_STEPS), Trainer.Step::bytesToDevice);
    double out = (double) run.mostMoved(trial.count(WARM_UP_STEPS), Trainer.Step::bytesFromDevice);
    return Figure.of(prefix + "most moved one way in a step", Math.max(in, out), Unit.BYTES)
        .atMost(470 << 20)
        .beside("to the device", in, Unit.BYTES)
        .beside("from it", out, Unit.BYTES);
  }

  private static long busierDirection(Trainer.Step step) {
    return Math.max(step.bytesToDevice(), step.bytesFromDevice());
  }

  private static List<Double> losses(StandardRun run) {
    return run.steps.stream().map(Trainer.Step::loss).toList();
  }
}
