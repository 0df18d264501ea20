package dev.headroom.benchmarks;

import dev.headroom.api.Backend;
import dev.headroom.api.ByteSize;
import dev.headroom.benchmarks.measure.Figure;
import dev.headroom.benchmarks.measure.Trial;
import dev.headroom.benchmarks.measure.Unit;
import dev.headroom.cli.link.LinkRates;

/** The comparison that {@code headroom check} prints too. */
final class LinkBenchmark {
  private LinkBenchmark() {}

  static void run(Trial trial) {
    Backend backend = trial.backend(trial.variant());
    LinkRates rates = LinkRates.measure(backend, trial.options().deviceOf(backend).index());
    String name =
        "%s out and back: rate over %s".formatted(new ByteSize(rates.byteSize()), rates.peer());
    trial.add(
        Figure.ratio(name, rates.roundTripRatio())
            .atLeast(0.90)
            .beside("evict", rates.store().fromDevice(), Unit.BYTES_PER_SECOND)
            .beside("bare download", rates.raw().fromDevice(), Unit.BYTES_PER_SECOND)
            .beside("lease", rates.store().toDevice(), Unit.BYTES_PER_SECOND)
            .beside("bare upload", rates.raw().toDevice(), Unit.BYTES_PER_SECOND));
  }
}
