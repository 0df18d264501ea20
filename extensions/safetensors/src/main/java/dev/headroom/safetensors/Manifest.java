package dev.headroom.safetensors;

import static java.nio.charset.StandardCharsets.UTF_8;

import com.google.gson.Gson;
import com.google.gson.GsonBuilder;
import com.google.gson.JsonObject;
import dev.headroom.api.DataException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Collections;
import java.util.HashMap;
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

  static final Pattern FOLDER_NAME = Pattern.compile("headroom-step-\\d{1,19}(\\.alt)?");
  static final String FILE_NAME = "save.json";
  static final String STATE_FILE_NAME = "optimizer.safetensors";
  static final String STEP_NOTE = "step";

  private static final String VERSION_KEY = "format_version";
  private static final String NOTES_KEY = "notes";
  private static final String WEIGHTS_KEY = "weights_crc32c";
  private static final String STATE_KEY = "optimizer_crc32c";
  private static final String DAMAGED = ", so the save is damaged; restore the folder from a copy";

  /** It says less about a tensor than either of the two headers does. */
  private static final long LARGEST_BYTES = 2L * Header.LARGEST_BYTES;

  /** The folder with the rest of the save, unless these weights are a plain model's. */
  static Optional<Path> folderOf(Listing weights) {
    String name = weights.metadata().get(FOLDER_KEY);
    if (name != null && !FOLDER_NAME.matcher(name).matches()) {
      throw damaged(weights.path(), "places its optimizer state in " + Faults.quote(name));
    }
    return Optional.ofNullable(name).map(weights.path()::resolveSibling);
  }

  static Manifest read(Path file) {
    // By itself, since another version may give the other keys another form.
    double version = version(file);
    requireNotNewer(file, version);
    if (version != VERSION) {
      throw damaged(file, "has no usable " + VERSION_KEY);
    }
    Map<String, Map<String, String>> parts = new HashMap<>();
    parse(
        file,
        (json, key) -> {
          switch (key) {
            case NOTES_KEY, WEIGHTS_KEY, STATE_KEY ->
                parts.put(key, new TreeMap<>(json.strings(key)));
            default -> json.skip();
          }
        });
    return new Manifest(
        part(file, parts, NOTES_KEY), part(file, parts, WEIGHTS_KEY), part(file, parts, STATE_KEY));
  }

  /** A damaged save may be replaced, but not one with files that this release does not know. */
  static void requireReplaceable(Path file) {
    double version;
    try {
      version = version(file);
    } catch (DataException _) {
      return;
    }
    requireNotNewer(file, version);
  }

  static DataException damaged(Path file, String fault) {
    return Faults.in(file, fault + DAMAGED);
  }

  byte[] toBytes() {
    Gson gson = new GsonBuilder().setPrettyPrinting().disableHtmlEscaping().create();
    JsonObject root = new JsonObject();
    root.addProperty(VERSION_KEY, VERSION);
    root.add(NOTES_KEY, gson.toJsonTree(notes));
    root.add(WEIGHTS_KEY, gson.toJsonTree(weights));
    root.add(STATE_KEY, gson.toJsonTree(state));
    return (gson.toJson(root) + "\n").getBytes(UTF_8);
  }

  private static void parse(Path path, Json.Member member) {
    if (!Files.isRegularFile(path)) {
      throw damaged(path, "is missing");
    }
    try (OpenFile file = OpenFile.open(path)) {
      if (file.byteSize() > LARGEST_BYTES) {
        throw damaged(path, "is past the limit of %d bytes".formatted(LARGEST_BYTES));
      }
      try {
        Json.parse(file, 0, file.byteSize(), "the manifest", member);
      } catch (DataException e) {
        throw new DataException(e.getMessage() + DAMAGED, e);
      }
    }
  }

  /** 0 if it has none. */
  private static double version(Path file) {
    double[] version = {0};
    parse(
        file,
        (json, key) -> {
          if (key.equals(VERSION_KEY)) {
            version[0] = json.numberOrZero();
          } else {
            json.skip();
          }
        });
    return version[0];
  }

  private static void requireNotNewer(Path file, double version) {
    if (version > VERSION) {
      throw Faults.in(
          file,
          "has format version %d, and this release knows up to %d; use a newer Headroom"
              .formatted((long) Math.ceil(version), VERSION));
    }
  }

  private static Map<String, String> part(
      Path file, Map<String, Map<String, String>> parts, String key) {
    Map<String, String> part = parts.get(key);
    if (part == null) {
      throw damaged(file, "has no " + key);
    }
    return Collections.unmodifiableMap(part);
  }
}
