package dev.headroom.it.fuzz;

import static dev.headroom.it.fuzz.Oracle.require;
import static dev.headroom.it.fuzz.Oracle.requireEqual;
import static java.nio.charset.StandardCharsets.ISO_8859_1;

import com.google.gson.JsonObject;
import dev.headroom.api.DataException;
import dev.headroom.safetensors.Entry;
import dev.headroom.safetensors.Listing;
import dev.headroom.safetensors.Safetensors;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;

/**
 * A safetensors index. Beside it are the shards {@code a}, {@code sub/b} and {@code c}, a link as
 * in a model cache; each holds a tensor of its name. The shard {@code ab} holds both of those. The
 * shard {@code x} is in the folder above, for which a dollar sign stands.
 */
final class IndexTarget implements Target {
  private static final String PAIR =
      """
      {"a":{"dtype":"U8","shape":[1],"data_offsets":[0,1]},\
      "b":{"dtype":"U8","shape":[1],"data_offsets":[1,2]}}""";

  private final Path above;
  private final Path model;
  private final Path index;

  IndexTarget(Path folder) throws IOException {
    above = folder;
    model = folder.resolve("model");
    index = model.resolve("model.safetensors.index.json");
    Files.createDirectories(model.resolve("sub"));
    Files.write(model.resolve("a"), ModelFiles.holding("a"));
    Files.write(model.resolve("sub/b"), ModelFiles.holding("b"));
    Files.write(model.resolve("ab"), ModelFiles.framed(PAIR.getBytes(ISO_8859_1)));
    Files.write(folder.resolve("blob"), ModelFiles.holding("c"));
    Files.createSymbolicLink(model.resolve("c"), Path.of("../blob"));
    Files.write(folder.resolve("x"), ModelFiles.holding("x"));
  }

  @Override
  public boolean accepts(byte[] input) throws IOException {
    Files.writeString(
        index, new String(input, ISO_8859_1).replace("$", above.toString()), ISO_8859_1);
    try (Listing listing = Safetensors.list(model)) {
      JsonObject places = Oracle.json(Files.readString(index)).getAsJsonObject("weight_map");
      requireEqual(places.size(), listing.entries().size(), "tensors");
      for (Entry entry : listing.entries()) {
        String shard = places.get(entry.name()).getAsString().replace('\\', '/');
        requireEqual(model.resolve(shard).normalize(), entry.file(), "a tensor's shard");
        requireInside(entry.file().toString());
      }
      return true;
    } catch (DataException refusal) {
      Oracle.requirePlain(refusal);
      // It starts with the file that was looked at, which tells even whether that exists.
      requireInside(refusal.getMessage().split(": ", 2)[0]);
      return false;
    }
  }

  private void requireInside(String file) {
    require(file.startsWith(model + "/"), "nothing outside the folder is looked at: " + file);
    String name = file.substring(model.toString().length()).replace('\\', '/');
    require(
        !name.contains("/../") && !name.startsWith("//") && !name.matches("(?s)/[A-Za-z]:.*"),
        "the name stays inside the folder on Windows too: " + name);
  }
}
