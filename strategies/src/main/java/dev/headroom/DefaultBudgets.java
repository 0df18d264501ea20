package dev.headroom;

import com.sun.management.OperatingSystemMXBean;
import dev.headroom.api.Budget;
import dev.headroom.api.Device;
import dev.headroom.api.DeviceInfo;
import java.io.IOException;
import java.lang.management.ManagementFactory;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.OptionalLong;
import java.util.stream.Stream;

/** What the machine has to spare, for budgets that the user left open or gave as shares. */
final class DefaultBudgets {
  private static final System.Logger LOG = System.getLogger(DefaultBudgets.class.getName());
  private static final Path MEMINFO = Path.of("/proc/meminfo");
  private static final Path LASTING_TEMPORARY_FOLDER = Path.of("/var/tmp");

  /** However little is spare, the host tier gets enough to work at all. */
  private static final long LEAST_HOST_BYTES = 16 << 20;

  private DefaultBudgets() {}

  static long device(Device device) {
    return Budget.ofPercent(90)
        .bytesOutOf(device.allocator().freeBytes().orElse(device.info().totalBytes()));
  }

  /** The memory of the machine, or of the container if that has a limit. */
  static long totalHostBytes() {
    return ManagementFactory.getPlatformMXBean(OperatingSystemMXBean.class).getTotalMemorySize();
  }

  static long host(DeviceInfo device, long deviceBudgetBytes) {
    long spare = Math.min(totalHostBytes() - Runtime.getRuntime().maxMemory(), availableBytes());
    // A CPU's device memory comes out of the same RAM.
    spare -= device.kind() == DeviceInfo.Kind.CPU ? deviceBudgetBytes : 0;
    return Math.max(LEAST_HOST_BYTES, spare / 2);
  }

  // The JVM's own figure for free memory counts the page cache as used.
  private static long availableBytes() {
    try (Stream<String> lines = Files.lines(MEMINFO)) {
      return lines
          .filter(line -> line.startsWith("MemAvailable:"))
          .mapToLong(line -> 1024 * Long.parseLong(line.replaceAll("\\D", "")))
          .findFirst()
          .orElse(Long.MAX_VALUE);
    } catch (IOException e) {
      LOG.log(System.Logger.Level.DEBUG, "Going by total memory alone", e);
      return Long.MAX_VALUE;
    }
  }

  static Path spillFolder() {
    return Files.isDirectory(LASTING_TEMPORARY_FOLDER) && Files.isWritable(LASTING_TEMPORARY_FOLDER)
        ? LASTING_TEMPORARY_FOLDER
        : Path.of(System.getProperty("java.io.tmpdir"));
  }

  /** The free space where a folder is, or would be made; empty if files cannot be written there. */
  static OptionalLong freeDiskBytes(Path folder) {
    Path existing = folder.toAbsolutePath();
    while (!Files.exists(existing) && existing.getParent() != null) {
      existing = existing.getParent();
    }
    return Files.isDirectory(existing) && Files.isWritable(existing)
        ? OptionalLong.of(existing.toFile().getUsableSpace())
        : OptionalLong.empty();
  }
}
