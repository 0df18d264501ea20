package dev.headroom.it.product;

import static org.assertj.core.api.Assertions.assertThat;

import com.google.gson.JsonElement;
import com.google.gson.JsonObject;
import dev.headroom.Headroom;
import dev.headroom.Scope;
import dev.headroom.api.Tensor;
import dev.headroom.cli.Main;
import dev.headroom.gpt2.Config;
import dev.headroom.gpt2.Model;
import dev.headroom.gpt2.SaveTarget;
import dev.headroom.gpt2.Trainer;
import dev.headroom.it.support.Run;
import dev.headroom.safetensors.Safetensors;
import dev.headroom.store.Source;
import java.io.IOException;
import java.io.PrintWriter;
import java.io.StringWriter;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.ValueSource;

/** A model that always recites one text, in tokens that only its own folder can spell. */
class OwnTokenizerTest {
  private static final String TEXT = "ab é<pad>c<end>";

  /** What follows each position. */
  private static final List<Integer> RECITED = List.of(0, 5, 6, 7, 3, 8, 4);

  private static final int WIDTH = 16;

  @TempDir Path root;

  @ParameterizedTest
  @ValueSource(ints = {9, 256, 50_257, 50_258, 50_304})
  void theFoldersTokenizerIsUsedAndSavedAtAnySizeOfVocabulary(int vocabulary) throws IOException {
    Run run = generate(trained(vocabulary), "--tokens 7 --ignore-eos");
    assertThat(run.eachStep("token")).map(JsonElement::getAsInt).isEqualTo(RECITED);
    assertThat(run.json().get("text").getAsString()).isEqualTo(" é<pad>c<end>ab");
    assertThat(run.json().get("ended").getAsBoolean()).isFalse();
  }

  @ParameterizedTest
  @CsvSource(
      delimiter = '|',
      value = {
        "8||' é<pad>c'|1",
        "8|{eos_token_id: [50, 7]}|' é'|2",
        "8|{max_length: 3}|' é<pad>c'|1"
      })
  void generationStopsAtTheEndToken(int inConfig, String forGeneration, String text, int devices)
      throws IOException {
    Path model = trained(9);
    Path config = model.resolve("config.json");
    Files.writeString(
        config,
        Files.readString(config)
            .replace("\"eos_token_id\": null", "\"eos_token_id\": " + inConfig));
    if (forGeneration != null) {
      Files.writeString(model.resolve("generation_config.json"), forGeneration);
    }
    JsonObject result = generate(model, "--devices " + devices).json();
    assertThat(result.get("text").getAsString()).isEqualTo(text);
    assertThat(result.get("ended").getAsBoolean()).isTrue();
  }

  @Test
  void eachCharacterIsPrintedWholeAsItComes() throws IOException {
    List<String> flushed = new ArrayList<>();
    StringWriter out =
        new StringWriter() {
          @Override
          public void flush() {
            flushed.add(toString());
            getBuffer().setLength(0);
          }
        };
    String[] arguments = {
      "generate", "--backend=host", "--prompt=ab", "--tokens=5", "--model=" + trained(9)
    };
    assertThat(Main.run(arguments, new PrintWriter(out), new PrintWriter(out))).isZero();
    assertThat(flushed).containsSequence(" ", "", "é", "<pad>", "c");
  }

  @Test
  void withNoTokenizerAnUnknownSizeIsRefused() {
    Run run = generate(untrained(50_304), "--tokens 1");
    assertThat(run.status()).isEqualTo(2);
    assertThat(run.err()).contains("50304", "tokenizer.json");
  }

  private static Run generate(Path model, String options) {
    return Run.of("generate --json --backend host --prompt ab " + options, "--model=" + model);
  }

  private Path trained(int vocabulary) throws IOException {
    Path start = reciting(vocabulary);
    Files.writeString(
        start.resolve("vocab.json"),
        "{\"Ġ\": 0, \"a\": 1, \"b\": 2, \"c\": 3, \"ab\": 4, \"Ã\": 5, \"©\": 6}");
    Files.writeString(start.resolve("merges.txt"), "#version: 0.2\na b\n");
    Files.writeString(start.resolve("added_tokens.json"), "{\"<end>\": 8, \"<pad>\": 7}");
    Path text = Files.writeString(root.resolve("text"), TEXT.repeat(20));
    Path saved = root.resolve("trained");
    Run.of(
            "train --json --backend host --steps 1 --batch 1",
            text.toString(),
            "--model=" + start,
            "--save=" + saved)
        .json();
    return saved;
  }

  /** Each token has a dimension of its own, which the position before it sets far higher. */
  private Path reciting(int vocabulary) {
    float[] tokens = new float[vocabulary * WIDTH];
    float[] positions = new float[8 * WIDTH];
    for (int position = 0; position < RECITED.size(); position++) {
      int token = RECITED.get(position);
      tokens[token * WIDTH + token] = 1;
      positions[position * WIDTH + token] = 100;
    }
    Path folder = untrained(vocabulary);
    try (Headroom headroom = Headroom.builder().backend("host").open();
        Scope scope = headroom.newScope("model")) {
      Map<String, Tensor> weights = Safetensors.open(folder, scope);
      headroom.store().copyIn(Source.of(tokens), weights.get("transformer.wte.weight")).join();
      headroom.store().copyIn(Source.of(positions), weights.get("transformer.wpe.weight")).join();
      Safetensors.saver(headroom.store()).save(folder, weights);
    }
    return folder;
  }

  private Path untrained(int vocabulary) {
    Path folder = root.resolve("untrained");
    try (Headroom headroom = Headroom.builder().backend("host").open();
        Model model =
            Model.fresh(headroom, new Config(vocabulary, 8, 1, WIDTH, 1, 8, 1e-5f), 0, 1);
        Trainer trainer = model.trainer(new int[2], 1, 1, 0);
        SaveTarget target = SaveTarget.reserve(model, folder, false)) {
      trainer.save(target);
    }
    return folder;
  }
}
