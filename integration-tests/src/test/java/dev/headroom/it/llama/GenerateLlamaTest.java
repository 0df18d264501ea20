package dev.headroom.it.llama;

import static java.nio.ByteOrder.LITTLE_ENDIAN;
import static java.nio.charset.StandardCharsets.ISO_8859_1;
import static org.assertj.core.api.Assertions.assertThat;

import com.google.gson.JsonElement;
import com.google.gson.JsonNull;
import com.google.gson.JsonObject;
import com.google.gson.JsonParser;
import dev.headroom.Headroom;
import dev.headroom.api.Tensor;
import dev.headroom.gguf.Gguf;
import dev.headroom.it.cuda.StandInDriver;
import dev.headroom.it.support.Run;
import dev.headroom.store.Sink;
import java.io.IOException;
import java.nio.ByteBuffer;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import java.util.stream.IntStream;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.ValueSource;

class GenerateLlamaTest {
  private static final List<String> PROMPTS =
      List.of("It is the east", "It is the sun. Arise", "It is the");

  @TempDir Path folder;

  @Test
  void aBatchSharesItsPrefixAndGivesEachPromptItsOwnTokens() {
    JsonObject batch = generate("llama3", "--backend host --ignore-eos", PROMPTS).json();

    assertThat(batch.get("shared_tokens").getAsInt()).isGreaterThan(3);
    assertThat(batch.getAsJsonArray("completions"))
        .containsExactlyElementsOf(
            PROMPTS.stream()
                .map(
                    prompt ->
                        generate("llama3.gguf", "--backend host --ignore-eos", List.of(prompt)))
                .map(alone -> alone.json().getAsJsonArray("completions").get(0))
                .toList());
  }

  @Test
  void aTextThatEndsLeavesTheBatch() throws IOException {
    List<JsonElement> tokens =
        generate("qwen3", "--backend host --ignore-eos", PROMPTS.subList(0, 1)).eachStep("token");
    copy("qwen3", "\"eos_token_id\": " + tokens.getFirst());

    Run run = generate(folder.toString(), "--backend host", PROMPTS);

    assertThat(run.json().get("ended").getAsBoolean()).isTrue();
    assertThat(run.json().get("text").getAsString()).isEmpty();
    assertThat(run.eachStep("token")).startsWith(tokens.getFirst(), JsonNull.INSTANCE);
  }

  @ParameterizedTest
  @ValueSource(strings = {"host", "opencl"})
  void theBudgetThatARefusalNamesIsEnoughAndChangesNoBit(String backend) throws IOException {
    Run.requireBackend(backend);
    String options = "--ignore-eos --backend " + backend + " --device-budget ";
    Run refused = generate("odd", options + "1KiB", PROMPTS);
    Matcher named = Pattern.compile("raise it to ([\\d.]+) (\\w+)").matcher(refused.err());
    assertThat(named.find()).as(refused.err()).isTrue();

    Run tight = generate("odd", options + named.group(1) + named.group(2), PROMPTS);

    assertThat(tight.eachStep("logits_crc32"))
        .isEqualTo(generate("odd", options + "64MiB", PROMPTS).eachStep("logits_crc32"));
    assertThat(tight.json().get("peak_device_bytes").getAsLong())
        .isLessThan(Files.size(Reference.MODELS.resolve("odd/model.safetensors")) / 3);
  }

  @Test
  void aLongPromptAndManyTokensNeedNoScoresForBothAtOnce() throws IOException {
    List<Integer> every = IntStream.range(0, 320).boxed().toList();
    copy("llama3", "\"max_position_embeddings\": 131072, \"eos_token_id\": " + every);

    Run run =
        Run.of(
            "generate --json --backend host --tokens 100000 --device-budget 32MiB",
            "--model",
            folder.toString(),
            "--prompt",
            "It is the east. ".repeat(30));

    assertThat(run.eachStep("token")).hasSize(1);
  }

  @Test
  @Tag(StandInDriver.TAG)
  void launchesAreValidOnTheStandInForCuda() {
    try (StandInDriver driver = StandInDriver.load()) {
      Run run =
          generate("quantised.gguf", "--backend cuda --ignore-eos --device-budget 64MiB", PROMPTS);

      assertThat(run.eachStep("token")).hasSize(6);
      assertThat(driver.calls("cuLaunchKernel")).isPositive();
      assertThat(driver.takeViolations()).isEmpty();
    }
  }

