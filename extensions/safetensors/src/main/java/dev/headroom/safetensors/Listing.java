package dev.headroom.safetensors;

import dev.headroom.api.DataException;
import dev.headroom.api.ElementType;
import dev.headroom.api.Shape;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.Collections;
import java.util.HashMap;
import java.util.LinkedHashMap;
import java.util.LinkedHashSet;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.Set;

/**
 * What a model holds, checked, with its files held open. Any thread may use it. Its creator closes
 * it, or leaves that to the scope whose tensors it backs:
 *
 * {@snippet :
 * Listing listing = Safetensors.list(folder);
 * scope.attach(listing);
 * for (Entry entry : listing.entries()) {
 *   scope.tensor(rename(entry.name()), entry.elementType(), entry.shape(), entry.source());
 * }
 * }
 */
public final class Listing implements AutoCloseable {
  private final Path path;
  private final List<OpenFile> files = new ArrayList<>();
  private final List<Entry> entries = new ArrayList<>();
  private final Map<String, Entry> byName = new HashMap<>();
  private final Map<String, String> metadata = new LinkedHashMap<>();

  private Listing(Path path) {
    this.path = path;
    boolean whole = false;
    try {
      if (Layout.isIndex(path)) {
        readIndex();
      } else {
        readHeader(path).entries().forEach(this::add);
      }
      whole = true;
    } finally {
      if (!whole) {
        close();
      }
    }
  }

  static Listing open(Path path) {
    return new Listing(Locator.locate(path));
  }

  /** The single file or the index that was read. */
  public Path path() {
    return path;
  }

  /** The stored tensors, by shard and then in the header's order. Tied weights appear once. */
  public List<Entry> entries() {
    return Collections.unmodifiableList(entries);
  }

  /** The entry with this name, or with it among its {@linkplain Entry#tiedNames tied names}. */
  public Optional<Entry> find(String name) {
    return Optional.ofNullable(byName.get(name));
  }

  /**
   * Like {@link #find}, for an entry that must be there.
   *
   * @throws DataException if it is missing, or has another type or shape
   */
  public Entry require(String name, ElementType type, Shape shape) {
    Entry entry = byName.get(name);
    if (entry == null) {
      throw Faults.inTensor(path, name, "is missing; use a save of the same model");
    }
    if (!entry.elementType().equals(type) || !entry.shape().equals(shape)) {
      throw Faults.inTensor(
          entry.file(),
          name,
          "is %s %s, not %s %s; use a save of the same model"
              .formatted(entry.elementType(), Faults.brief(entry.shape()), type, shape));
    }
    return entry;
  }

  /** The metadata of all its files. Where shards disagree, the first counts. */
  public Map<String, String> metadata() {
    return Collections.unmodifiableMap(metadata);
  }

  /** Closes the files, after which reading a source fails. Closing twice does nothing. */
  @Override
  public void close() {
    files.forEach(OpenFile::close);
  }

  @Override
  public String toString() {
    return path.toString();
  }

  private void readIndex() {
    try (OpenFile indexFile = OpenFile.open(path)) {
      Index index = Index.read(indexFile);
      try {
        addShards(index);
      } catch (DataException e) {
        if (!indexFile.isReplaced()) {
          throw e;
        }
      }
      // Later saves use these names again, so the shards might be of different saves.
      if (indexFile.isReplaced()) {
        throw Faults.in(path, "was replaced by a save while it was being opened; open it again");
      }
    }
  }

  /** Ties go by name, so they follow a tensor to a newer shard. The index overrules them too. */
  private void addShards(Index index) {
    List<Entry> placed = new ArrayList<>();
    Map<String, Set<String>> ties = new HashMap<>();
    for (Path shard : index.shards().keySet()) {
      Header header = readShard(index, shard);
      placed.addAll(index.select(shard, header));
      for (Entry entry : header.entries()) {
        for (String name : entry.tiedNames()) {
          ties.computeIfAbsent(entry.name(), _ -> new LinkedHashSet<>()).add(name);
        }
      }
    }
    Set<String> indexed = ties.isEmpty() ? Set.of() : index.tensors();
    for (Entry entry : placed) {
      Set<String> names = ties.getOrDefault(entry.name(), Set.of());
      add(entry.withTiedNames(names.stream().filter(name -> !indexed.contains(name)).toList()));
    }
  }

  private Header readShard(Index index, Path shard) {
    if (Files.notExists(shard)) {
      throw Faults.in(
          shard,
          "is missing, and %s places tensor %s there; copy it too"
              .formatted(
                  path.getFileName(), Faults.quote(index.shards().getOrDefault(shard, Set.of()))));
    }
    return readHeader(shard);
  }

  private Header readHeader(Path file) {
    files.add(OpenFile.open(file));
    Header header = Header.read(files.getLast());
    header.metadata().forEach(metadata::putIfAbsent);
    return header;
  }

  private void add(Entry entry) {
    entries.add(entry);
    addName(entry.name(), entry);
    entry.tiedNames().forEach(name -> addName(name, entry));
  }

  private void addName(String name, Entry entry) {
    if (byName.putIfAbsent(name, entry) != null) {
      throw Faults.inTensor(entry.file(), name, "is a tied name, and names another tensor too");
    }
  }
}
