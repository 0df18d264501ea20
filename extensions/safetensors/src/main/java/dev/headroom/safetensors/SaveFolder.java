package dev.headroom.safetensors;

import static java.nio.file.LinkOption.NOFOLLOW_LINKS;
import static java.nio.file.StandardOpenOption.CREATE_NEW;
import static java.nio.file.StandardOpenOption.SYNC;
import static java.nio.file.StandardOpenOption.WRITE;

import dev.headroom.api.ByteSize;
import dev.headroom.api.DataException;
import dev.headroom.api.Tensor;
import dev.headroom.store.Store;
import java.io.IOException;
import java.nio.file.FileStore;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.Set;
import java.util.TreeMap;
import java.util.TreeSet;
import java.util.regex.Pattern;

/**
 * A model folder, reserved for saves of weights and optimizer state that {@link Save} opens. One
 * thread at a time uses it, and its creator closes it. A thread that is about to end the process
 * may close it too.
 *
 * <p>The weights name the subfolder with the rest of their save, which is on disk before they are.
 * Renaming them into place is thus the one step that decides, for every reader.
 */
public final class SaveFolder implements AutoCloseable {
  /** Marks a copy of a companion that a save is adding, which proves it ours after a crash. */
  private static final String ADDED = ".added";

  private static final Pattern COMPANION_NAME =
      Pattern.compile("(?i)(?!save\\.json$|.*\\.(safetensors|added))\\w[\\w.-]*");

  private final Layout layout;
  private final Map<String, byte[]> companions = new TreeMap<>();
  private final Set<String> overwritten = new TreeSet<>();
  private final Staging staging;
  private boolean closed;

  private SaveFolder(Path folder, Map<String, byte[]> companions, Set<String> overwritten)
      throws IOException {
    overwritten.forEach(name -> this.overwritten.add(requirePlain(name)));
    companions.forEach((name, bytes) -> this.companions.put(requirePlain(name), bytes.clone()));
    if (Layout.isPresent(folder) && !Files.isDirectory(folder)) {
      throw Faults.in(folder, "is not a folder; save elsewhere");
    }
    layout = Layout.forSaving(Staging.createFolder(folder));
    staging = Staging.begin(layout);
  }

  /**
   * Checks that a folder can take saves, clears what a crash left, and keeps other saves out until
   * it is closed. Call it before the work that would be lost.
   *
   * @param folder is created if need be; files that no save wrote are never changed
   * @param companions small files by name, such as {@code config.json}, which a save adds if they
   *     are missing. They are never replaced, as that could not be atomic with the weights.
   * @param tensorBytes the size of the weights and the state together
   * @throws DataException if the folder cannot be written, lacks the room, is reserved, or holds a
   *     plain model, a save in a newer format, or a companion with other contents
   * @throws IllegalArgumentException if a companion's name is a path, or one that saves use
   */
  public static SaveFolder reserve(Path folder, Map<String, byte[]> companions, long tensorBytes) {
    return reserve(folder, companions, tensorBytes, Set.of());
  }

  /**
   * Like {@link #reserve(Path, Map, long)}, for a folder whose save may be of another model. That
   * one stays whole until the new one is on disk, and if saving fails. After a crash just then, the
   * next use of the folder puts it back. No reader finds one model's weights with the other's
   * companions.
   *
   * @param overwritten the names that the other model's companions may have. If the folder holds a
   *     save, these files are replaced, or removed if the new save has none of that name.
   */
  public static SaveFolder reserve(
      Path folder, Map<String, byte[]> companions, long tensorBytes, Set<String> overwritten) {
    try {
      SaveFolder reserved = new SaveFolder(folder, companions, overwritten);
      try {
        Optional<Path> current = reserved.current();
        reserved.overwritten.removeIf(
            name -> current.isEmpty() || Files.isDirectory(folder.resolve(name), NOFOLLOW_LINKS));
        reserved.removeAllBut(current);
        reserved.requireSameCompanions();
        reserved.requireRoom(tensorBytes);
        return reserved;
      } catch (IOException | RuntimeException e) {
        reserved.close();
        throw e;
      }
    } catch (IOException e) {
      throw new DataException(
          "%s: cannot take a save: %s; save elsewhere".formatted(folder, Faults.reason(e)), e);
    }
  }

