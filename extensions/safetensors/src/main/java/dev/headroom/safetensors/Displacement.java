package dev.headroom.safetensors;

import static java.nio.file.LinkOption.NOFOLLOW_LINKS;
import static java.nio.file.StandardCopyOption.ATOMIC_MOVE;
import static java.nio.file.StandardOpenOption.CREATE_NEW;
import static java.nio.file.StandardOpenOption.SYNC;
import static java.nio.file.StandardOpenOption.WRITE;

import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.Map;

/**
 * Takes another model's files out of a save's way, to among its drafts. Until new weights have
 * taken their place, what lies there is enough to put that model back, also after a crash.
 */
final class Displacement {
  // No companion's name starts with either.
  private static final String OLD = ".";
  private static final String NEW = "+";

  private Displacement() {}

  /**
   * The weights go first, so that no reader takes them with only some of their companions.
   *
   * @param differing the names of that model's companions that must go; if none, it does nothing
   * @param coming the save's own companions
   */
  static void moveAside(
      Layout layout, Staging staging, List<String> differing, Map<String, byte[]> coming)
      throws IOException {
    if (differing.isEmpty()) {
      return;
    }
    for (Map.Entry<String, byte[]> companion : coming.entrySet()) {
      String name = companion.getKey();
      if (differing.contains(name) || !Layout.isPresent(layout.folder().resolve(name))) {
        Path proof = layout.staging().resolve(NEW + name);
        Files.write(proof, companion.getValue(), CREATE_NEW, WRITE, SYNC);
      }
    }
    staging.inheritPermissions(layout.single());
    Files.move(layout.single(), oldWeights(layout), ATOMIC_MOVE);
    staging.force(layout.staging());
    staging.force(layout.folder());
    for (String name : differing) {
      Files.move(layout.folder().resolve(name), layout.staging().resolve(OLD + name), ATOMIC_MOVE);
    }
    staging.force(layout.staging());
  }

  /** Whether a model has been moved aside, and none has taken its place. */
  static boolean isUnfinished(Layout layout) {
    return Layout.isPresent(oldWeights(layout)) && !Layout.isPresent(layout.single());
  }

  /** Puts such a model back, its weights last. A file that the user has put there since stays. */
  static void undo(Layout layout, Staging staging) throws IOException {
    if (!isUnfinished(layout)) {
      return;
    }
    List<String> names = Layout.names(layout.staging());
    for (String name : names) {
      Path file = layout.folder().resolve(name.substring(1));
      if (name.startsWith(NEW)
          && Files.isRegularFile(file, NOFOLLOW_LINKS)
          && Files.mismatch(file, layout.staging().resolve(name)) < 0) {
        Files.delete(file);
      }
    }
    for (String name : names) {
      Path file = layout.folder().resolve(name.substring(1));
      if (name.startsWith(OLD) && !file.equals(layout.single()) && !Layout.isPresent(file)) {
        Files.move(layout.staging().resolve(name), file, ATOMIC_MOVE);
      }
    }
    staging.force(layout.folder());
    Files.move(oldWeights(layout), layout.single(), ATOMIC_MOVE);
    staging.force(layout.folder());
  }

  /**
   * Puts back the model of a folder or file, if a crash has left it aside, and returns whether so.
   */
  static boolean recover(Path path) {
    Layout layout =
        Layout.ofSingle(Files.isDirectory(path) ? path.resolve(Layout.STANDARD_NAME) : path);
    if (!isUnfinished(layout)) {
      return false;
    }
    try (Staging _ = Staging.begin(Layout.forSaving(path))) {
      return true;
    } catch (IOException e) {
      throw Faults.in(
          path,
          "a crash has left its model in %s, and putting that back failed: %s"
              .formatted(layout.staging(), Faults.reason(e)));
    }
  }

  private static Path oldWeights(Layout layout) {
    return layout.staging().resolve(OLD + Layout.name(layout.single()));
  }
}
