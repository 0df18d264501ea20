package dev.headroom.safetensors;

import dev.headroom.api.DataException;
import java.io.IOException;
import java.nio.file.InvalidPathException;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.HashSet;
import java.util.LinkedHashSet;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.Set;
import java.util.SortedMap;
import java.util.TreeMap;
import java.util.concurrent.atomic.AtomicBoolean;
import java.util.regex.Pattern;
import java.util.stream.Collectors;

/**
 * Which shard gives each tensor of a model. What a shard holds beyond that is not part of it.
 *
 * @param supersedes whether it has {@link #SUPERSEDES_KEY}
 */
record Index(Path file, SortedMap<Path, Set<String>> shards, boolean supersedes) {
  static final String MAP_KEY = "weight_map";

  /** Marks the successor of an index that outranked the single file, which a crash may leave. */
  static final String SUPERSEDES_KEY = "headroom.supersedes";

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

  /** Empty if it is missing or damaged. */
  static Optional<Index> tryRead(Path path) {
    try {
      return Optional.of(read(path));
    } catch (DataException _) {
      return Optional.empty();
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
    AtomicBoolean supersedes = new AtomicBoolean();
    Json.parse(
        file,
        0,
        file.byteSize(),
        "the index",
        (json, key) -> {
          if (key.equals(SUPERSEDES_KEY)) {
            supersedes.set(true);
          }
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
    return new Index(path, shards, supersedes.get());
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

  Set<String> tensors() {
    return shards.values().stream().flatMap(Set::stream).collect(Collectors.toSet());
  }

  /** The entries of a shard that this index places there, all of which it must hold. */
  List<Entry> select(Path shard, Header header) {
    Set<String> missing = new LinkedHashSet<>(shards.getOrDefault(shard, Set.of()));
    List<Entry> placed = new ArrayList<>();
    for (Entry entry : header.entries()) {
      if (missing.remove(entry.name())) {
        placed.add(entry);
      }
    }
    if (!missing.isEmpty()) {
      throw Faults.in(
          shard,
          "lacks tensor %s, which %s places there; take both from the same save"
              .formatted(Faults.quote(missing), file.getFileName()));
    }
    return placed;
  }

  /** The shards that hold a tensor which this index names nowhere. */
  Set<Path> shardsWithUnindexed() {
    Set<String> tensors = tensors();
    Set<Path> found = new HashSet<>();
    for (Path shard : shards.keySet()) {
      try (OpenFile open = OpenFile.open(shard)) {
        if (!Header.read(open).entries().stream().map(Entry::name).allMatch(tensors::contains)) {
          found.add(shard);
        }
      } catch (DataException _) {
        // It is missing or damaged, and so holds no tensor that could be read.
      }
    }
    return found;
  }

  /** Whether the model's single file, read without this index, would be another model. */
  boolean outranks(Path single) {
    return supersedes
        || (shards.containsKey(single) && (shards.size() > 1 || !shardsWithUnindexed().isEmpty()));
  }
}
