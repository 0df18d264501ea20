package dev.headroom.workload;

import com.google.gson.Gson;
import com.google.gson.GsonBuilder;
import com.google.gson.JsonArray;
import com.google.gson.JsonElement;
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
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.Set;
import java.util.function.Function;
import java.util.stream.Collectors;
import java.util.stream.Stream;

/**
 * A model's settings, which name their file and key when they are at fault. Null counts as unset.
 */
public final class Settings {
  public static final String FILE = "config.json";
  public static final String GENERATION_FILE = "generation_config.json";
  public static final String END_KEY = "eos_token_id";

  /** Real ones have a kilobyte or so. */
  private static final long LARGEST_BYTES = 1 << 20;

  /** Real ones have three levels. Each more is an indent on every line of a save's copy. */
  private static final int DEEPEST_NESTING = 16;

  private final Path file;
  private final String prefix;
  private final JsonObject values;
  private final Set<String> asked = new HashSet<>();

  private Settings(Path file, String prefix, JsonObject values) {
    this.file = file;
    this.prefix = prefix;
    this.values = values;
  }

  /** Reads a folder's {@link #FILE}. */
  public static Settings ofFolder(Path folder) {
    return read(folder.resolve(FILE));
  }

  /** Reads a folder's {@link #GENERATION_FILE}, for which older folders use {@link #FILE}. */
  public static Settings forGeneration(Path folder) {
    Path file = folder.resolve(GENERATION_FILE);
    return Files.exists(file) ? read(file) : ofFolder(folder);
  }

  /** Settings that a file holds in another form: strings, numbers, booleans and lists. */
  public static Settings of(Path file, String prefix, Map<String, Object> values) {
    Gson gson = new GsonBuilder().serializeSpecialFloatingPointValues().create();
    return new Settings(file, prefix, gson.toJsonTree(values).getAsJsonObject());
  }

  /** The tokens that end a text. The settings for generation come before the model's. */
  public static Optional<Set<Integer>> endTokens(Path folder) {
    return Stream.of(GENERATION_FILE, FILE)
        .map(folder::resolve)
        .filter(Files::exists)
        .map(Settings::read)
        .filter(settings -> settings.values.has(END_KEY))
        .findFirst()
        .map(settings -> settings.wholes(END_KEY));
  }

  /** The factor by which a text's own tokens lose logit, in settings for generation. 1 is none. */
  public float repetitionPenalty() {
    return (float) positive("repetition_penalty", 1);
  }

  public Path file() {
    return file;
  }

  public boolean isEmpty() {
    return values.isEmpty();
  }

  public boolean saysTheSameAs(Settings other) {
    return values.equals(other.values);
  }

  /** A copy of them all. */
  public JsonObject toJson() {
    return values.deepCopy();
  }

  /** Returns a setting that must be one of some values. The first is the default. */
  public String requireOneOf(String key, String... implemented) {
    if (!isSet(key)) {
      return implemented[0];
    }
    if (values.get(key) instanceof JsonPrimitive value
        && List.of(implemented).contains(value.getAsString())) {
      return value.getAsString();
    }
    throw fault(key, "is not implemented; use a model with " + implemented[0]);
  }

  /** The same for each element of a list. */
  public void requireEach(String key, String implemented) {
    if (!elements(key).allMatch(new JsonPrimitive(implemented)::equals)) {
      throw fault(key, "is not implemented; use a model with only " + implemented);
    }
  }

  /** The same, for names that may start with anything. */
  public void requireEachToEndWith(String key, String ending) {
    if (!elements(key)
        .allMatch(
            each -> each instanceof JsonPrimitive name && name.getAsString().endsWith(ending))) {
      throw fault(key, "is not implemented; use a model whose name there ends in " + ending);
    }
  }

  /** Refuses any value of a setting. */
  public void requireUnset(String key) {
    if (isSet(key)) {
      throw fault(key, "is not implemented; use a model without it");
    }
  }

