package dev.headroom.gpt2;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;
import static org.assertj.core.api.Assertions.catchThrowableOfType;
import static org.assertj.core.api.Assertions.within;

import com.google.gson.JsonObject;
import dev.headroom.Headroom;
import dev.headroom.api.ByteSize;
import dev.headroom.api.OutOfBudgetException;
import dev.headroom.backend.host.Host;
import dev.headroom.checkpoint.CheckpointPolicy;
import dev.headroom.shard.ShardedStore;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Arrays;
import java.util.List;
import java.util.Map;
import java.util.Random;
import java.util.function.Function;
import java.util.function.UnaryOperator;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

@Tag("long")
class RanksTest {
  private static final JsonObject REFERENCE =
      Fixtures.json(Fixtures.TINY.resolve("reference.json"));
  private static final double[] LOSSES =
      Fixtures.as(double[].class, REFERENCE.getAsJsonObject("train").get("losses"));
  private static final TrainingOptions DROPPING = TrainingOptions.defaults().withDropout(0.1, 7);

  /** The batch has 4 rows, so 3 ranks get unequal shares, and the fifth gets none. */
  @ParameterizedTest
  @ValueSource(ints = {1, 2, 3, 4, 5})
  void everyRankSeesTheReferenceLosses(int ranks) {
    List<double[]> losses =
        OnRanks.run(
            ranks,
            sharded -> {
              try (Model model = OnRanks.open(sharded, Fixtures.TINY)) {
                return Fixtures.losses(model, Fixtures.TEXT, 4, 64, 1e-3, LOSSES.length);
              }
            });
    assertThat(losses.getFirst()).containsExactly(LOSSES, within(1e-4));
    assertThat(losses).hasSize(ranks).allMatch(its -> Arrays.equals(its, losses.getFirst()));
  }

  @Test
  void dropoutMasksDoNotDependOnTheNumberOfRanks() {
    double[] alone = train(1, runtime -> runtime, DROPPING);
    assertThat(train(1, runtime -> runtime, DROPPING.withDropout(0.1, 8))[0])
        .isNotCloseTo(alone[0], within(1e-3));
    for (int ranks : new int[] {2, 4}) {
      assertThat(train(ranks, runtime -> runtime, DROPPING)).containsExactly(alone, within(1e-5));
    }
  }

  @Test
  void budgetsLinksAndPoliciesChangeNoBit() {
    double[] expected = train(2, runtime -> runtime, DROPPING);
    assertThat(train(2, RanksTest::behindALink, DROPPING)).isEqualTo(expected);
    UnaryOperator<Headroom.Builder> tight =
        runtime ->
            runtime.deviceBudget(new ByteSize(512 << 10)).hostBudget(new ByteSize(512 << 10));
    assertThat(train(2, tight, DROPPING)).isEqualTo(expected);
    assertThat(train(2, tight, DROPPING.withOptimizerOn(OptimizerPlace.HOST))).isEqualTo(expected);
    for (String policy : List.of("sqrt", "extreme", "dynamic", "optimal", "auto")) {
      TrainingOptions options = DROPPING.withCheckpointing(CheckpointPolicy.named(policy));
      assertThat(train(2, runtime -> runtime.deviceBudget(new ByteSize(512 << 10)), options))
          .as(policy)
          .isEqualTo(expected);
    }
  }

  @ParameterizedTest
  @ValueSource(ints = {1, 2})
  void anOptimizerOnTheHostGivesTheSameBitsAndSparesTheLink(int ranks) {
    Function<OptimizerPlace, Trainer.Step> lastStep =
        place ->
            OnRanks.run(
                    ranks,
                    runtime -> behindALink(runtime).deviceBudget(new ByteSize(512 << 10)),
                    sharded -> {
                      TrainingOptions options = TrainingOptions.defaults().withOptimizerOn(place);
                      try (Model model = OnRanks.open(sharded, Fixtures.TINY);
                          Trainer trainer = model.trainer(Fixtures.TEXT, 2, 2, 1e-3, options)) {
                        OnRanks.losses(trainer, 2);
                        return trainer.step();
                      }
                    })
                .getFirst();
    Trainer.Step onDevice = lastStep.apply(OptimizerPlace.DEVICE);
    Trainer.Step onHost = lastStep.apply(OptimizerPlace.HOST);
    assertThat(onHost.loss()).isEqualTo(onDevice.loss());
    assertThat(onHost.bytesToDevice()).isLessThan(onDevice.bytesToDevice() * 3 / 4);
    assertThat(onHost.bytesFromDevice()).isLessThan(onDevice.bytesFromDevice() * 3 / 4);
  }

