package dev.headroom.it.simulation;

import static dev.headroom.it.simulation.Bench.KIB;
import static org.assertj.core.api.Assertions.assertThat;

import dev.headroom.it.simulation.Faults.Site;
import dev.headroom.store.Deduplication;
import org.junit.jupiter.api.Test;

/** A failed search for duplicates is no failure of the copy that led to it. */
class ComparisonFaultTest {

  @Test
  void copyInThatReplacedTheContentsSucceedsThoughACodecFailsAfterwards() {
    try (Bench bench = new Bench(64 * KIB, 64 * KIB, Deduplication.WHEN_FREE)) {
      bench.encodedZeros("first", 4 * KIB);
      bench.faults.plan(Site.DECODE, 0, 1);
      assertThat(bench.contents(bench.encodedZeros("second", 4 * KIB))).containsOnly(0);
      assertThat(bench.faults.total()).isOne();
    }
  }
}
