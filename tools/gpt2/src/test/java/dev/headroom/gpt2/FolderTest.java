package dev.headroom.gpt2;

import static java.nio.ByteOrder.LITTLE_ENDIAN;
import static java.nio.charset.StandardCharsets.UTF_8;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import com.google.gson.Gson;
import com.google.gson.JsonObject;
import com.google.gson.JsonParser;
import dev.headroom.Headroom;
import dev.headroom.api.DataException;
import dev.headroom.safetensors.Entry;
import dev.headroom.safetensors.Listing;
import dev.headroom.safetensors.Safetensors;
import java.io.IOException;
import java.lang.foreign.MemorySegment;
import java.nio.ByteBuffer;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Arrays;
import java.util.List;
import java.util.Map;
import java.util.TreeMap;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.ValueSource;

/** Saves one model in many ways, sound and unsound, and opens it. */
class FolderTest {
  private static final String WEIGHTS = "model.safetensors";
  private static final String TABLE = "transformer.wte.weight";

  @SuppressWarnings("ArrayRecordComponent") // Weights are never compared or hashed.
  private record Weight(float[] values, List<Long> shape) {}

  private final Headroom headroom = Fixtures.runtime(Fixtures.ROOMY);
  private final JsonObject config = Fixtures.json(Fixtures.ODD.resolve("config.json"));
  private final TreeMap<String, Weight> weights = new TreeMap<>();
  @TempDir Path folder;

  @BeforeEach
  void readWeights() throws IOException {
    try (Listing listing = Safetensors.list(Fixtures.ODD)) {
      for (Entry entry : listing.entries()) {
        float[] values = new float[(int) entry.shape().elementCount()];
        entry.source().read(0, MemorySegment.ofArray(values));
        List<Long> shape = Arrays.stream(entry.shape().toArray()).boxed().toList();
        weights.put(entry.name(), new Weight(values, shape));
      }
    }
  }

  @AfterEach
  void everythingCameBack() {
    try (headroom) {
      assertThat(headroom.store().statistics().tensorBytes()).isZero();
    }
  }

  @ParameterizedTest
  @ValueSource(strings = {"F16", "BF16"})
  void widensSixteenBitWeights(String dtype) throws IOException {
    save(dtype);
    expectSameModel();
  }

  @Test
  void readsTheOriginalReleasesLayout() throws IOException {
    for (String name : List.copyOf(weights.keySet())) {
      weights.put(name.replace("transformer.", ""), weights.remove(name));
    }
    weights.put("h.0.attn.bias", new Weight(new float[19 * 19], List.of(1L, 1L, 19L, 19L)));
    weights.put("h.1.attn.masked_bias", new Weight(new float[] {-1e4f}, List.of()));
    config.add("n_ctx", config.remove("n_positions"));
    List.of("scale_attn_weights", "tie_word_embeddings").forEach(config::remove);
    save("F32");
    expectSameModel();
  }

  @Test
  void readsShards() throws IOException {
    Map<String, String> shards = new TreeMap<>();
    String split = "transformer.h.1";
    for (var shard : List.of(weights.headMap(split), weights.tailMap(split))) {
      String file = "model-0000%d-of-00002.safetensors".formatted(shards.isEmpty() ? 1 : 2);
      write(file, shard, "F32");
      shard.keySet().forEach(name -> shards.put(name, file));
    }
    Files.writeString(
        folder.resolve(WEIGHTS + ".index.json"), new Gson().toJson(Map.of("weight_map", shards)));
    Files.writeString(folder.resolve("config.json"), config.toString());
    expectSameModel();
  }

  @ParameterizedTest
  @ValueSource(booleans = {false, true})
  void acceptsTheEmbeddingUnderTheHeadsName(boolean alone) throws IOException {
    weights.put("lm_head.weight", alone ? weights.remove(TABLE) : weights.get(TABLE));
    save("F32");
    expectSameModel();
  }

  @Test
  void readsAConfigAsWindowsSavesIt() throws IOException {
    save("F32");
    String text = Files.readString(Fixtures.ODD.resolve("config.json"));
    Files.writeString(folder.resolve("config.json"), "\uFEFF" + text.replace("\n", "\r\n"));
    expectSameModel();
  }

  @Test
  void refusesAHeadThatDiffersFromTheEmbedding() throws IOException {
    float[] values = weights.get(TABLE).values().clone();
    values[values.length - 1]++;
    weights.put("lm_head.weight", new Weight(values, weights.get(TABLE).shape()));
    save("F32");
    expectRefusal(WEIGHTS, "lm_head.weight", "tied");
  }