  @ParameterizedTest
  @CsvSource(
      delimiter = '|',
      textBlock =
          """
          "model_type": "mistral"                                 | model_type to "mistral"
          "architectures": ["Qwen3ForSequenceClassification"]     | architectures
          "auto_map": {"AutoModelForCausalLM": "own.Model"}       | auto_map
          "hidden_act": "gelu"                                    | hidden_act
          "use_sliding_window": true                              | use_sliding_window
          "layer_types": ["full_attention", "sliding_attention"]  | layer_types
          "partial_rotary_factor": 0.5                            | partial_rotary_factor
          "quantization_config": {"bits": 4}                      | quantization_config
          "rope_scaling": {"type": "dynamic", "factor": 2}        | rope_scaling.type
          "rope_scaling": {"rope_type": "linear"}                 | does not set rope_scaling.factor
          "rope_scaling": {"type": "yarn", "factor": 2, "mscale": 1} | rope_scaling.mscale
          "rope_scaling": {"type": "linear", "factor": 2}         | hides rope_parameters
          "model_type": "llama", "sliding_window": 2              | sliding_window to 2
          "per_layer_config": {"0": {}}                           | per_layer_config
          "num_beams": 4                                          | num_beams
          "suppress_tokens": [3]                                  | suppress_tokens
          "rope_parameters": {"type": "llama3", "low_freq_factor": 4, "high_freq_factor": 1} | is below
          "rope_parameters": {"rope_theta": 0}                    | rope_parameters.rope_theta
          "num_key_value_heads": 0                                | num_key_value_heads
          "num_key_value_heads": 4                                | do not divide
          "head_dim": 7                                           | must be even
          "attention_bias": true                                  | q_proj.bias' is missing
          "tie_word_embeddings": false                            | lm_head.weight' is missing
          "intermediate_size": 64                                 | has shape
          "num_hidden_layers": 1                                  | is no part of the model
          """)
  void refusesAFoldersSettingByName(String setting, String message) throws IOException {
    copy("qwen3", setting);
    assertRefused(generate(folder.toString(), "--backend host", PROMPTS), message);
  }

  @ParameterizedTest
  @CsvSource(
      delimiter = '|',
      textBlock =
          """
          llama3 | "rope_scaling": {}
          llama3 | "architectures": null
          qwen2  | "use_sliding_window": null, "sliding_window": 2
          qwen3  | "do_sample": true, "temperature": 0.7, "num_beams": 1
          """)
  void aSettingThatMeansNothingChangesNoBit(String model, String setting) throws IOException {
    copy(model, setting);
    assertThat(generate(folder.toString(), "--backend host", PROMPTS).eachStep("logits_crc32"))
        .isEqualTo(generate(model, "--backend host", PROMPTS).eachStep("logits_crc32"));
  }

  /** The tokens are those that transformers gives. */
  @Test
  void appliesTheFoldersPenaltyOnRepetition() throws IOException {
    copy("qwen3", "");
    Files.writeString(folder.resolve("generation_config.json"), "{\"repetition_penalty\": 1.5}");
    List<String> prompt = PROMPTS.subList(0, 1);

    List<JsonElement> tokens =
        generate(folder.toString(), "--backend host", prompt).eachStep("token");

    assertThat(tokens).map(JsonElement::getAsInt).containsExactly(93, 21, 281, 114, 103, 219);
    assertThat(generate("qwen3", "--backend host", prompt).eachStep("token")).isNotEqualTo(tokens);
  }

  @Test
  void refusesToChooseAmongLogitsThatAreNotNumbers() throws IOException {
    copy("qwen3", "");
    byte[] weights = Files.readAllBytes(folder.resolve("model.safetensors"));
    Arrays.fill(weights, weights.length - 4, weights.length, (byte) -1);
    Files.write(folder.resolve("model.safetensors"), weights);
    assertRefused(generate(folder.toString(), "--backend host", PROMPTS), "NaN");
  }

