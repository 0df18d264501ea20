package dev.headroom.it.product;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.within;

import com.google.gson.Gson;
import com.google.gson.JsonElement;
import dev.headroom.it.support.Prerequisites;
import dev.headroom.it.support.Run;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import org.junit.jupiter.api.BeforeAll;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

/** The short form of {@code scripts/compare_with_transformers.py}, which recorded its figures. */
class PublishedModelTest {
  private record Continuation(String prompt, List<Integer> tokens, String text) {}

  private record Reference(String model, Continuation generate, List<Double> losses) {}

  private static Reference reference;

  @BeforeAll
  static void readReference() throws IOException {
    String json = Files.readString(Path.of("src/test/resources/distilgpt2.json"));
    reference = new Gson().fromJson(json, Reference.class);
  }

  @ParameterizedTest
  @ValueSource(strings = {"host", "opencl"})
  void inAQuarterOfItsWeightsItGivesTheTokensOfTransformers(String backend) {
    Run.requireBackend(backend);
    Continuation expected = reference.generate();
    Run run =
        run(
            "generate --device-budget 78MiB --backend " + backend,
            "--tokens=" + expected.tokens().size(),
            "--prompt=" + expected.prompt());
    assertThat(run.eachStep("token")).map(JsonElement::getAsInt).isEqualTo(expected.tokens());
    assertThat(run.json().get("text").getAsString()).isEqualTo(expected.text());
    assertThat(run.json().get("peak_device_bytes").getAsLong())
        .isLessThanOrEqualTo(run.json().get("parameters").getAsLong() * Float.BYTES / 4);
  }

  @Test
  @Tag("long")
  void inAnEighthOfItsMemoryItGivesTheLossesOfPyTorch(@TempDir Path spill) {
    Run run =
        run(
            "train --backend host --device-budget 128MiB --batch 1 --context 32 --lr 1e-4",
            "--steps=" + reference.losses().size(),
            "--spill-dir=" + spill,
            Run.TEXT);
    assertThat(run.eachStep("loss"))
        .zipSatisfy(
            reference.losses(),
            (loss, expected) -> assertThat(loss.getAsDouble()).isCloseTo(expected, within(1e-3)));
    assertThat(run.json().get("needed_bytes").getAsLong()).isGreaterThan(8L * (128 << 20));
  }

  private static Run run(String words, String... rest) {
    Run run = Run.of(words + " --json --model " + reference.model(), rest);
    Prerequisites.require(!run.err().contains("hf download"), run.err());
    return run;
  }
}
