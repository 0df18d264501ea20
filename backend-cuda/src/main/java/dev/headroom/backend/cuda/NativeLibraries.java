package dev.headroom.backend.cuda;

import dev.headroom.api.BackendUnavailableException;
import java.io.IOException;
import java.io.InputStream;
import java.lang.foreign.Arena;
import java.lang.foreign.SymbolLookup;
import java.nio.file.Files;
import java.nio.file.LinkOption;
import java.nio.file.Path;
import java.nio.file.StandardCopyOption;
import java.util.Objects;
import jcuda.JCudaVersion;
import jcuda.LibUtils;
import jcuda.driver.JCudaDriver;
import org.jspecify.annotations.Nullable;

/**
 * Loads NVIDIA's driver library, then JCuda's.
 *
 * <p>JCuda loads whatever file in {@code java.io.tmpdir} has its library's name, so the embedded
 * copy is put there first.
 */
final class NativeLibraries {
  private static final boolean WINDOWS = System.getProperty("os.name", "").startsWith("Windows");
  private static final String DRIVER = WINDOWS ? "nvcuda.dll" : "libcuda.so.1";
  private static final String TEMPORARY_FOLDER = "java.io.tmpdir";

  private static boolean loaded;

  private NativeLibraries() {}

  static SymbolLookup driver() {
    try {
      return SymbolLookup.libraryLookup(DRIVER, Arena.global());
    } catch (IllegalArgumentException e) {
      throw new BackendUnavailableException(
          "NVIDIA's driver library %s was not found; install the driver, or choose another backend"
              .formatted(DRIVER),
          e);
    }
  }

  static synchronized void load() {
    if (loaded) {
      return;
    }
    // Without a driver JCuda's class would fail to initialise, and stay broken for good.
    driver();
    String name =
        LibUtils.createLibraryFileName(
            LibUtils.createPlatformLibraryName("JCudaDriver-" + JCudaVersion.get()));
    Path folder = Path.of(System.getProperty(TEMPORARY_FOLDER)).toAbsolutePath();
    try (InputStream embedded =
        NativeLibraries.class.getResourceAsStream("/OSGI-INF/native/" + name)) {
      byte[] library = embedded == null ? null : embedded.readAllBytes();
      if (!Files.isDirectory(folder)) {
        Files.createDirectories(folder);
      }
      if (library != null && install(library, folder.resolve(name))) {
        initialiseJcuda(folder);
      } else {
        loadPrivately(library, folder, name);
      }
    } catch (IOException e) {
      throw new BackendUnavailableException(
          "JCuda's native library cannot be written to %s (%s); set -D%s to a writable folder"
              .formatted(folder, e, TEMPORARY_FOLDER),
          e);
    } catch (UnsatisfiedLinkError | NoClassDefFoundError e) {
      throw new BackendUnavailableException(
          ("JCuda's native library %s did not load; it needs Linux or Windows on x86-64, a -D%s"
                  + " that allows executables, and Headroom's probe before any other use of JCuda")
              .formatted(name, TEMPORARY_FOLDER),
          e);
    }
    DirectCalls.link();
    loaded = true;
  }

  /** Whether the target now holds the library, and belongs to this user. */
  private static boolean install(byte[] library, Path target) throws IOException {
    Path staged = Files.createTempFile(target.getParent(), "headroom-jcuda", null);
    try {
      Files.write(staged, library);
      // Other users' JCuda programs will load this file too, since it has the name.
      staged.toFile().setReadable(true, false);
      try {
        Files.move(staged, target, StandardCopyOption.ATOMIC_MOVE);
        return true;
      } catch (IOException inUseOrForeign) {
        // Windows locks a loaded library. Another user's file could change after any check.
        return Files.isRegularFile(target, LinkOption.NOFOLLOW_LINKS)
            && Files.getOwner(target).equals(Files.getOwner(staged))
            && Files.mismatch(staged, target) < 0;
      }
    } finally {
      Files.deleteIfExists(staged);
    }
  }

  /**
   * Points JCuda to a fresh folder while it loads. With no library given, JCuda unpacks the one
   * that the program brought.
   */
  private static void loadPrivately(byte @Nullable [] library, Path parent, String name)
      throws IOException {
    Path folder = Files.createTempDirectory(parent, "headroom-jcuda");
    try {
      if (library != null) {
        Files.write(folder.resolve(name), library);
      }
      initialiseJcuda(folder);
    } finally {
      // Linux keeps a loaded library without its file; where deleting fails, the file stays.
      folder.resolve(name).toFile().delete();
      folder.toFile().delete();
    }
  }

  /** JCuda hands the property's path to {@link System#load}, which takes only an absolute one. */
  private static void initialiseJcuda(Path folder) {
    String given = System.setProperty(TEMPORARY_FOLDER, folder.toString());
    try {
      Objects.requireNonNull(JCudaDriver.CU_STREAM_LEGACY);
    } finally {
      System.setProperty(TEMPORARY_FOLDER, given);
    }
  }
}
