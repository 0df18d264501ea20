package dev.headroom.safetensors;

import java.io.IOException;
import java.nio.file.InvalidPathException;
import java.nio.file.Path;
import java.util.HashMap;
import java.util.LinkedHashSet;
import java.util.Map;
import java.util.Optional;
import java.util.Set;
import java.util.SortedMap;
import java.util.TreeMap;
import java.util.regex.Pattern;

/** The tensors that each shard of a model should hold. */
record Index(Path file, SortedMap<Path, Set<String>> shards) {
  static final String MAP_KEY = "weight_map";

  /**
   * A root, a drive, a parent folder or a control character. Windows drops the dots and spaces that
   * end a name.
   */
  private static final Pattern ESCAPE =
      Pattern.compile("^/|(^|/)([A-Za-z]:|\\.\\.[. ]*+($|/))|\\p{Cc}");

  /** No common file system has longer names. */
  private static final int LONGEST_NAME = 255;

  static Index read(Path path) {
    try (OpenFile file = OpenFile.open(path)) {
      return read(file);
    }
  }

  static Index read(OpenFile file) {
    Path path = file.path();
    try {
      Optional<String> lookalike = Lookalike.explain(file.opening());
      if (lookalike.isPresent()) {
        throw Faults.in(path, lookalike.get());
      }
    } catch (IOException e) {
      throw Faults.unreadable(path, e);
    }
    requireWithinLimit(path, file.byteSize());
    Map<String, Path> resolved = new HashMap<>();
    SortedMap<Path, Set<String>> shards = new TreeMap<>();
    Json.parse(
        file,
        0,
        file.byteSize(),
        "the index",
        (json, key) -> {
          if (!key.equals(MAP_KEY)) {
            json.skip();
            return;
          }
          json.object(
              MAP_KEY,
              (_, tensor) -> {
                String name = json.string("the shard of tensor " + Faults.quote(tensor));
                Path shard = resolved.computeIfAbsent(name, _ -> resolve(path, tensor, name));
                shards.computeIfAbsent(shard, _ -> new LinkedHashSet<>()).add(tensor);
              });
        });
    if (shards.isEmpty()) {
      throw Faults.in(path, "is not a safetensors index: it has no tensors in a " + MAP_KEY);
    }
    return new Index(path, shards);
  }

  static void requireWithinLimit(Path path, long byteSize) {
    if (byteSize > Header.LARGEST_BYTES) {
      throw Faults.in(
          path,
          "an index of %d bytes is past the limit of %d".formatted(byteSize, Header.LARGEST_BYTES));
    }
  }

  /** Judges the name, not where it leads: a model cache links every file to another folder. */
  private static Path resolve(Path index, String tensor, String shard) {
    // So that a name means the same on every system.
    String name = shard.replace('\\', '/');
    if (name.length() <= LONGEST_NAME && !ESCAPE.matcher(name).find()) {
      try {
        Path relative = index.getFileSystem().getPath(name).normalize();
        if (!relative.toString().isEmpty()) {
          return index.resolveSibling(relative);
        }
      } catch (InvalidPathException _) {
        // Reported below.
      }
    }
    throw Faults.inTensor(
        index,
        tensor,
        "is placed in %s, which is no file inside the index's folder"
            .formatted(Faults.quote(shard)));
  }

  /** Checks that a shard holds what this index says, and nothing else. */
  void requireAgreement(Path shard, Header header) {
    Set<String> missing = new LinkedHashSet<>(shards.getOrDefault(shard, Set.of()));
    Set<String> unlisted = new LinkedHashSet<>();
    for (Entry entry : header.entries()) {
      if (!missing.remove(entry.name())) {
        unlisted.add(entry.name());
      }
    }
    if (!missing.isEmpty() || !unlisted.isEmpty()) {
      String fault =
          missing.isEmpty()
              ? "holds tensor %s, which %s does not place there"
              : "lacks tensor %s, which %s places there";
      throw Faults.in(
          shard,
          fault.formatted(Faults.quote(missing.isEmpty() ? unlisted : missing), file.getFileName())
              + "; take both from the same save");
    }
  }
}