  /**
   * Replaces the folder's save, and returns once the new one is on disk. Until then, the previous
   * one stays whole, and tensors that it backs stay readable afterwards. The tensors stream from
   * wherever they are, and should not change during the call.
   *
   * @param step how many steps have been done
   * @param notes whatever else resuming needs, under any key but {@code step}
   * @throws DataException as {@link Saver#save(Path, Map)} does
   * @throws IllegalArgumentException if the step is negative, or a note has a reserved key
   * @throws IllegalStateException if it is closed
   */
  public void save(
      Store store,
      long step,
      Map<String, ? extends Tensor> weights,
      Map<String, ? extends Tensor> state,
      Map<String, String> notes) {
    Map<String, String> allNotes = withStep(notes, step);
    try {
      String subfolder = begin(step);
      Path stateFile = layout.folder().resolve(subfolder).resolve(Manifest.STATE_FILE_NAME);
      commit(
          subfolder,
          new Manifest(
              allNotes,
              draft(layout.single(), store, weights, weightsMetadata(subfolder)),
              draft(stateFile, store, state, allNotes)));
    } catch (IOException e) {
      throw Faults.unsaved(layout.folder(), e);
    } finally {
      clearDrafts();
    }
  }

  static Map<String, String> withStep(Map<String, String> notes, long step) {
    Map<String, String> allNotes = new TreeMap<>(notes);
    if (step < 0
        || allNotes.put(Manifest.STEP_NOTE, Long.toString(step)) != null
        || allNotes.containsKey(Header.TIES_KEY)) {
      throw new IllegalArgumentException(
          "A save needs a step from 0 up, and no note named 'step' or '%s'"
              .formatted(Header.TIES_KEY));
    }
    return allNotes;
  }

  static Map<String, String> weightsMetadata(String subfolder) {
    return new TreeMap<>(Map.of("format", "pt", Manifest.FOLDER_KEY, subfolder));
  }

  /** Makes room for a save, and returns the name of its subfolder. */
  synchronized String begin(long step) throws IOException {
    requireReserved();
    Displacement.undo(layout, staging);
    // The last save may have failed between its rename and putting that on disk.
    staging.force(layout.folder());
    Optional<Path> previous = current();
    removeAllBut(previous);
    // Named by the step alone where possible, so that equal runs give equal folders.
    String usual = "headroom-step-" + step;
    return previous.equals(Optional.of(layout.folder().resolve(usual))) ? usual + ".alt" : usual;
  }

  /** Puts the drafts of the weights and the state in place, which must be on disk. */
  synchronized void commit(String subfolder, Manifest manifest) throws IOException {
    requireReserved();
    Path folder = Files.createDirectories(layout.folder().resolve(subfolder));
    staging.publish(folder.resolve(Manifest.STATE_FILE_NAME));
    publish(folder.resolve(Manifest.FILE_NAME), manifest.toBytes());
    Displacement.moveAside(layout, staging, differingFiles(), companions);
    addCompanions(folder);
    staging.force(folder);
    staging.commit(List.of());
    overwritten.clear();
    removeAllBut(Optional.of(folder));
  }

  synchronized void clearDrafts() {
    // Once closed, the drafts there are another save's.
    if (!closed) {
      staging.clear();
    }
  }

  /**
   * Lets other saves in. A save that is under way on another thread fails and leaves no files,
   * unless it is already being put in place. Closing twice does nothing.
   */
  @Override
  public synchronized void close() {
    if (!closed) {
      closed = true;
      try {
        staging.close();
      } catch (IOException _) {
        // The lock file is empty, and the system releases it with the process.
      }
    }
  }

  private void requireReserved() {
    if (closed) {
      throw new IllegalStateException(layout.folder() + " is no longer reserved");
    }
  }

  /** The subfolder of the save that is there now. Refuses weights that are not ours to replace. */
  private Optional<Path> current() throws IOException {
    if (Layout.isPresent(layout.index()) || !layout.shardsPresent().isEmpty()) {
      throw foreign(layout.folder(), "holds a sharded model");
    }
    if (!Layout.isPresent(layout.single())) {
      return Optional.empty();
    }
    Path folder;
    try (Listing weights = Listing.open(layout.single())) {
      folder = Manifest.folderOf(weights).orElse(null);
    } catch (DataException e) {
      throw new DataException(
          "%s: is damaged or no model; save to another folder, or delete this one first"
              .formatted(layout.single()),
          e);
    }
    if (folder == null) {
      throw foreign(layout.single(), "is a model that no save wrote");
    }
    Manifest.requireReplaceable(folder.resolve(Manifest.FILE_NAME));
    return Optional.of(folder);
  }

