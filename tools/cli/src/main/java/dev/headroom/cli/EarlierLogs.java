package dev.headroom.cli;

import static java.nio.file.StandardCopyOption.ATOMIC_MOVE;

import dev.headroom.api.DataException;
import dev.headroom.telemetry.log.EventLogWriter;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.attribute.PosixFileAttributeView;
import java.util.ArrayList;
import java.util.List;
import java.util.UUID;

/**
 * The logs that a run is about to replace. A runtime empties its log as it opens, before the run's
 * input can be checked, so they wait beside it until that is done. One thread at a time uses it.
 */
final class EarlierLogs {
  private record Aside(Path log, Path place) {}

  private final List<Aside> waiting = new ArrayList<>();

  /** Leaves an empty file with the log's permissions and time, if there is a log. */
  void setAside(Path named) {
    try {
      if (!Files.isRegularFile(named) || Files.size(named) == 0) {
        return;
      }
      EventLogWriter.requireUnused(named);
      Path log = named.toRealPath();
      Path place = log.resolveSibling("headroom-earlier-" + UUID.randomUUID() + ".hrlog");
      Files.move(log, place, ATOMIC_MOVE);
      waiting.add(new Aside(log, place));
      Files.setLastModifiedTime(Files.createFile(log), Files.getLastModifiedTime(place));
      PosixFileAttributeView earlier =
          Files.getFileAttributeView(place, PosixFileAttributeView.class);
      if (earlier != null) {
        Files.setPosixFilePermissions(log, earlier.readAttributes().permissions());
      }
    } catch (IOException e) {
      throw new DataException(
          "Cannot keep %s until the run has started (%s); give another name".formatted(named, e),
          e);
    }
  }

  /** Whether no runtime has written to any of their files. */
  boolean areUnreplaced() {
    return waiting.stream().allMatch(aside -> aside.log.toFile().length() == 0);
  }

  /** Puts them back, or else removes them. It tells of any that it must leave where it is. */
  void settle(boolean putsBack, Output output) {
    for (Aside aside : waiting) {
      try {
        if (putsBack) {
          Files.move(aside.place, aside.log, ATOMIC_MOVE);
        } else {
          Files.delete(aside.place);
        }
      } catch (IOException e) {
        output.line("the earlier %s is left as %s (%s)", aside.log, aside.place, e);
      }
    }
    waiting.clear();
  }
}
