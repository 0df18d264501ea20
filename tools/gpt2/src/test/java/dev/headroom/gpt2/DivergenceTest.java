package dev.headroom.gpt2;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import dev.headroom.api.DataException;
import dev.headroom.safetensors.Save;
import java.nio.file.Path;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

class DivergenceTest {
  private static final Config CONFIG = new Config(256, 4, 1, 8, 1, 32, 1e-5f);

  @TempDir Path folder;

  /** At the higher rate, the one loss is sound, and the update after it overflows. */
  @ParameterizedTest
  @CsvSource({"1, 1e30, 3, false", "1, 1e39, 1, true", "2, 1e39, 1, true"})
  void divergedRunLeavesTheLastSave(int ranks, double rate, int steps, boolean lossIsFinite) {
    var _ =
        OnRanks.run(
            ranks,
            sharded -> {
              try (Model model = Model.fresh(sharded, CONFIG, 3, 1);
                  Trainer trainer = model.trainer(Fixtures.TEXT, 2, 4, rate);
                  SaveTarget target = SaveTarget.reserve(model, folder, false)) {
                trainer.save(target);
                double loss = OnRanks.losses(trainer, steps)[steps - 1];
                assertThat(Double.isFinite(loss)).isEqualTo(lossIsFinite);
                return assertThatThrownBy(() -> trainer.save(target))
                    .isInstanceOf(DataException.class)
                    .hasMessageContainingAll("diverged", "step " + steps, "learning rate");
              }
            });
    try (Save save = Save.open(folder)) {
      assertThat(save.step()).isZero();
    }
  }
}
