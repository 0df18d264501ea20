package dev.headroom.benchmarks.measure;

import java.io.IOException;
import java.lang.foreign.FunctionDescriptor;
import java.lang.foreign.Linker;
import java.lang.foreign.MemorySegment;
import java.lang.foreign.ValueLayout;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Optional;
import java.util.stream.Stream;

/** What Linux says of the machine and this process. Elsewhere, nothing is known. */
public final class Machine {
  private Machine() {}

  public static Optional<String> processor() {
    return field("/proc/cpuinfo", "model name");
  }

  public static Optional<Long> availableBytes() {
    return field("/proc/meminfo", "MemAvailable").map(Machine::bytes);
  }

  /** The counter that {@code time} reports too. */
  public static Optional<Long> peakResidentBytes() {
    return field("/proc/self/status", "VmHWM").map(Machine::bytes);
  }

  /**
   * What the process has in memory, once the Java heap and glibc's have given back what is free.
   */
  public static long residentBytes() {
    System.gc();
    Linker linker = Linker.nativeLinker();
    try {
      MemorySegment trim = linker.defaultLookup().findOrThrow("malloc_trim");
      var _ =
          (int)
              linker
                  .downcallHandle(
                      trim, FunctionDescriptor.of(ValueLayout.JAVA_INT, ValueLayout.JAVA_LONG))
                  .invokeExact(0L);
      return field("/proc/self/status", "VmRSS").map(Machine::bytes).orElseThrow();
    } catch (Throwable e) {
      throw new CannotRunException(
          "the process's memory is measured only with Linux and glibc: " + e);
    }
  }

  private static long bytes(String kibibytes) {
    return Long.parseLong(kibibytes.replace(" kB", "")) << 10;
  }

  private static Optional<String> field(String file, String name) {
    try (Stream<String> lines = Files.lines(Path.of(file))) {
      return lines
          .filter(line -> line.startsWith(name))
          .map(line -> line.substring(line.indexOf(':') + 1).strip())
          .findFirst();
    } catch (IOException _) {
      return Optional.empty();
    }
  }
}
