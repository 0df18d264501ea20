package dev.headroom.cli;

import dev.headroom.api.DataException;
import dev.headroom.telemetry.log.EventLogReader;
import java.io.IOException;
import java.io.InputStream;
import java.nio.charset.StandardCharsets;
import java.nio.file.AccessMode;
import java.nio.file.Files;
import java.nio.file.NoSuchFileException;
import java.nio.file.Path;
import java.util.Objects;
import org.jspecify.annotations.Nullable;

/** Checks the names of files to be written before the work that fills them starts. */
final class OutputFiles {
  private static final int TELLING_BYTES = 512;

  /** What an option writes, which is all that it may replace. */
  enum Kind {
    LOG("an event log"),
    PAGE("a report"),
    TRACE("a Chrome trace of Headroom's");

    private final String title;

    Kind(String title) {
      this.title = title;
    }

    private boolean startsAs(byte[] start) {
      String text = new String(start, StandardCharsets.ISO_8859_1);
      return switch (this) {
        case LOG -> EventLogReader.isLog(start);
        case PAGE -> text.contains("<title>Headroom report</title>");
        case TRACE -> text.startsWith("{\"displayTimeUnit\":\"ms\",\"traceEvents\":[");
      };
    }
  }

  private OutputFiles() {}

  static void requireWritable(String option, Path file, Kind kind) {
    if (Files.isDirectory(file)) {
      throw new IllegalArgumentException(
          "%s '%s' is a folder; give the name of a file".formatted(option, file));
    }
    if (!Files.isDirectory(folderOf(file))) {
      throw new IllegalArgumentException(
          "%s %s lies in a folder that does not exist; make it first".formatted(option, file));
    }
    if (!isWritable(file)) {
      throw new IllegalArgumentException(
          "You may not write %s; give %s another place".formatted(file, option));
    }
    // An option whose value was forgotten takes the next word, which is often an input.
    if (Files.isRegularFile(file) && !isEmptyOr(kind, file)) {
      throw new IllegalArgumentException(
          "%s would destroy %s, which is not %s; give another name, or remove it first"
              .formatted(option, file, kind.title));
    }
  }

  /** One look at the file, since another rank may be setting it aside. */
  private static boolean isWritable(Path file) {
    try {
      file.getFileSystem().provider().checkAccess(file, AccessMode.WRITE);
      return true;
    } catch (NoSuchFileException _) {
      return Files.isWritable(folderOf(file));
    } catch (IOException _) {
      return false;
    }
  }

  private static boolean isEmptyOr(Kind kind, Path file) {
    try (InputStream in = Files.newInputStream(file)) {
      byte[] start = in.readNBytes(TELLING_BYTES);
      return start.length == 0 || kind.startsAs(start);
    } catch (NoSuchFileException _) {
      return true;
    } catch (IOException e) {
      throw new DataException(
          "Cannot tell what %s holds (%s); give another name".formatted(file, e), e);
    }
  }

  static void requireDifferent(String option, Path file, String otherOption, @Nullable Path other) {
    if (other != null
        && file.toAbsolutePath().normalize().equals(other.toAbsolutePath().normalize())) {
      throw new IllegalArgumentException(
          "%s and %s are both %s; give each a file of its own"
              .formatted(option, otherOption, file));
    }
  }

  static Path folderOf(Path file) {
    return Objects.requireNonNullElse(file.toAbsolutePath().getParent(), file);
  }

  /** Makes {@code report.1.html} of {@code report.html}. */
  static Path beforeExtension(Path file, String addition) {
    String name = String.valueOf(file.getFileName());
    int dot = name.lastIndexOf('.') > 0 ? name.lastIndexOf('.') : name.length();
    return file.resolveSibling(name.substring(0, dot) + addition + name.substring(dot));
  }
}
