package dev.headroom.it.product;

import static dev.headroom.it.support.Run.TEXT;
import static org.assertj.core.api.Assertions.assertThat;

import dev.headroom.it.support.Run;
import dev.headroom.safetensors.Save;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

/** Which saves {@code train} makes, and which it may replace. */
class SavingTest {
  private static final String NEW = "--layers 1 --width 8 --heads 2 --context 8";

  @TempDir Path root;
  private Path folder;

  @BeforeEach
  void saveTwoSteps() {
    folder = root.resolve("run");
    assertThat(train(NEW + " --steps 2", folder).status()).isZero();
  }

  @ParameterizedTest
  @ValueSource(
      strings = {
        NEW,
        NEW + " --devices 2",
        "--layers 2 --width 8 --heads 1",
        "--layers 2 --width 8 --heads 1 --devices 2",
        "--resume TWIN",
        "--model RUN"
      })
  void anotherRunsSaveIsKeptUnlessOverwriteIsGiven(String start) throws IOException {
    Path twin = root.resolve("twin");
    assertThat(train(NEW + " --steps 2", twin).status()).isZero();
    String options =
        start.replace("TWIN", twin.toString()).replace("RUN", folder.toString()) + " --steps 1";

    Run refused = train(options, folder);
    assertThat(refused.status()).isEqualTo(2);
    assertThat(refused.out()).isEmpty();
    assertThat(refused.err()).containsOnlyOnce("headroom: ").contains("--resume", "--overwrite");
    assertThat(folder.toFile().list()).containsExactlyInAnyOrder(twin.toFile().list());
    assertThat(folder.resolve("model.safetensors"))
        .hasSameBinaryContentAs(twin.resolve("model.safetensors"));

    Path elsewhere = root.resolve("elsewhere");
    assertThat(train(options, elsewhere).status()).isZero();
    assertThat(train(options + " --overwrite", folder).status()).isZero();
    assertThat(folder.toFile().list()).containsExactlyInAnyOrder(elsewhere.toFile().list());
    for (String name : new String[] {"config.json", "model.safetensors"}) {
      assertThat(Files.mismatch(folder.resolve(name), elsewhere.resolve(name))).isEqualTo(-1);
    }
  }

  @Test
  void theSaveBeingResumedIsKnownByAnyPath() throws IOException {
    Path link = Files.createSymbolicLink(root.resolve("latest"), folder);
    assertThat(train("--steps 1 --resume " + link, root.resolve("run/../run")).status()).isZero();
    assertThat(savedStep()).isEqualTo(3);
  }

  @Test
  void overwriteNeverReplacesAModelThatNoRunSaved() throws IOException {
    Path plain = Files.createDirectory(root.resolve("plain"));
    Path weights = Path.of(Run.TINY, "model.safetensors");
    Files.copy(weights, plain.resolve("model.safetensors"));
    assertThat(train(NEW + " --overwrite", plain).err()).contains("no save wrote");
    assertThat(plain.resolve("model.safetensors")).hasSameBinaryContentAs(weights);
  }

  @Test
  void aSaveNeverTakesOnAnotherModelsTokenizer() throws IOException {
    Path other = Files.createDirectory(root.resolve("other"));
    Files.writeString(other.resolve("tokenizer.json"), "{}");
    assertThat(train(NEW + " --overwrite", other).err()).contains("another model's tokenizer");

    Files.writeString(folder.resolve("tokenizer.json"), "{}");
    assertThat(train(NEW + " --steps 1 --overwrite", folder).status()).isZero();
    assertThat(folder.resolve("tokenizer.json")).doesNotExist();
  }

  @ParameterizedTest
  @ValueSource(ints = {1, 2})
  void saveEveryCountsTheStepsOfAllRunsAndChangesNoBit(int devices) {
    String options = "--steps 7 --devices %d --resume %s".formatted(devices, folder);
    Path once = root.resolve("once");
    assertThat(train(options, once).status()).isZero();
    assertThat(train(options + " --save-every 3", folder).out().lines())
        .filteredOn(line -> line.startsWith("saved"))
        .map(line -> line.substring(0, line.indexOf(" in ")))
        .containsExactly("saved step 3", "saved step 6", "saved step 9");
    assertThat(folder.resolve("model.safetensors"))
        .hasSameBinaryContentAs(once.resolve("model.safetensors"));
  }

  private long savedStep() {
    try (Save save = Save.open(folder)) {
      return save.step();
    }
  }

  private static Run train(String options, Path target) {
    return Run.of("train --backend host " + options, TEXT, "--save", target.toString());
  }
}
