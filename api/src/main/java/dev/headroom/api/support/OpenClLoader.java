package dev.headroom.api.support;

import dev.headroom.api.BackendUnavailableException;
import java.lang.foreign.SymbolLookup;
import java.util.List;
import java.util.function.Function;

/** Finds the OpenCL library that JOCL and TornadoVM use, so that handles mean the same to all. */
public final class OpenClLoader {
  /** What to do without a driver. */
  public static final String REMEDY =
      "install your GPU's OpenCL driver, or PoCL for the CPU (Debian: pocl-opencl-icd)";

  private OpenClLoader() {}

  /**
   * Opens the first of this system's names for it that exists.
   *
   * @param opener the caller's {@link SymbolLookup#libraryLookup}, which is restricted
   */
  public static SymbolLookup open(Function<String, SymbolLookup> opener) {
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
        return opener.apply(name);
      } catch (IllegalArgumentException e) {
        failure = e;
      }
    }
    throw new BackendUnavailableException(
        "%s was not found; %s".formatted(names.getFirst(), REMEDY), failure);
  }
}
