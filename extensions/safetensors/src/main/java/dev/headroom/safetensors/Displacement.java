package dev.headroom.safetensors;

import static java.nio.file.StandardCopyOption.ATOMIC_MOVE;

import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.Set;

/**
 * Takes another model's files out of a save's way, to among its drafts. Closing puts them back,
 * unless new weights have taken their place.
 */
final class Displacement implements AutoCloseable {
  private final Layout layout;
  private final Staging staging;
  private final List<Path> inTheWay;
  private final List<Path> absent;
  private final List<Path> moved = new ArrayList<>();

  /**
   * Moves nothing yet.
   *
   * @param differing the names of that model's companions that must go; if none, it does nothing
   * @param coming the names of the save's own companions
   */
  Displacement(Layout layout, Staging staging, List<String> differing, Set<String> coming) {
    this.layout = layout;
    this.staging = staging;
    inTheWay = differing.stream().map(layout.folder()::resolve).toList();
    absent =
        coming.stream()
            .map(layout.folder()::resolve)
            .filter(file -> !Layout.isPresent(file))
            .toList();
  }

  /** The weights go first, so that no reader takes them with only some of their companions. */
  void moveAside() throws IOException {
    if (inTheWay.isEmpty()) {
      return;
    }
    staging.inheritPermissions(layout.single());
    move(layout.single());
    staging.force(layout.folder());
    for (Path file : inTheWay) {
      move(file);
    }
  }

  @Override
  public void close() throws IOException {
    if (moved.isEmpty() || Layout.isPresent(layout.single())) {
      return;
    }
    for (Path file : absent) {
      Files.deleteIfExists(file);
    }
    for (Path file : moved.reversed()) {
      Files.move(placeOf(file), file, ATOMIC_MOVE);
    }
  }

  private void move(Path file) throws IOException {
    Files.move(file, placeOf(file), ATOMIC_MOVE);
    moved.add(file);
  }

  /** No companion's name starts with a dot. */
  private Path placeOf(Path file) {
    return staging.draft(file.resolveSibling("." + Layout.name(file)));
  }
}
