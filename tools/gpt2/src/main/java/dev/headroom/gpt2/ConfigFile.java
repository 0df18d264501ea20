package dev.headroom.gpt2;

import static java.nio.charset.StandardCharsets.UTF_8;

import com.google.gson.GsonBuilder;
import com.google.gson.JsonArray;
import com.google.gson.JsonElement;
import com.google.gson.JsonNull;
import com.google.gson.JsonObject;
import com.google.gson.JsonParseException;
import com.google.gson.JsonParser;
import com.google.gson.JsonPrimitive;
import com.google.gson.stream.JsonReader;
import com.google.gson.stream.JsonToken;
import dev.headroom.api.ByteSize;
import dev.headroom.api.DataException;
import java.io.IOException;
import java.io.StringReader;
import java.math.BigDecimal;
import java.nio.charset.CharacterCodingException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.Optional;
import java.util.Set;
import java.util.function.Function;
import java.util.stream.Collectors;
import java.util.stream.Stream;

/** A folder's {@code config.json}. Absent settings mean what they mean to {@code transformers}. */
final class ConfigFile {
  static final String NAME = "config.json";
  static final String GENERATION_NAME = "generation_config.json";

  private static final String END_KEY = "eos_token_id";

  /** Real ones have a kilobyte or so. */
  private static final long LARGEST_BYTES = 1 << 20;

  /** Real ones have three levels. Each more is an indent on every line of a save's copy. */
  private static final int DEEPEST_NESTING = 16;

  private final Path file;
  private final JsonObject settings;

  private ConfigFile(Path file) {
    this.file = file;
    if (!Files.isRegularFile(file)) {
      throw new DataException(
          "%s is missing; give the folder that holds config.json and the safetensors files"
              .formatted(file));
    }
    try {
      if (Files.size(file) > LARGEST_BYTES) {
        throw new DataException(
            "%s is too large for a model's configuration, which has at most %s"
                .formatted(file, new ByteSize(LARGEST_BYTES)));
      }
      settings = parse(Files.readString(file));
    } catch (CharacterCodingException e) {
      throw new DataException("%s is not UTF-8 text; save it as UTF-8".formatted(file), e);
    } catch (IOException e) {
      throw new DataException("Cannot read %s: %s".formatted(file, e), e);
    }
  }

  private JsonObject parse(String text) {
    JsonReader reader = new JsonReader(new StringReader(text));
    reader.setNestingLimit(DEEPEST_NESTING);
    try {
      if (JsonParser.parseReader(reader) instanceof JsonObject object
          && reader.peek() == JsonToken.END_DOCUMENT) {
        return object;
      }
    } catch (JsonParseException | IOException e) {
      // Gson reports a full heap so too.
      if (e.getCause() instanceof OutOfMemoryError full) {
        throw full;
      }
    }
    throw new DataException(
        "%s is not a whole JSON object of at most %d levels, near %s; correct it, or copy it again"
            .formatted(file, DEEPEST_NESTING, Excerpt.of(reader.getPath())));
  }

  static Config read(Path folder) {
    return new ConfigFile(folder.resolve(NAME)).config();
  }

  /** The tokens that end a text. The settings for generation come before the model's. */
  static Set<Integer> endTokens(Path folder) {
    Path generation = folder.resolve(GENERATION_NAME);
    return Stream.of(generation, folder.resolve(NAME))
        .filter(Files::exists)
        .map(ConfigFile::new)
        .filter(file -> file.settings.has(END_KEY))
        .findFirst()
        .map(ConfigFile::endTokens)
        .orElse(Set.of(StockTokenizer.VOCABULARY - 1));
  }

  private Set<Integer> endTokens() {
    JsonElement given = settings.get(END_KEY);
    return (given instanceof JsonArray list ? list.asList() : List.of(given))
        .stream()
            .filter(token -> !token.isJsonNull())
            .map(token -> number(END_KEY, token, BigDecimal::intValueExact))
            .collect(Collectors.toUnmodifiableSet());
  }

