package dev.headroom.gpt2;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;
import static org.assertj.core.api.Assertions.within;

import dev.headroom.Headroom;
import dev.headroom.api.ByteSize;
import dev.headroom.api.DataException;
import dev.headroom.store.TensorOptions;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Arrays;
import java.util.function.Function;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.ValueSource;

class ResumeTest {
  private static final long TIGHT = 1 << 20;

  @TempDir Path folder;

  @ParameterizedTest
  @ValueSource(ints = {256, 5000})
  void fiveStepsAndFiveMoreGiveTheBitsOfTen(int vocabulary) {
    Config config = new Config(vocabulary, 16, 2, 48, 2, 192, 1e-5f);
    Path whole = folder.resolve("whole");
    Path parts = folder.resolve("parts");
    train(Fixtures.ROOMY, headroom -> Model.fresh(headroom, config, 3, 2), 10, whole);
    train(TIGHT, headroom -> Model.fresh(headroom, config, 3, 2), 0, parts);
    train(TIGHT, headroom -> Model.resume(headroom, parts, 1), 5, parts);
    train(TIGHT, headroom -> Model.resume(headroom, parts, 1), 5, parts);
    for (String name :
        new String[] {
          "config.json", "model.safetensors", "headroom-step-10/optimizer.safetensors"
        }) {
      assertThat(parts.resolve(name)).hasSameBinaryContentAs(whole.resolve(name));
    }
    try (Headroom headroom = Fixtures.runtime(TIGHT);
        Model model = Model.resume(headroom, parts, 1)) {
      assertThat(model.config()).isEqualTo(config);
      assertThat(model.savedProgress()).contains(new Progress(10, 240, 2, 12, 3e-3, 0, 0));
    }
  }

  /** With a rate of 0, a loss tells which rows were read. The short text wraps around. */
  @ParameterizedTest
  @CsvSource({"2, 8, 1000", "4, 4, 1000", "1, 16, 1000", "2, 8, 57"})
  void aRunResumedWithOtherRowsGoesOnFromItsPlaceInTheText(int batch, int context, int length) {
    int[] text = Arrays.copyOf(Fixtures.TEXT, length);
    try (Headroom headroom = Fixtures.runtime(Fixtures.ROOMY)) {
      try (Model model = Model.open(headroom, Fixtures.TINY, 1);
          Trainer trainer = model.trainer(text, 4, 8, 0)) {
        OnRanks.losses(trainer, 4);
        Fixtures.save(model, trainer, folder);
      }
      int[] rest = Arrays.copyOfRange(text, 16 * 8 % (length - 9), length);
      try (Model resumed = Model.resume(headroom, folder, 1);
          Model original = Model.open(headroom, Fixtures.TINY, 1)) {
        assertThat(Fixtures.losses(resumed, text, batch, context, 0, 1))
            .isEqualTo(Fixtures.losses(original, rest, batch, context, 0, 1));
      }
    }
  }

  @Test
  void aSaveThatAnotherRunHasCarriedOnMeanwhileIsKept() {
    train(TIGHT, headroom -> Model.open(headroom, Fixtures.TINY, 1), 0, folder);
    try (Headroom headroom = Fixtures.runtime(TIGHT);
        Model stale = Model.resume(headroom, folder, 1)) {
      train(TIGHT, other -> Model.resume(other, folder, 1), 1, folder);
      assertThatThrownBy(() -> SaveTarget.reserve(stale, folder, false))
          .isInstanceOf(DataException.class)
          .hasMessageContaining("another run");
    }
  }

  @Test
  void savedModelGeneratesWhatItsSourceDoes() {
    train(TIGHT, headroom -> Model.open(headroom, Fixtures.TINY, 1), 0, folder);
    assertThat(folder.resolve("config.json"))
        .hasSameBinaryContentAs(Fixtures.TINY.resolve("config.json"));
    try (Headroom headroom = Fixtures.runtime(TIGHT);
        Model source = Model.open(headroom, Fixtures.TINY, 1);
        Model saved =
            Model.open(headroom, folder, 1, TensorOptions.defaults().withReadOnly(true))) {
      assertThat(Fixtures.tokens(saved, "ROMEO:", 8))
          .isEqualTo(Fixtures.tokens(source, "ROMEO:", 8));
      assertThatThrownBy(() -> saved.trainer(Fixtures.TEXT, 1, 4, 0))
          .hasMessageContaining("read-only");
    }
  }

  @Test
  void saveTakesTheTokenizerFilesAndCorrectsTheElementType() throws IOException {
    Path source = folder.resolve("source");
    Path copy = folder.resolve("copy");
    Config config = new Config(300, 16, 1, 2, 1, 8, 1e-5f);
    train(Fixtures.ROOMY, headroom -> Model.fresh(headroom, config, 3, 1), 0, source);
    Path settings = source.resolve("config.json");
    Files.writeString(settings, Files.readString(settings).replace("float32", "bfloat16"));
    Files.writeString(source.resolve("merges.txt"), "#version: 0.2");
    Files.writeString(source.resolve("notes.txt"), "mine");
    train(Fixtures.ROOMY, headroom -> Model.open(headroom, source, 1), 0, copy);
    assertThat(copy.resolve("merges.txt")).hasContent("#version: 0.2");
    assertThat(copy.resolve("notes.txt")).doesNotExist();
    assertThat(Fixtures.json(copy.resolve("config.json")).get("dtype").getAsString())
        .isEqualTo("float32");
  }

  @Test
  void plainModelIsNotResumed() {
    try (Headroom headroom = Fixtures.runtime(TIGHT)) {
      assertThatThrownBy(() -> Model.resume(headroom, Fixtures.TINY, 1))
          .isInstanceOf(DataException.class)
          .hasMessageContainingAll("model.safetensors", "plain model");
    }
  }

  /** Never rewrite the fixture: every release must open it. */
  @Test
  void saveOfFormatVersionOneCarriesOn() {
    try (Headroom headroom = Fixtures.runtime(TIGHT);
        Model resumed = Model.resume(headroom, Path.of("src/test/resources/save-version-1"), 1);
        Model fresh = Model.fresh(headroom, Config.ofBytes(8, 1, 4, 1), 0, 1)) {
      assertThat(resumed.savedProgress()).contains(new Progress(2, 32, 2, 8, 0.05, 0, 0));
      double[] all = Fixtures.losses(fresh, Fixtures.TEXT, 2, 8, 0.05, 5);
      assertThat(Fixtures.losses(resumed, Fixtures.TEXT, 2, 8, 0.05, 3))
          .containsExactly(Arrays.copyOfRange(all, 2, 5), within(1e-4));
    }
  }

  private static void train(long budget, Function<Headroom, Model> open, int steps, Path target) {
    // A tight run spills too, so that its save gathers tensors from every tier.
    try (Headroom headroom =
            Headroom.builder()
                .backend("host")
                .deviceBudget(new ByteSize(budget))
                .hostBudget(new ByteSize(2 * budget))
                .open();
        Model model = open.apply(headroom);
        Trainer trainer = model.trainer(Fixtures.TEXT, 2, 12, 3e-3);
        SaveTarget reserved = SaveTarget.reserve(model, target, false)) {
      for (int step = 0; step < steps; step++) {
        trainer.step();
      }
      trainer.save(reserved);
    }
  }
}
