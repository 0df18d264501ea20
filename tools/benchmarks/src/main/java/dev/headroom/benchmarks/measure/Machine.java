package dev.headroom.benchmarks.measure;

import java.io.IOException;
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
