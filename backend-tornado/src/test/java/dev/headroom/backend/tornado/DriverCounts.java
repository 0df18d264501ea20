package dev.headroom.backend.tornado;

import static java.lang.foreign.ValueLayout.ADDRESS;
import static java.lang.foreign.ValueLayout.JAVA_INT;
import static java.lang.foreign.ValueLayout.JAVA_LONG;
import static java.nio.charset.StandardCharsets.UTF_8;
import static org.junit.jupiter.api.Assumptions.assumeTrue;

import java.io.IOException;
import java.lang.foreign.Arena;
import java.lang.foreign.FunctionDescriptor;
import java.lang.foreign.Linker;
import java.lang.foreign.MemorySegment;
import java.lang.foreign.SymbolLookup;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.locks.LockSupport;

/** Bytes as the OpenCL driver sees them, whoever asked, counted from this object's making. */
final class DriverCounts {
  private static final int RTLD_NOW_GLOBAL = 0x102;

  private static SymbolLookup library;
  private static String failure;

  private final long written;
  private final long read;
  private final long live;

  DriverCounts() {
    Sdk.require();
    assumeTrue(library != null, "Counting needs Linux, gcc and OpenCL's headers: " + failure);
    written = get("written_bytes");
    read = get("read_bytes");
    live = get("live_bytes");
    counter("peak_bytes").set(JAVA_LONG, 0, live);
  }

  /** Must come before TornadoVM starts, so that its calls resolve to the counting library. */
  static synchronized void install() {
    if (library != null || failure != null) {
      return;
    }
    try {
      Path file = Files.createTempFile("driver-counts", ".so");
      file.toFile().deleteOnExit();
      compile(file);
      Linker linker = Linker.nativeLinker();
      linker
          .downcallHandle(
              linker.defaultLookup().findOrThrow("dlopen"),
              FunctionDescriptor.of(ADDRESS, ADDRESS, JAVA_INT))
          .invokeWithArguments(Arena.global().allocateFrom(file.toString()), RTLD_NOW_GLOBAL);
      library = SymbolLookup.libraryLookup(file, Arena.global());
    } catch (Throwable e) {
      failure = e.toString();
    }
  }

  private static void compile(Path file) throws IOException, InterruptedException {
    Process gcc =
        new ProcessBuilder(
                "gcc",
                "-Wall",
                "-Wextra",
                "-Werror",
                "-shared",
                "-fPIC",
                "src/test/c/driver_counts.c",
                "-l:libOpenCL.so.1",
                "-o",
                file.toString())
            .redirectErrorStream(true)
            .start();
    String output = new String(gcc.getInputStream().readAllBytes(), UTF_8);
    if (gcc.waitFor() != 0) {
      throw new IOException(output);
    }
  }

  long writtenBytes() {
    return get("written_bytes") - written;
  }

  long readBytes() {
    return get("read_bytes") - read;
  }

  long liveBytes() {
    return get("live_bytes") - live;
  }

  /**
   * The same, once it has fallen to a level or stayed above: a driver may free on its own thread.
   */
  long liveBytesOnceAtMost(long level) {
    long deadline = System.nanoTime() + TimeUnit.SECONDS.toNanos(10);
    while (liveBytes() > level && System.nanoTime() < deadline) {
      LockSupport.parkNanos(1_000_000);
    }
    return liveBytes();
  }

  long peakBytes() {
    return get("peak_bytes") - live;
  }

  private static long get(String name) {
    return counter(name).get(JAVA_LONG, 0);
  }

  private static MemorySegment counter(String name) {
    return library.findOrThrow(name).reinterpret(Long.BYTES);
  }
}
