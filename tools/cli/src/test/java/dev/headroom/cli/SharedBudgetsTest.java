package dev.headroom.cli;

import static org.assertj.core.api.Assertions.assertThat;

import java.nio.file.Path;
import org.junit.jupiter.api.Test;

class SharedBudgetsTest {
  private static Outcome overflow(int devices) {
    return Outcome.of(
        "train",
        Path.of("../../data/text/shakespeare.txt"),
        "--backend host --layers 4 --width 32 --context 8 --batch 2 --steps 1 --device-budget 256KiB --host-budget 256KiB --disk-budget 0 --devices "
            + devices);
  }

  @Test
  void aRefusalOnSeveralDevicesSaysThatItGivesAShare() {
    Outcome shared = overflow(2);

    assertThat(shared.status()).isEqualTo(Failures.OVER_BUDGET);
    assertThat(shared.err()).contains("host budget of 128 KiB", "divided by 2");
    assertThat(overflow(1).err()).contains("host budget of 256 KiB").doesNotContain("divided");
  }
}
