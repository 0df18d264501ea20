package dev.headroom.safetensors;

import static java.nio.file.StandardCopyOption.ATOMIC_MOVE;
import static java.nio.file.StandardOpenOption.CREATE;
import static java.nio.file.StandardOpenOption.WRITE;

import dev.headroom.api.DataException;
import java.io.IOException;
import java.nio.channels.AsynchronousFileChannel;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.attribute.BasicFileAttributes;
import java.nio.file.attribute.PosixFileAttributeView;
import java.util.ArrayList;
import java.util.Collections;
import java.util.HashSet;
import java.util.List;
import java.util.Objects;
import java.util.Optional;
import java.util.Set;
import java.util.concurrent.ConcurrentHashMap;
import java.util.stream.IntStream;

/**
 * Replaces a model's files so that a reader, or a crash, finds the old save or the new one whole.
 *
 * <p>New files are written in a hidden folder beside the model and then moved out. Shards take
 * names that the old index does not use, so moving them changes nothing for a reader. Readers
 * prefer the single file to the index, which makes one step decide:
 *
 * <ul>
 *   <li>to a single file: renaming it into place;
 *   <li>from shards to shards: renaming the index into place, also where the single file is one of
 *       the old shards;
 *   <li>from a single file to shards: deleting that file, once the index is in place.
 * </ul>
 *
 * <p>Stale files go after that step is on disk. The next save clears whatever a crash left.
 */
final class Staging implements AutoCloseable {
  static final String LOCK_NAME = "lock";

  /** Takes an old shard out of the names that saves clear. */
  private static final String SET_ASIDE = ".unindexed";

  /**
   * Closing any channel to a file drops the process's lock on it, so threads are told apart here.
   */
  private static final Set<Path> CLAIMED = ConcurrentHashMap.newKeySet();

  private final Layout layout;
  private final Path claim;
  private final AsynchronousFileChannel lock;
  private final boolean canForceFolders;
  private boolean mayHaveBothForms;

  private Staging(Layout layout, Path claim) throws IOException {
    this.layout = layout;
    this.claim = claim;
    mayHaveBothForms = Layout.isPresent(claim);
    lock = lock(layout, Files.createDirectories(claim).resolve(LOCK_NAME));
    // This also secures the rename of a save that was killed, before its predecessor is cleared.
    canForceFolders = tryForce(layout.folder());
  }

  static Staging begin(Layout layout) throws IOException {
    Path folder = createFolder(layout.folder()).toRealPath();
    Path claim = folder.resolve(Layout.name(layout.staging()));
    if (!CLAIMED.add(claim)) {
      throw busy(layout);
    }
    Staging staging;
    try {
      staging = new Staging(layout, claim);
    } catch (IOException | RuntimeException e) {
      CLAIMED.remove(claim);
      throw e;
    }
    try {
      Displacement.undo(layout, staging);
    } catch (IOException | RuntimeException e) {
      staging.close();
      throw e;
    }
    staging.clear();
    return staging;
  }

  /** Names for so many shards, none of which an index in the folder needs. */
  List<Path> freeShardNames(int count) throws IOException {
    Set<Path> needed = new HashSet<>();
    for (Path index : Layout.indexesIn(layout.folder())) {
      try {
        needed.addAll(Index.read(index).shards().keySet());
      } catch (DataException _) {
        needed.addAll(layout.shardsPresent());
      }
    }
    for (int alternative = 0; ; alternative++) {
      List<Path> names = shardNames(count, alternative);
      if (Collections.disjoint(needed, names)) {
        return names;
      }
    }
  }

  /** Where to write what will become this file. */
  Path draft(Path file) {
    return claim.resolve(Layout.name(file));
  }

  /** Puts the drafts in place: these shards and the index or, with no shards, the single file. */
  void commit(List<Path> shards) throws IOException {
    // No reader was shown those tensors, so the new save cannot have replaced them.
    Set<Path> unindexed =
        Index.tryRead(layout.index()).map(Index::shardsWithUnindexed).orElse(Set.of());
    for (Path shard : shards) {
      publish(shard);
    }
    force(layout.folder());
    mayHaveBothForms = true;
    Path form = shards.isEmpty() ? layout.single() : layout.index();
    publish(form);
    force(layout.folder());
    for (Path other : layout.forms()) {
      if (other.equals(form)) {
        continue;
      }
      if (unindexed.contains(other)) {
        setAside(other);
      } else {
        Files.deleteIfExists(other);
      }
    }
    force(layout.folder());
    try {
      for (Path shard : staleShards(shards)) {
        if (unindexed.contains(shard)) {
          setAside(shard);
        } else {
          discard(shard);
        }
      }
    } catch (IOException _) {
      // The save is whole, and the next one tries again.
    }
  }