  @Test
  void aTokenTableLargerThanTheAdvisedBudgetTrainsAsOnOneRank() {
    Config config = new Config(20_000, 8, 1, 24, 2, 96, 1e-5f);
    int[] text = new Random(1).ints(40, 0, config.vocabulary()).toArray();
    Function<ShardedStore, double[]> job =
        sharded -> {
          try (Model model = Model.fresh(sharded, config, 7, 1)) {
            return Fixtures.losses(model, text, 4, 8, 1e-2, 3);
          }
        };
    long advised =
        catchThrowableOfType(
                OutOfBudgetException.class,
                () -> OnRanks.run(3, runtime -> runtime.deviceBudget(new ByteSize(1 << 17)), job))
            .sufficientBytes()
            .orElseThrow();
    assertThat(advised).isLessThan(20_000L * 24 * Float.BYTES / 3);
    assertThat(
            OnRanks.run(3, runtime -> runtime.deviceBudget(new ByteSize(advised)), job).getFirst())
        .containsExactly(OnRanks.run(1, job).getFirst(), within(1e-4));
  }

  @Test
  void shardedWeightsGenerateTheReferenceTokens() {
    JsonObject expected = REFERENCE.getAsJsonObject("generate");
    int[] tokens = Arrays.copyOf(Fixtures.as(int[].class, expected.get("tokens")), 12);
    List<int[]> generated =
        OnRanks.run(
            3,
            sharded -> {
              try (Model model = OnRanks.open(sharded, Fixtures.TINY)) {
                return Fixtures.tokens(model, expected.get("prompt").getAsString(), tokens.length);
              }
            });
    assertThat(generated).containsExactly(tokens, tokens, tokens);
  }

  @Test
  void savedOnThreeRanksItResumesOnTwoAndOnOneBitForBit(@TempDir Path root) throws IOException {
    Path saved = root.resolve("saved");
    OnRanks.run(
        3,
        sharded -> {
          try (Model model = OnRanks.open(sharded, Fixtures.TINY);
              Trainer trainer = model.trainer(Fixtures.TEXT, 4, 64, 1e-3)) {
            OnRanks.losses(trainer, 2);
            Fixtures.save(model, trainer, saved);
            return true;
          }
        });
    for (int ranks : new int[] {2, 1}) {
      Path again = root.resolve("on-" + ranks);
      List<double[]> losses =
          OnRanks.run(
              ranks,
              sharded -> {
                try (Model model = Model.resume(sharded, saved, 1);
                    Trainer trainer = model.trainer(Fixtures.TEXT, 4, 64, 1e-3)) {
                  Fixtures.save(model, trainer, again);
                  return OnRanks.losses(trainer, 3);
                }
              });
      assertThat(losses.getFirst()).containsExactly(Arrays.copyOfRange(LOSSES, 2, 5), within(1e-4));
      for (String file : List.of("model.safetensors", "headroom-step-2/optimizer.safetensors")) {
        assertThat(Files.mismatch(saved.resolve(file), again.resolve(file))).isEqualTo(-1);
      }
    }
  }

  @Test
  void ranksThatDisagreeAreToldOnWhat() {
    assertThatThrownBy(
            () ->
                OnRanks.run(
                    2,
                    sharded ->
                        Model.fresh(
                            sharded, Config.ofBytes(8, 1, 8 + 8 * sharded.rank(), 2), 0, 1)))
        .isInstanceOf(IllegalArgumentException.class)
        .hasMessageContainingAll("disagree on the model", "width=8", "width=16");
    assertThatThrownBy(
            () ->
                OnRanks.run(
                    2,
                    sharded -> {
                      int[] text = {1, 2, 3, sharded.rank()};
                      try (Model model = OnRanks.open(sharded, Fixtures.TINY)) {
                        return Fixtures.losses(model, text, 2, 2, 1e-3, 1);
                      }
                    }))
        .hasMessageContaining("disagree on the text");
  }

  private static Headroom.Builder behindALink(Headroom.Builder runtime) {
    return runtime.backend(Host.backend().withOptions(Map.of("link-rate", "100GB")));
  }

  private static double[] train(
      int ranks, UnaryOperator<Headroom.Builder> runtime, TrainingOptions options) {
    return OnRanks.run(
            ranks,
            runtime,
            sharded -> {
              try (Model model = OnRanks.open(sharded, Fixtures.TINY);
                  Trainer trainer = model.trainer(Fixtures.TEXT, 3, 16, 1e-3, options)) {
                return OnRanks.losses(trainer, 3);
              }
            })
        .getFirst();
  }
}