  /** Each replacement is as long as what it replaces, so the file stays whole. */
  @ParameterizedTest
  @CsvSource({
    "qwen2.gguf, qwen2, gemma, general.architecture",
    "qwen2.gguf, rope.scaling.factor, rope.scaling.whimsy, qwen2.rope.scaling.whimsy",
    "qwen2.gguf, yarn, long, qwen2.rope.scaling.type",
    "qwen2.gguf, gpt2, bert, tokenizer.ggml.model",
    "qwen2.gguf, ggml.merges, ggml.merger, tokenizer.ggml.merges",
    "odd.gguf, smollm, falcon, tokenizer.ggml.pre",
    "llama3.gguf, rope_freqs, rope_other, rope_other.weight"
  })
  void refusesAFilesSettingByName(String model, String old, String replacement, String message)
      throws IOException {
    String bytes = Files.readString(Reference.MODELS.resolve(model), ISO_8859_1);
    Path file =
        Files.writeString(folder.resolve(model), bytes.replace(old, replacement), ISO_8859_1);
    assertRefused(generate(file.toString(), "--backend host", PROMPTS), message);
  }

  @ParameterizedTest
  @ValueSource(floats = {0, -1, Float.NaN, Float.POSITIVE_INFINITY})
  void refusesADamagedDivisorOfTheFrequencies(float divisor) throws IOException {
    Path model = Reference.MODELS.resolve("llama3.gguf");
    byte[] divisors;
    try (Headroom headroom = Headroom.builder().backend("host").open()) {
      Tensor tensor = Gguf.open(model, headroom.newScope("model")).tensor("rope_freqs.weight");
      divisors = new byte[(int) tensor.byteSize()];
      headroom.store().copyOut(tensor, Sink.of(divisors)).join();
    }
    byte[] bytes = Files.readAllBytes(model);
    int start = new String(bytes, ISO_8859_1).indexOf(new String(divisors, ISO_8859_1));
    ByteBuffer.wrap(bytes).order(LITTLE_ENDIAN).putFloat(start + Float.BYTES, divisor);
    Path file = Files.write(folder.resolve("damaged.gguf"), bytes);

    assertRefused(
        generate(file.toString(), "--backend host", PROMPTS),
        "'rope_freqs.weight' holds " + divisor);
  }

  @Test
  void refusesDivisorsOfAnotherNumberThanAHeadHasPairs() throws IOException {
    byte[] bytes = Files.readAllBytes(Reference.MODELS.resolve("llama3.gguf"));
    String name = "rope_freqs.weight";
    // The name is followed by the rank, and then the length.
    int length = new String(bytes, ISO_8859_1).indexOf(name) + name.length() + Integer.BYTES;
    bytes[length]--;
    Path file = Files.write(folder.resolve("short.gguf"), bytes);

    assertRefused(generate(file.toString(), "--backend host", PROMPTS), "one for each pair");
  }

  @Test
  void refusesWhatOnlyTheOtherKindOfModelDoes() {
    assertRefused(generate("odd", "--backend host --devices 2", PROMPTS), "--devices");
    assertRefused(generate(Run.TINY, "--backend host", PROMPTS), "--prompt once");
  }

  private static void assertRefused(Run run, String message) {
    assertThat(run.err()).contains(message);
    assertThat(run.status()).isEqualTo(2);
  }

  private void copy(String model, String setting) throws IOException {
    Path source = Reference.MODELS.resolve(model);
    for (String name : List.of("model.safetensors", "tokenizer.json")) {
      Files.copy(source.resolve(name), folder.resolve(name));
    }
    JsonObject settings =
        JsonParser.parseString(Files.readString(source.resolve("config.json"))).getAsJsonObject();
    settings.asMap().putAll(JsonParser.parseString("{" + setting + "}").getAsJsonObject().asMap());
    Files.writeString(folder.resolve("config.json"), settings.toString());
  }

  private static Run generate(String model, String options, List<String> prompts) {
    List<String> rest =
        new ArrayList<>(List.of("--model", Reference.MODELS.resolve(model).toString()));
    prompts.forEach(prompt -> rest.addAll(List.of("--prompt", prompt)));
    return Run.of("generate --json --tokens 6 " + options, rest.toArray(String[]::new));
  }
}
