package dev.headroom.backend.cuda;

import dev.headroom.api.BackendUnavailableException;
import dev.headroom.api.support.JniLibrary;
import java.io.IOException;
import java.io.InputStream;
import java.lang.foreign.Arena;
import java.lang.foreign.SymbolLookup;
import java.nio.file.Path;
import java.util.Objects;
import jcuda.JCudaVersion;
import jcuda.LibUtils;
import jcuda.driver.JCudaDriver;

/** Loads NVIDIA's driver library, then the copy of JCuda's that this jar embeds. */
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
    Path folder = JniLibrary.folder();
    try (InputStream embedded =
        NativeLibraries.class.getResourceAsStream("/OSGI-INF/native/" + name)) {
      byte[] library = embedded == null ? null : embedded.readAllBytes();
      JniLibrary.load(
          folder, name, library, () -> Objects.requireNonNull(JCudaDriver.CU_STREAM_LEGACY));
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
}
