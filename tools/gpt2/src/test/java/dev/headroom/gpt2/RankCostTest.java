package dev.headroom.gpt2;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.withinPercentage;

import dev.headroom.backend.host.Host;
import dev.headroom.shard.ShardStatistics;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Locale;
import java.util.Map;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.ValueSource;

/** Checks the model of memory and traffic in docs/devices.md. */
class RankCostTest {
  /**
   * The model.
   *
   * @param weights the bytes of all parameters
   * @param largestLease the bytes of the parameters in one lease
   */
  private record Cost(double weights, double largestLease, int ranks) {
    double held() {
      return 3 * weights / ranks;
    }

    double copies() {
      return Math.min(weights / 16, 256 << 20) + 2 * largestLease;
    }

    double gathered() {
      return 2 * weights * (ranks - 1) / ranks;
    }

    double reduced() {
      return weights * (ranks - 1) / ranks;
    }

    double toDevice(OptimizerPlace place) {
      return 2 * weights + (place == OptimizerPlace.DEVICE ? weights / ranks : 0);
    }

    double fromDevice(OptimizerPlace place) {
      return weights + (place == OptimizerPlace.DEVICE ? weights / ranks : 0);
    }
  }

  @ParameterizedTest
  @CsvSource({"2,DEVICE", "3,DEVICE", "4,DEVICE", "2,HOST", "3,HOST", "4,HOST"})
  void theCountersMatchTheModel(int ranks, OptimizerPlace place) {
    OnRanks.run(
        ranks,
        runtime -> runtime.backend(Host.backend().withOptions(Map.of("link-rate", "100GB"))),
        sharded -> {
          TrainingOptions options = TrainingOptions.defaults().withOptimizerOn(place);
          try (Model model = OnRanks.open(sharded, Fixtures.TINY);
              Trainer trainer = model.trainer(Fixtures.TEXT, ranks, 2, 1e-3, options)) {
            Config config = model.config();
            double embeddings = 4.0 * config.width() * (config.vocabulary() + config.positions());
            Cost cost = new Cost(4.0 * config.parameterCount(), embeddings, ranks);
            trainer.step();
            ShardStatistics before = sharded.statistics();
            Trainer.Step step = trainer.step();
            ShardStatistics after = sharded.statistics();

            // All that the local store has between steps, whoever made it.
            double held = (double) sharded.runtime().store().statistics().tensorBytes();
            assertThat(held).isLessThanOrEqualTo(1.1 * cost.held());
            assertThat((double) after.shardBytes()).isCloseTo(cost.held(), withinPercentage(0.5));
            assertThat((double) after.peakCopyBytes()).isLessThanOrEqualTo(cost.copies());
            assertThat((double) (after.bytesReduced() - before.bytesReduced()))
                .isCloseTo(cost.reduced(), withinPercentage(0.5));
            assertThat((double) (after.bytesGathered() - before.bytesGathered()))
                .isCloseTo(cost.gathered(), withinPercentage(5));
            assertThat((double) step.bytesToDevice())
                .isCloseTo(cost.toDevice(place), withinPercentage(5));
            assertThat((double) step.bytesFromDevice())
                .isCloseTo(cost.fromDevice(place), withinPercentage(5));
            return true;
          }
        });
  }

  @ParameterizedTest
  @ValueSource(ints = {64, 512})
  void theManualPredictsWhatTheModelDoes(int ranks) throws IOException {
    Cost cost = new Cost(4 * 70e9, 4.0 * 8192 * 32_768, ranks);
    String row =
        String.format(
            Locale.ROOT,
            "| %d | %.1f | %.1f | %.0f | %.0f | %.0f | %.0f |",
            ranks,
            cost.held() / 1e9,
            cost.copies() / 1e9,
            cost.gathered() / 1e9,
            cost.reduced() / 1e9,
            cost.toDevice(OptimizerPlace.DEVICE) / 1e9,
            cost.fromDevice(OptimizerPlace.DEVICE) / 1e9);
    assertThat(Files.readAllLines(Path.of("../../docs/devices.md"))).contains(row);
  }
}
