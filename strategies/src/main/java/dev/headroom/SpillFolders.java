package dev.headroom;

import java.nio.file.Files;
import java.nio.file.Path;
import java.util.OptionalLong;

/** Where the spill file goes, and how much room it has there. */
final class SpillFolders {
  private static final Path LASTING_TEMPORARY_FOLDER = Path.of("/var/tmp");

  private SpillFolders() {}

  static Path byDefault() {
    return Files.isDirectory(LASTING_TEMPORARY_FOLDER) && Files.isWritable(LASTING_TEMPORARY_FOLDER)
        ? LASTING_TEMPORARY_FOLDER
        : Path.of(System.getProperty("java.io.tmpdir"));
  }

  /** The free space where a folder is, or would be made; empty if files cannot be written there. */
  static OptionalLong freeBytes(Path folder) {
    Path existing = folder.toAbsolutePath();
    while (!Files.exists(existing) && existing.getParent() != null) {
      existing = existing.getParent();
    }
    return Files.isDirectory(existing) && Files.isWritable(existing)
        ? OptionalLong.of(existing.toFile().getUsableSpace())
        : OptionalLong.empty();
  }
}
