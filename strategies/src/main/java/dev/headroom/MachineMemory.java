package dev.headroom;

import com.sun.management.OperatingSystemMXBean;
import java.io.FileReader;
import java.io.IOException;
import java.io.Reader;
import java.lang.management.ManagementFactory;
import java.nio.charset.StandardCharsets;

/**
 * The memory that a process finds when it opens a runtime.
 *
 * @param totalBytes the machine's, or the container's if that has a limit
 * @param availableBytes what others leave of it
 * @param heapBytes the most that the Java heap may take
 */
record MachineMemory(long totalBytes, long availableBytes, long heapBytes) {
  private static final System.Logger LOG = System.getLogger(MachineMemory.class.getName());
  private static final String MEMINFO = "/proc/meminfo";

  static MachineMemory now() {
    long total =
        ManagementFactory.getPlatformMXBean(OperatingSystemMXBean.class).getTotalMemorySize();
    return new MachineMemory(
        total, Math.min(total, systemAvailableBytes()), Runtime.getRuntime().maxMemory());
  }

  /** The same machine, where someone knows that less is available. */
  MachineMemory withAtMost(long bytes) {
    return new MachineMemory(totalBytes, Math.min(availableBytes, bytes), heapBytes);
  }

  // The JVM's own figure for free memory counts the page cache as used.
  private static long systemAvailableBytes() {
    // Unlike a channel, this reader also works on a thread that was interrupted.
    try (Reader reader = new FileReader(MEMINFO, StandardCharsets.US_ASCII)) {
      return reader.readAllLines().stream()
          .filter(line -> line.startsWith("MemAvailable:"))
          .mapToLong(line -> 1024 * Long.parseLong(line.replaceAll("\\D", "")))
          .findFirst()
          .orElse(Long.MAX_VALUE);
    } catch (IOException e) {
      LOG.log(System.Logger.Level.DEBUG, "Going by total memory alone", e);
      return Long.MAX_VALUE;
    }
  }
}
