package dev.headroom.gpt2;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.within;

import com.google.gson.JsonObject;
import dev.headroom.Headroom;
import java.nio.file.Path;
import java.util.Arrays;
import java.util.List;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.FieldSource;
import org.junit.jupiter.params.provider.ValueSource;

/** Compares whole runs with what PyTorch recorded. */
class ReferenceTest {
  static final List<Path> MODELS = List.of(Fixtures.TINY, Fixtures.ODD);

  private final Headroom headroom = Fixtures.runtime(Fixtures.ROOMY);

  @AfterEach
  void everythingCameBack() {
    try (headroom) {
      assertThat(headroom.store().statistics().tensorBytes()).isZero();
    }
  }

  @Test
  void tinyModelTrainsAsInPyTorch() {
    expectLosses(Fixtures.TINY, Fixtures.TEXT, reference(Fixtures.TINY).getAsJsonObject("train"));
  }

  @ParameterizedTest
  @ValueSource(ints = {0, 1, 2})
  void oddShapesTrainAsInPyTorch(int run) {
    JsonObject reference = reference(Fixtures.ODD);
    int[] text = Arrays.copyOf(Fixtures.TEXT, reference.get("text_bytes").getAsInt());
    expectLosses(Fixtures.ODD, text, reference.getAsJsonArray("train").get(run).getAsJsonObject());
  }

  @ParameterizedTest
  @FieldSource("MODELS")
  void generatesPyTorchsTokens(Path folder) {
    JsonObject run = reference(folder).getAsJsonObject("generate");
    int[] expected = Fixtures.as(int[].class, run.get("tokens"));
    try (Model model = Model.open(headroom, folder, 2)) {
      assertThat(Fixtures.tokens(model, run.get("prompt").getAsString(), expected.length))
          .containsExactly(expected);
    }
  }

  private void expectLosses(Path folder, int[] text, JsonObject run) {
    double[] expected = Fixtures.as(double[].class, run.get("losses"));
    int batch = run.get("batch").getAsInt();
    int context = run.get("context").getAsInt();
    double rate = run.get("lr").getAsDouble();
    try (Model model = Model.open(headroom, folder, 2)) {
      assertThat(Fixtures.losses(model, text, batch, context, rate, expected.length))
          .containsExactly(expected, within(1e-3));
    }
  }

  private static JsonObject reference(Path folder) {
    return Fixtures.json(folder.resolve("reference.json"));
  }
}