  /** The file for a fresh model. */
  static byte[] describe(Config config) {
    JsonObject settings = new JsonObject();
    settings.add("architectures", JsonParser.parseString("[\"GPT2LMHeadModel\"]"));
    settings.addProperty("model_type", "gpt2");
    settings.addProperty("dtype", "float32");
    settings.addProperty("vocab_size", config.vocabulary());
    settings.addProperty("n_positions", config.positions());
    settings.addProperty("n_layer", config.layers());
    settings.addProperty("n_embd", config.width());
    settings.addProperty("n_head", config.heads());
    settings.addProperty("n_inner", config.innerWidth());
    settings.addProperty("layer_norm_epsilon", config.epsilon());
    settings.addProperty("activation_function", "gelu_new");
    settings.addProperty("tie_word_embeddings", true);
    Stream.of("attn_pdrop", "embd_pdrop", "resid_pdrop")
        .forEach(key -> settings.addProperty(key, 0.0));
    if (config.vocabulary() != StockTokenizer.VOCABULARY) {
      // The default for both is GPT-2's last token.
      settings.add("bos_token_id", JsonNull.INSTANCE);
      settings.add(END_KEY, JsonNull.INSTANCE);
    }
    return toBytes(settings);
  }

  /**
   * A folder's file, corrected for a save's weights. It is empty if the file suits them as it is.
   */
  static Optional<byte[]> revisedForSave(Path folder) {
    JsonObject original = new ConfigFile(folder.resolve(NAME)).settings;
    JsonObject revised = original.deepCopy();
    Stream.of("dtype", "torch_dtype")
        .filter(revised::has)
        .forEach(key -> revised.addProperty(key, "float32"));
    revised.remove("transformers_weights");
    return revised.equals(original) ? Optional.empty() : Optional.of(toBytes(revised));
  }

  private static byte[] toBytes(JsonObject settings) {
    String text = new GsonBuilder().setPrettyPrinting().serializeNulls().create().toJson(settings);
    return (text + "\n").getBytes(UTF_8);
  }

  private Config config() {
    requireOneOf("model_type", "gpt2");
    // Three names for the approximation by tanh.
    requireOneOf("activation_function", "gelu_new", "gelu_pytorch_tanh", "gelu_fast");
    requireOneOf("scale_attn_weights", "true");
    requireOneOf("scale_attn_by_inverse_layer_idx", "false");
    requireOneOf("add_cross_attention", "false");
    requireOneOf("tie_word_embeddings", "true");
    int width = whole("hidden_size", "n_embd").orElse(768);
    try {
      return new Config(
          whole("vocab_size").orElse(StockTokenizer.VOCABULARY),
          whole("max_position_embeddings", "n_positions", "n_ctx").orElse(1024),
          whole("num_hidden_layers", "n_layer").orElse(12),
          width,
          whole("num_attention_heads", "n_head").orElse(12),
          whole("n_inner").orElse(Config.defaultInnerWidth(width)),
          number(BigDecimal::floatValue, "layer_norm_epsilon").orElse(Config.DEFAULT_EPSILON));
    } catch (IllegalArgumentException e) {
      throw new DataException("%s: %s".formatted(file, e.getMessage()), e);
    }
  }

  private void requireOneOf(String key, String... implemented) {
    if (isSet(key)
        && !(settings.get(key) instanceof JsonPrimitive value
            && List.of(implemented).contains(value.getAsString()))) {
      throw new DataException(
          "%s sets %s to %s, which is not implemented; use a model with %s"
              .formatted(file, key, Excerpt.of(settings.get(key)), implemented[0]));
    }
  }

  private Optional<Integer> whole(String... keys) {
    return number(BigDecimal::intValueExact, keys);
  }

  /** The first of some settings that is present. */
  private <T> Optional<T> number(Function<BigDecimal, T> convert, String... keys) {
    return Stream.of(keys)
        .filter(this::isSet)
        .findFirst()
        .map(key -> number(key, settings.get(key), convert));
  }

  private <T> T number(String key, JsonElement value, Function<BigDecimal, T> convert) {
    try {
      return convert.apply(value.getAsJsonPrimitive().getAsBigDecimal());
    } catch (IllegalStateException | NumberFormatException | ArithmeticException e) {
      throw new DataException(
          "%s sets %s to %s, which is no usable number".formatted(file, key, Excerpt.of(value)), e);
    }
  }

  private boolean isSet(String key) {
    return settings.has(key) && !settings.get(key).isJsonNull();
  }
}