  /** Refuses every setting that nobody has asked for. */
  public void requireNoOthers() {
    values.keySet().stream().filter(key -> !asked.contains(key)).forEach(this::requireUnset);
  }

  /** The settings within one, which are none if it is unset. */
  public Settings section(String key) {
    if (isSet(key) && !values.get(key).isJsonObject()) {
      throw fault(key, "is no object");
    }
    JsonObject members = isSet(key) ? values.getAsJsonObject(key) : new JsonObject();
    return new Settings(file, prefix + key + ".", members);
  }

  /** False unless it is set. */
  public boolean flag(String key) {
    return Boolean.parseBoolean(requireOneOf(key, "false", "true"));
  }

  /** A whole number above 0, which must be there. */
  public int count(String key) {
    if (!isSet(key)) {
      throw missing(key);
    }
    return count(key, 0);
  }

  /** A whole number above 0. */
  public int count(String key, int otherwise) {
    if (whole(key).filter(count -> count < 1).isPresent()) {
      throw fault(key, "is not above 0");
    }
    return whole(key).orElse(otherwise);
  }

  /** A finite number above 0, which must be there. */
  public double positive(String key) {
    if (!isSet(key)) {
      throw missing(key);
    }
    return positive(key, 0);
  }

  /** A finite number above 0. */
  public double positive(String key, double otherwise) {
    if (real(key).filter(value -> !(value > 0 && value <= Float.MAX_VALUE)).isPresent()) {
      throw fault(key, "is no finite number above 0");
    }
    return real(key).orElse(otherwise);
  }

  /** The first of some settings that is present. */
  public Optional<Integer> whole(String... keys) {
    return number(BigDecimal::intValueExact, keys);
  }

  /** The first of some settings that is present. */
  public Optional<Double> real(String... keys) {
    return number(BigDecimal::doubleValue, keys);
  }

  /** A whole number, a list of them, or none. */
  public Set<Integer> wholes(String key) {
    return elements(key)
        .map(each -> number(key, each, BigDecimal::intValueExact))
        .collect(Collectors.toUnmodifiableSet());
  }

  public boolean isSet(String key) {
    asked.add(key);
    return values.has(key) && !values.get(key).isJsonNull();
  }

  /** Says what is wrong with a setting's value. */
  public DataException fault(String key, String problem) {
    return new DataException(
        "%s sets %s to %s, which %s"
            .formatted(file, Excerpt.of(prefix + key), Excerpt.of(values.get(key)), problem));
  }

  private DataException missing(String key) {
    return new DataException("%s does not set %s%s; copy it again".formatted(file, prefix, key));
  }

  private Stream<JsonElement> elements(String key) {
    if (!isSet(key)) {
      return Stream.empty();
    }
    JsonElement given = values.get(key);
    return (given instanceof JsonArray list ? list.asList() : List.of(given))
        .stream().filter(each -> !each.isJsonNull());
  }

  private <T> Optional<T> number(Function<BigDecimal, T> convert, String... keys) {
    return Stream.of(keys)
        .filter(this::isSet)
        .findFirst()
        .map(key -> number(key, values.get(key), convert));
  }

  private <T> T number(String key, JsonElement value, Function<BigDecimal, T> convert) {
    try {
      return convert.apply(value.getAsJsonPrimitive().getAsBigDecimal());
    } catch (IllegalStateException | NumberFormatException | ArithmeticException _) {
      throw fault(key, "is no usable number");
    }
  }

  private static Settings read(Path file) {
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
      return new Settings(file, "", parse(file, Files.readString(file)));
    } catch (CharacterCodingException e) {
      throw new DataException("%s is not UTF-8 text; save it as UTF-8".formatted(file), e);
    } catch (IOException e) {
      throw new DataException("Cannot read %s: %s".formatted(file, e), e);
    }
  }

  private static JsonObject parse(Path file, String text) {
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
}
