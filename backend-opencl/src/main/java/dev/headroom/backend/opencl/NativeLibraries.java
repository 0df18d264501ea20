package dev.headroom.backend.opencl;

import dev.headroom.api.BackendUnavailableException;
import dev.headroom.api.support.JniLibrary;
import dev.headroom.api.support.OpenClLoader;
import java.io.IOException;
import java.io.InputStream;
import java.lang.foreign.Arena;
import java.lang.foreign.SymbolLookup;
import java.lang.invoke.MethodHandles;
import java.nio.file.Path;
import org.jocl.CL;
import org.jocl.LibUtils;

/** Finds the system's OpenCL library, and loads JOCL's own. */
final class NativeLibraries {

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

  static SymbolLookup openLoader() {
    return OpenClLoader.open(name -> SymbolLookup.libraryLookup(name, Arena.global()));
  }
}
