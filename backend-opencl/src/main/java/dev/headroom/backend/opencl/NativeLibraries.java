package dev.headroom.backend.opencl;

import dev.headroom.api.BackendUnavailableException;
import dev.headroom.api.support.JniLibrary;
import java.io.IOException;
import java.io.InputStream;
import java.lang.foreign.Arena;
import java.lang.foreign.SymbolLookup;
import java.lang.invoke.MethodHandles;
import java.nio.file.Path;
import java.util.List;
import org.jocl.CL;
import org.jocl.LibUtils;

/** Finds the system's OpenCL library, and loads JOCL's own. */
final class NativeLibraries {
  static final String DRIVER_REMEDY =
      "install your GPU's OpenCL driver, or PoCL for the CPU (Debian: pocl-opencl-icd)";

  static final String BINDING =
      LibUtils.createLibraryFileName(LibUtils.createPlatformLibraryName("JOCL_2_0_6"));

  private NativeLibraries() {}

  static void loadBinding() {
    Path folder = JniLibrary.folder();
    try (InputStream packaged = LibUtils.class.getResourceAsStream("/lib/" + BINDING)) {
      if (packaged == null) {
        throw new BackendUnavailableException(
            "JOCL has no native library for %s on %s; use another backend"
                .formatted(System.getProperty("os.name"), System.getProperty("os.arch")));
      }
      JniLibrary.load(folder, BINDING, packaged.readAllBytes(), NativeLibraries::initialiseJocl);
    } catch (IOException e) {
      throw new BackendUnavailableException(
          "JOCL's library cannot be written to %s (%s); set -Djava.io.tmpdir to a writable folder"
              .formatted(folder, e),
          e);
    }
  }

  private static void initialiseJocl() {
    try {
      MethodHandles.lookup().ensureInitialized(CL.class);
    } catch (IllegalAccessException e) {
      throw new LinkageError("JOCL's classes are out of reach", e);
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
}
