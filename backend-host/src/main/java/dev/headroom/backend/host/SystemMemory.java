package dev.headroom.backend.host;

import com.sun.management.OperatingSystemMXBean;
import java.lang.management.ManagementFactory;
import java.nio.file.Path;
import java.util.OptionalLong;

/** How much memory this process may have. */
interface SystemMemory {
  long totalBytes();

  /** What can be taken without swapping, counting file caches that the system would drop. */
  OptionalLong availableBytes();

  static SystemMemory ofThisSystem() {
    LinuxMemory linux = new LinuxMemory(Path.of("/"));
    return linux.isReadable() ? linux : new FromJvm();
  }

  /** Asks the JVM, for systems without {@code /proc}. */
  final class FromJvm implements SystemMemory {
    private final OperatingSystemMXBean system =
        ManagementFactory.getPlatformMXBean(OperatingSystemMXBean.class);

    @Override
    public long totalBytes() {
      return system.getTotalMemorySize();
    }

    @Override
    public OptionalLong availableBytes() {
      // Elsewhere the JVM counts file caches as used, so a healthy machine looks full.
      return system.getName().startsWith("Windows")
          ? OptionalLong.of(system.getFreeMemorySize())
          : OptionalLong.empty();
    }
  }
}
