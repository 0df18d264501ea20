package dev.headroom.safetensors;

import static java.nio.charset.StandardCharsets.UTF_8;

import com.google.gson.Gson;
import com.google.gson.GsonBuilder;
import com.google.gson.JsonElement;
import com.google.gson.JsonObject;
import com.google.gson.JsonParseException;
import com.google.gson.JsonParser;
import com.google.gson.JsonPrimitive;
import dev.headroom.api.DataException;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Collections;
import java.util.Map;
import java.util.Optional;
import java.util.TreeMap;
import java.util.regex.Pattern;

/**
 * What a {@link Save} holds. Every later release must read what this writes.
 *
 * @param weights the checksum of each stored tensor
 * @param state the same, for the optimizer's
 */
record Manifest(Map<String, String> notes, Map<String, String> weights, Map<String, String> state) {
  static final int VERSION = 1;

  /** In the weights' metadata, the name of the folder that holds the rest of their save. */
  static final String FOLDER_KEY = "headroom.save";

  static final Pattern FOLDER_NAME = Pattern.compile("headroom-step-\\d+(\\.alt)?");
  static final String FILE_NAME = "save.json";
  static final String STATE_FILE_NAME = "optimizer.safetensors";
  static final String STEP_NOTE = "step";

  private static final String VERSION_KEY = "format_version";

  /** The folder with the rest of the save, unless these weights are a plain model's. */
  static Optional<Path> folderOf(Listing weights) {
    String name = weights.metadata().get(FOLDER_KEY);
    if (name != null && !FOLDER_NAME.matcher(name).matches()) {
      throw damaged(weights.path(), "places its optimizer state in " + Faults.quote(name));
    }
    return Optional.ofNullable(name).map(weights.path()::resolveSibling);
  }

  static Manifest read(Path file) {
    JsonObject root = parse(file);
    requireNotNewer(file, root);
    if (version(root) != VERSION) {
      throw damaged(file, "has no usable " + VERSION_KEY);
    }
    return new Manifest(
        strings(file, root, "notes"),
        strings(file, root, "weights_crc32c"),
        strings(file, root, "optimizer_crc32c"));
  }

  /** A damaged save may be replaced, but not one with files that this release does not know. */
  static void requireReplaceable(Path file) {
    JsonObject root;
    try {
      root = parse(file);
    } catch (DataException _) {
      return;
    }
    requireNotNewer(file, root);
  }

  static DataException damaged(Path file, String fault) {
    return Faults.in(file, fault + ", so the save is damaged; restore the folder from a copy");
  }

  byte[] toBytes() {
    Gson gson = new GsonBuilder().setPrettyPrinting().disableHtmlEscaping().create();
    JsonObject root = new JsonObject();
    root.addProperty(VERSION_KEY, VERSION);
    root.add("notes", gson.toJsonTree(notes));
    root.add("weights_crc32c", gson.toJsonTree(weights));
    root.add("optimizer_crc32c", gson.toJsonTree(state));
    return (gson.toJson(root) + "\n").getBytes(UTF_8);
  }

  private static JsonObject parse(Path file) {
    if (!Files.isRegularFile(file)) {
      throw damaged(file, "is missing");
    }
    try {
      // It says less about a tensor than either of the two headers does.
      if (Files.size(file) > 2L * Header.LARGEST_BYTES) {
        throw damaged(file, "is too large");
      }
      return JsonParser.parseString(new String(Files.readAllBytes(file), UTF_8)).getAsJsonObject();
    } catch (IOException e) {
      throw Faults.unreadable(file, e);
    } catch (JsonParseException | IllegalStateException _) {
      throw damaged(file, "is not a whole JSON object");
    }
  }

  private static double version(JsonObject root) {
    return root.get(VERSION_KEY) instanceof JsonPrimitive value && value.isNumber()
        ? value.getAsDouble()
        : 0;
  }

  private static void requireNotNewer(Path file, JsonObject root) {
    if (version(root) > VERSION) {
      throw Faults.in(
          file,
          "has format version %.20s, and this release knows up to %d; use a newer Headroom"
              .formatted(root.get(VERSION_KEY), VERSION));
    }
  }

  private static Map<String, String> strings(Path file, JsonObject root, String key) {
    if (!(root.get(key) instanceof JsonObject object
        && object.asMap().values().stream().allMatch(JsonElement::isJsonPrimitive))) {
      throw damaged(file, "has no usable " + key);
    }
    Map<String, String> strings = new TreeMap<>();
    object.asMap().forEach((name, value) -> strings.put(name, value.getAsString()));
    return Collections.unmodifiableMap(strings);
  }
}
