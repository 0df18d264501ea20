package dev.headroom.api.support;

import static java.nio.file.LinkOption.NOFOLLOW_LINKS;

import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.StandardCopyOption;
import java.nio.file.attribute.PosixFileAttributeView;
import org.jspecify.annotations.Nullable;

/**
 * Has JCuda or JOCL load the right library. Each runs whatever file in {@code java.io.tmpdir} has
 * its library's name, so that is first made one that only this user can change.
 */
public final class JniLibrary {
  private static final String TEMPORARY_FOLDER = "java.io.tmpdir";

  private JniLibrary() {}

  /** Where the bindings look. */
  public static Path folder() {
    return Path.of(System.getProperty(TEMPORARY_FOLDER)).toAbsolutePath();
  }

  /**
   * Puts a library in place, or in a private folder if its place is taken, and has it loaded.
   *
   * @param library null to let the binding unpack its own, in a private folder
   * @param initialiser initialises the binding's class
   */
  public static synchronized void load(
      Path folder, String name, byte @Nullable [] library, Runnable initialiser)
      throws IOException {
    if (!Files.isDirectory(folder)) {
      Files.createDirectories(folder);
    }
    if (library != null && install(library, folder.resolve(name))) {
      initialise(folder, initialiser);
      return;
    }
    Path own = Files.createTempDirectory(folder, "headroom-jni");
    try {
      if (library != null) {
        Files.write(own.resolve(name), library);
      }
      initialise(own, initialiser);
    } finally {
      // Linux keeps a loaded library without its file; where deleting fails, the file stays.
      own.resolve(name).toFile().delete();
      own.toFile().delete();
    }
  }

  /** Whether the target now holds the library, and belongs to this user. */
  private static boolean install(byte[] library, Path target) throws IOException {
    Path staged = Files.createTempFile(target.getParent(), "headroom-jni", null);
    try {
      Files.write(staged, library);
      // Other users' programs will load this file too, since it has the name.
      staged.toFile().setReadable(true, false);
      // An equal file stays, since Windows cannot replace a library that is in use.
      return isTwin(target, staged) || replace(target, staged);
    } finally {
      Files.deleteIfExists(staged);
    }
  }

  private static boolean replace(Path target, Path staged) {
    try {
      Files.move(staged, target, StandardCopyOption.ATOMIC_MOVE);
      return true;
    } catch (IOException inUseOrForeign) {
      return false;
    }
  }

  /** Another user's file is never one, since it could change after any check. */
  private static boolean isTwin(Path found, Path staged) throws IOException {
    return Files.isRegularFile(found, NOFOLLOW_LINKS)
        && Files.getOwner(found, NOFOLLOW_LINKS).equals(Files.getOwner(staged))
        && (Files.getFileAttributeView(found, PosixFileAttributeView.class) == null
            || Files.getPosixFilePermissions(found).equals(Files.getPosixFilePermissions(staged)))
        && Files.mismatch(found, staged) < 0;
  }

  /** A binding hands the property's path to {@link System#load}, which takes only absolute ones. */
  private static void initialise(Path folder, Runnable initialiser) {
    String given = System.setProperty(TEMPORARY_FOLDER, folder.toString());
    try {
      initialiser.run();
    } finally {
      System.setProperty(TEMPORARY_FOLDER, given);
    }
  }
}
