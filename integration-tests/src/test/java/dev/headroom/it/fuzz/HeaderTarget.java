package dev.headroom.it.fuzz;

import static dev.headroom.it.fuzz.Oracle.require;
import static dev.headroom.it.fuzz.Oracle.requireEqual;
import static java.nio.charset.StandardCharsets.UTF_8;

import com.google.gson.JsonElement;
import com.google.gson.JsonObject;
import dev.headroom.Headroom;
import dev.headroom.Scope;
import dev.headroom.api.DataException;
import dev.headroom.api.Shape;
import dev.headroom.safetensors.Entry;
import dev.headroom.safetensors.Listing;
import dev.headroom.safetensors.Safetensors;
import java.io.IOException;
import java.lang.foreign.MemorySegment;
import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.Optional;

/**
 * A safetensors file. An input that starts with a brace is a header, and any other a whole file.
 */
final class HeaderTarget implements Target {
  private final Headroom headroom = Oracle.runtime();
  private final Path folder;
  private final Path file;

  HeaderTarget(Path folder) {
    this.folder = folder;
    file = folder.resolve("model.safetensors");
  }

  @Override
  public boolean accepts(byte[] input) throws IOException {
    byte[] bytes = input;
    if (input.length > 0 && input[0] == '{') {
      bytes = ModelFiles.framed(input);
      for (int at = Long.BYTES + input.length; at < bytes.length; at++) {
        bytes[at] = (byte) (at % 251);
      }
    }
    Files.write(file, bytes);
    Optional<Listing> read = Oracle.read(folder, () -> Safetensors.list(file));
    if (read.isPresent()) {
      try (Listing listing = read.get()) {
        compareWithTree(listing, bytes);
      }
    }
    return read.isPresent();
  }

  private static void compareWithTree(Listing listing, byte[] file) throws IOException {
    int length = ByteBuffer.wrap(file).order(ByteOrder.LITTLE_ENDIAN).getInt();
    JsonObject tree = Oracle.json(new String(file, Long.BYTES, length, UTF_8));
    tree.remove("__metadata__");
    requireEqual(
        List.copyOf(tree.keySet()), listing.entries().stream().map(Entry::name).toList(), "names");
    ByteBuffer data = ByteBuffer.wrap(file).position(Long.BYTES + length).slice();
    boolean[] taken = new boolean[data.capacity()];
    int total = 0;
    for (Entry entry : listing.entries()) {
      JsonObject fields = tree.getAsJsonObject(entry.name());
      long[] offsets = numbers(fields, "data_offsets");
      requireEqual(Shape.of(numbers(fields, "shape")), entry.shape(), "a shape");
      requireEqual(
          Safetensors.elementType(fields.get("dtype").getAsString()),
          entry.elementType(),
          "a type");
      requireEqual(entry.elementType().byteSize(entry.shape()), offsets[1] - offsets[0], "a size");
      requireEqual(
          data.slice((int) offsets[0], (int) (offsets[1] - offsets[0])), contents(entry), "bytes");
      for (int at = (int) offsets[0]; at < offsets[1]; at++, total++) {
        require(!taken[at], "no two tensors overlap");
        taken[at] = true;
      }
    }
    requireEqual(taken.length, total, "the bytes in tensors");
  }

  /** What opens can be saved, and then opens the same. */
  @Override
  public void use(byte[] input) throws IOException {
    Path copy = folder.resolve("copy.safetensors");
    try (Scope scope = headroom.newScope("model");
        Listing original = Safetensors.list(file)) {
      try {
        Safetensors.saver(headroom.store())
            .withMetadata(original.metadata())
            .save(copy, Safetensors.open(file, scope));
      } catch (DataException e) {
        // JSON can spell half a surrogate pair, and a tie can have the metadata's name.
        if (e.getMessage().matches("(?s).*(not valid Unicode|format reserves).*")) {
          return;
        }
        throw e;
      }
      try (Listing saved = Safetensors.list(copy)) {
        require(
            saved.metadata().entrySet().containsAll(original.metadata().entrySet()),
            "metadata stays");
        requireEqual(original.entries().size(), saved.entries().size(), "saved tensors");
        for (Entry entry : original.entries()) {
          Entry twin = saved.require(entry.name(), entry.elementType(), entry.shape());
          requireEqual(entry.tiedNames(), twin.tiedNames(), "saved ties");
          requireEqual(contents(entry), contents(twin), "saved bytes");
        }
      }
    }
  }

  private static long[] numbers(JsonObject fields, String key) {
    return fields.getAsJsonArray(key).asList().stream().mapToLong(JsonElement::getAsLong).toArray();
  }

  private static ByteBuffer contents(Entry entry) throws IOException {
    byte[] bytes = new byte[(int) entry.source().byteSize()];
    entry.source().read(0, MemorySegment.ofArray(bytes));
    return ByteBuffer.wrap(bytes);
  }

  @Override
  public void close() {
    headroom.close();
  }
}
