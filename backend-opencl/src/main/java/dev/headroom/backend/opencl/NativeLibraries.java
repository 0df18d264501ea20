package dev.headroom.backend.opencl;

import static java.nio.file.LinkOption.NOFOLLOW_LINKS;

import dev.headroom.api.BackendUnavailableException;
import java.io.IOException;
import java.io.InputStream;
import java.lang.foreign.Arena;
import java.lang.foreign.SymbolLookup;
import java.lang.invoke.MethodHandles;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.StandardCopyOption;
import java.nio.file.attribute.PosixFileAttributeView;
import java.util.List;
import org.jocl.CL;
import org.jocl.LibUtils;

/** Finds the system's OpenCL library, and puts JOCL's own where JOCL will look for it. */
final class NativeLibraries {
  static final String DRIVER_REMEDY =
      "install your GPU's OpenCL driver, or PoCL for the CPU (Debian: pocl-opencl-icd)";

  static final String BINDING =
      LibUtils.createLibraryFileName(LibUtils.createPlatformLibraryName("JOCL_2_0_6"));

  private static final String TEMPORARY_FOLDER = "java.io.tmpdir";

  private NativeLibraries() {}

  /** JOCL hands the property's path to {@link System#load}, which takes only an absolute one. */
  static void loadBinding() {
    Path folder = Path.of(System.getProperty(TEMPORARY_FOLDER)).toAbsolutePath();
    installBinding(folder);
    String given = System.setProperty(TEMPORARY_FOLDER, folder.toString());
    try {
      MethodHandles.lookup().ensureInitialized(CL.class);
    } catch (IllegalAccessException e) {
      throw new LinkageError("JOCL's classes are out of reach", e);
    } finally {
      System.setProperty(TEMPORARY_FOLDER, given);
    }
  }

  /** Opens the library that JOCL opens, so that handles mean the same to both. */
  static SymbolLookup openLoader() {
    String system = System.getProperty("os.name");
    String plainName = System.mapLibraryName("OpenCL");
    List<String> names =
        system.startsWith("Mac")
            ? List.of("/System/Library/Frameworks/OpenCL.framework/Versions/Current/OpenCL")
            : system.startsWith("Linux")
                ? List.of("libOpenCL.so.1", plainName)
                : List.of(plainName);
    IllegalArgumentException failure = null;
    for (String name : names) {
      try {
        return SymbolLookup.libraryLookup(name, Arena.global());
      } catch (IllegalArgumentException e) {
        failure = e;
      }
    }
    throw new BackendUnavailableException(
        "%s was not found; %s".formatted(names.getFirst(), DRIVER_REMEDY), failure);
  }

  /**
   * JOCL runs whatever file has its library's name in the temporary folder. This makes that file
   * one that only this user can change, with the bytes from JOCL's jar.
   */
  static void installBinding(Path folder) {
    Path target = folder.resolve(BINDING);
    try (InputStream packaged = LibUtils.class.getResourceAsStream("/lib/" + BINDING)) {
      if (packaged == null) {
        throw new BackendUnavailableException(
            "JOCL has no native library for %s on %s; use another backend"
                .formatted(System.getProperty("os.name"), System.getProperty("os.arch")));
      }
      Path fresh = Files.createTempFile(Files.createDirectories(folder), BINDING, ".part");
      try {
        Files.write(fresh, packaged.readAllBytes());
        // An equal file stays, since Windows cannot replace a library that is in use.
        if (!isTwin(target, fresh)) {
          Files.move(fresh, target, StandardCopyOption.ATOMIC_MOVE);
        }
      } finally {
        Files.deleteIfExists(fresh);
      }
    } catch (IOException e) {
      throw new BackendUnavailableException(
          "JOCL's library cannot be written to %s (%s); set -Djava.io.tmpdir to a folder of your own"
              .formatted(target, e),
          e);
    }
  }

  private static boolean isTwin(Path found, Path fresh) throws IOException {
    return Files.isRegularFile(found, NOFOLLOW_LINKS)
        && Files.getOwner(found, NOFOLLOW_LINKS).equals(Files.getOwner(fresh))
        && (Files.getFileAttributeView(found, PosixFileAttributeView.class) == null
            || Files.getPosixFilePermissions(found).equals(Files.getPosixFilePermissions(fresh)))
        && Files.mismatch(found, fresh) == -1;
  }
}