  private void requireSameCompanions() throws IOException {
    for (String name : companions.keySet()) {
      if (!overwritten.contains(name) && holdsOther(name)) {
        throw foreign(layout.folder().resolve(name), "belongs to another model");
      }
    }
  }

  /** Whether a file of this name is there, and is not this model's. */
  private boolean holdsOther(String name) throws IOException {
    Path file = layout.folder().resolve(name);
    byte[] own = companions.get(name);
    return Layout.isPresent(file)
        && !(own != null
            && Files.isRegularFile(file)
            && Files.size(file) == own.length
            && Arrays.equals(Files.readAllBytes(file), own));
  }

  private List<String> differingFiles() throws IOException {
    List<String> names = new ArrayList<>();
    for (String name : overwritten) {
      if (holdsOther(name)) {
        names.add(name);
      }
    }
    return names;
  }

  private void requireRoom(long tensorBytes) throws IOException {
    FileStore disk = Files.getFileStore(layout.folder());
    long free = disk.getUsableSpace();
    // Some network file systems report no sizes at all.
    if (disk.getTotalSpace() > 0 && free < tensorBytes) {
      throw Faults.in(
          layout.folder(),
          "has %s free, and a save needs %s; make room, or save elsewhere"
              .formatted(new ByteSize(free), new ByteSize(tensorBytes)));
    }
  }

  /** Returns the checksums of the tensors that it stored. */
  private Map<String, String> draft(
      Path file, Store store, Map<String, ? extends Tensor> tensors, Map<String, String> metadata)
      throws IOException {
    Map<String, Checksum> sinks = new TreeMap<>();
    Shard.split(Stored.of(tensors, file), Long.MAX_VALUE, metadata, file)
        .getFirst()
        .write(
            staging.draft(file),
            store,
            (name, sink) -> sinks.computeIfAbsent(name, _ -> new Checksum(sink)));
    Map<String, String> checksums = new TreeMap<>();
    sinks.forEach((name, sink) -> checksums.put(name, sink.value()));
    return checksums;
  }

  private void addCompanions(Path folder) throws IOException {
    for (Map.Entry<String, byte[]> companion : companions.entrySet()) {
      Path file = layout.folder().resolve(companion.getKey());
      if (!Layout.isPresent(file)) {
        publish(folder.resolve(companion.getKey() + ADDED), companion.getValue());
        publish(file, companion.getValue());
      }
    }
  }

  private void publish(Path file, byte[] bytes) throws IOException {
    Files.write(staging.draft(file), bytes, CREATE_NEW, WRITE, SYNC);
    staging.publish(file);
  }

  /** Removes the files of earlier and unfinished saves, and no others. */
  private void removeAllBut(Optional<Path> current) throws IOException {
    for (String name : Layout.names(layout.folder())) {
      Path folder = layout.folder().resolve(name);
      if (!Manifest.FOLDER_NAME.matcher(name).matches()
          || !Files.isDirectory(folder, NOFOLLOW_LINKS)) {
        continue;
      }
      for (String file : Layout.names(folder)) {
        if (file.endsWith(ADDED)) {
          Path added = layout.folder().resolve(file.substring(0, file.length() - ADDED.length()));
          // With a save in place, its readers may have come to rely on the file.
          if (current.isEmpty()
              && Files.isRegularFile(added, NOFOLLOW_LINKS)
              && Files.mismatch(added, folder.resolve(file)) < 0) {
            Staging.discard(added);
          }
          Staging.discard(folder.resolve(file));
        }
      }
      if (!current.equals(Optional.of(folder))) {
        Staging.discard(folder.resolve(Manifest.STATE_FILE_NAME));
        Staging.discard(folder.resolve(Manifest.FILE_NAME));
        Staging.discard(folder);
      }
    }
  }

  private static String requirePlain(String name) {
    if (!COMPANION_NAME.matcher(name).matches() || name.equals(Staging.LOCK_NAME)) {
      throw new IllegalArgumentException(
          "%s cannot name a companion; use a plain name such as config.json"
              .formatted(Faults.quote(name)));
    }
    return name;
  }

  private static DataException foreign(Path file, String fault) {
    return Faults.in(file, fault + "; save to another folder, or move that model away first");
  }
}