  @ParameterizedTest
  @CsvSource({
    "activation_function, '\"relu\"', config.json, activation_function",
    "activation_function, '\"gelu\"', config.json, activation_function",
    "model_type, '\"llama\"', config.json, llama",
    "scale_attn_weights, false, config.json, scale_attn_weights",
    "scale_attn_by_inverse_layer_idx, true, config.json, scale_attn_by_inverse_layer_idx",
    "add_cross_attention, true, config.json, add_cross_attention",
    "tie_word_embeddings, false, config.json, tie_word_embeddings",
    "n_head, 4, config.json, do not divide",
    "n_head, 2.5, config.json, n_head",
    "n_layer, [2], config.json, n_layer",
    "n_embd, 99999999999, config.json, n_embd",
    "n_layer, 0, config.json, layers",
    "n_layer, 3, model.safetensors, h.2.ln_1.weight",
    "n_layer, 1, model.safetensors, transformer.h.1.",
    "n_inner, null, model.safetensors, transformer.h.0.mlp.c_fc.weight",
    "vocab_size, 50257, model.safetensors, transformer.wte.weight"
  })
  void refusesASettingByName(String key, String value, String file, String cause)
      throws IOException {
    config.add(key, JsonParser.parseString(value));
    save("F32");
    expectRefusal(file, cause);
  }

  @Test
  void refusesIntegerWeights() throws IOException {
    save("I16");
    expectRefusal(WEIGHTS, TABLE, "int16");
  }

  @ParameterizedTest
  @CsvSource({"config.json, config.json", "model.safetensors, safetensors"})
  void namesAFileThatIsTruncatedEmptyOrMissing(String name, String missing) throws IOException {
    save("F32");
    Path file = folder.resolve(name);
    byte[] whole = Files.readAllBytes(file);
    for (int length : new int[] {whole.length - 2, 0}) {
      Files.write(file, Arrays.copyOf(whole, length));
      expectRefusal(file.toString());
    }
    Files.delete(file);
    expectRefusal(folder.toString(), missing);
  }

  @Test
  void aHugePenaltyOnRepetitionRulesOutTheTokensOfThePromptAndTheText() throws IOException {
    try (Model plain = Model.open(headroom, Fixtures.TINY, 1)) {
      assertThat(Arrays.stream(Fixtures.tokens(plain, "the the ", 8)))
          .containsAnyElementsOf("the ".chars().boxed().toList());
    }
    for (String name : List.of("config.json", WEIGHTS)) {
      Files.copy(Fixtures.TINY.resolve(name), folder.resolve(name));
    }
    Files.writeString(folder.resolve("generation_config.json"), "{\"repetition_penalty\": 1e9}");

    try (Model model = Model.open(headroom, folder, 1)) {
      assertThat(Fixtures.tokens(model, "the the ", 4))
          .doesNotHaveDuplicates()
          .doesNotContain("the ".chars().toArray());
    }
  }

  private void expectSameModel() {
    assertThat(losses(folder)).containsExactly(losses(Fixtures.ODD));
  }

  private double[] losses(Path path) {
    try (Model model = Model.open(headroom, path, 1)) {
      return Fixtures.losses(model, Fixtures.TEXT, 1, 19, 0.01, 2);
    }
  }

  private void expectRefusal(String... parts) {
    assertThatThrownBy(() -> Model.open(headroom, folder, 1))
        .isInstanceOf(DataException.class)
        .hasMessageContainingAll(parts);
  }

  private void save(String dtype) throws IOException {
    Files.writeString(folder.resolve("config.json"), config.toString());
    write(WEIGHTS, weights, dtype);
  }

  private void write(String file, Map<String, Weight> tensors, String dtype) throws IOException {
    ByteBuffer data = ByteBuffer.allocate(1 << 17).order(LITTLE_ENDIAN);
    Map<String, Object> header = new TreeMap<>();
    tensors.forEach(
        (name, weight) -> {
          int start = data.position();
          for (float value : weight.values()) {
            switch (dtype) {
              case "F32" -> data.putFloat(value);
              case "F16" -> data.putShort(Float.floatToFloat16(value));
              default -> data.putShort((short) (Float.floatToIntBits(value) >> 16));
            }
          }
          List<Integer> range = List.of(start, data.position());
          header.put(name, Map.of("dtype", dtype, "shape", weight.shape(), "data_offsets", range));
        });
    byte[] json = new Gson().toJson(header).getBytes(UTF_8);
    ByteBuffer whole = ByteBuffer.allocate(8 + json.length + data.position()).order(LITTLE_ENDIAN);
    Files.write(
        folder.resolve(file), whole.putLong(json.length).put(json).put(data.flip()).array());
  }
}