  /** Another model's index, such as a variant's, may use this model's shards. */
  private Set<Path> staleShards(List<Path> current) throws IOException {
    Set<Path> stale = new HashSet<>(layout.shardsPresent());
    current.forEach(stale::remove);
    for (Path index : Layout.indexesIn(layout.folder())) {
      if (!stale.isEmpty() && !index.equals(layout.index())) {
        Index.tryRead(index).ifPresent(other -> stale.removeAll(other.shards().keySet()));
      }
    }
    return stale;
  }

  private static void setAside(Path file) throws IOException {
    Path aside = file;
    while (Layout.isPresent(aside)) {
      aside = aside.resolveSibling(Layout.name(aside) + SET_ASIDE);
    }
    Files.move(file, aside, ATOMIC_MOVE);
  }

  @Override
  public void close() throws IOException {
    try (lock) {
      clear();
      discard(claim.resolve(LOCK_NAME));
      // While both forms are there, this folder tells readers that they are not two models.
      if (!(mayHaveBothForms
          && Layout.isPresent(layout.single())
          && Layout.isPresent(layout.index()))) {
        discard(claim);
      }
    } finally {
      CLAIMED.remove(claim);
    }
  }

  private List<Path> shardNames(int count, int alternative) {
    return IntStream.rangeClosed(1, count)
        .mapToObj(number -> layout.shard(number, count, alternative))
        .toList();
  }

  /** Moves one draft into place. */
  void publish(Path file) throws IOException {
    inheritPermissions(file);
    Files.move(draft(file), file, ATOMIC_MOVE);
  }

  /** Gives a file's draft the permissions of the model that is there now. */
  void inheritPermissions(Path file) {
    Path previous = Files.exists(layout.single()) ? layout.single() : layout.index();
    PosixFileAttributeView old = Files.getFileAttributeView(previous, PosixFileAttributeView.class);
    try {
      if (old != null) {
        // A private model stays private.
        Files.setPosixFilePermissions(draft(file), old.readAttributes().permissions());
      }
    } catch (IOException _) {
      // There is no previous save, or the file system keeps no permissions.
    }
  }

  /** Puts a folder's names on disk. A failure must stop the save before it removes the last one. */
  void force(Path folder) throws IOException {
    if (canForceFolders) {
      forceFolder(folder);
    }
  }

  /** Creates a folder and its missing parents, so that a power cut cannot take a save with them. */
  static Path createFolder(Path folder) throws IOException {
    List<Path> parents = new ArrayList<>();
    for (Path missing = folder.toAbsolutePath();
        Files.notExists(missing) && missing.getParent() != null;
        missing = missing.getParent()) {
      parents.add(missing.getParent());
    }
    Files.createDirectories(folder);
    parents.forEach(Staging::tryForce);
    return folder;
  }

  /** Windows and some network file systems cannot force a folder. */
  private static boolean tryForce(Path folder) {
    try {
      forceFolder(folder);
      return true;
    } catch (IOException _) {
      return false;
    }
  }

  private static void forceFolder(Path folder) throws IOException {
    // A FileChannel would skip this on an interrupted thread.
    try (AsynchronousFileChannel channel = AsynchronousFileChannel.open(folder)) {
      channel.force(true);
    }
  }

  /** Removes the drafts, unless a model that lies among them cannot be put back. */
  void clear() {
    try {
      Displacement.undo(layout, this);
      Layout.names(claim).stream()
          .filter(name -> !name.equals(LOCK_NAME))
          .forEach(name -> discard(claim.resolve(name)));
    } catch (IOException _) {
      // If a draft is in the way, writing it says so.
    }
  }

  static void discard(Path file) {
    try {
      Files.deleteIfExists(file);
    } catch (IOException _) {
      // It only takes up room, and the next save tries again.
    }
  }

  /** The system releases the lock of a process that dies, so a crash never blocks the next save. */
  private static AsynchronousFileChannel lock(Layout layout, Path file) throws IOException {
    AsynchronousFileChannel channel = AsynchronousFileChannel.open(file, CREATE, WRITE);
    Optional<Object> opened = identity(file);
    boolean taken;
    try {
      taken = channel.tryLock() == null;
    } catch (IOException _) {
      // Cluster file systems are often mounted without locks, and must still be saved to.
      taken = false;
    }
    // A save that has just finished removes the file, and a lock on a removed file keeps nobody
    // out.
    if (taken || opened.isEmpty() || !opened.equals(identity(file))) {
      channel.close();
      throw busy(layout);
    }
    return channel;
  }

  private static Optional<Object> identity(Path file) {
    try {
      Object key = Files.readAttributes(file, BasicFileAttributes.class).fileKey();
      return Optional.of(Objects.requireNonNullElse(key, file));
    } catch (IOException _) {
      return Optional.empty();
    }
  }

  private static DataException busy(Layout layout) {
    return Faults.in(layout.single(), "another save to it is under way; wait, or save elsewhere");
  }
}
