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
        addShards();
      } else {
        add(readHeader(path));
      }
      whole = true;
    } finally {
      if (!whole) {
        close();
      }
    }
  }

  static Listing open(Path path) {
    return new Listing(Layout.locate(path));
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

  private void addShards() {
    try (OpenFile indexFile = OpenFile.open(path)) {
      Index index = Index.read(indexFile);
      try {
        index.shards().forEach((shard, tensors) -> addShard(index, shard, tensors));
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

  private void addShard(Index index, Path shard, Set<String> tensors) {
    if (Files.notExists(shard)) {
      throw Faults.in(
          shard,
          "is missing, and %s places tensor %s there; copy it too"
              .formatted(path.getFileName(), Faults.quote(tensors)));
    }
    Header header = readHeader(shard);
    index.requireAgreement(shard, header);
    add(header);
  }

  private Header readHeader(Path file) {
    files.add(OpenFile.open(file));
    return Header.read(files.getLast());
  }

  private void add(Header header) {
    for (Entry entry : header.entries()) {
      entries.add(entry);
      addName(entry.name(), entry);
      entry.tiedNames().forEach(name -> addName(name, entry));
    }
    header.metadata().forEach(metadata::putIfAbsent);
  }

  private void addName(String name, Entry entry) {
    if (byName.putIfAbsent(name, entry) != null) {
      throw Faults.inTensor(entry.file(), name, "is a tied name, and names another tensor too");
    }
  }
}
