package dev.headroom.cli;

import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Objects;
import org.jspecify.annotations.Nullable;

/** Checks the names of files to be written before the work that fills them starts. */
final class OutputFiles {
  private OutputFiles() {}

  static void requireWritable(String option, Path file) {
    if (Files.isDirectory(file)) {
      throw new IllegalArgumentException(
          "%s '%s' is a folder; give the name of a file".formatted(option, file));
    }
    if (!Files.isDirectory(folderOf(file))) {
      throw new IllegalArgumentException(
          "%s %s lies in a folder that does not exist; make it first".formatted(option, file));
    }
    if (!Files.isWritable(Files.exists(file) ? file : folderOf(file))) {
      throw new IllegalArgumentException(
          "You may not write %s; give %s another place".formatted(file, option));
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
