package dev.headroom.backend.host;

import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.OptionalLong;

/**
 * Reads the machine's memory, and the limits of this process's control group and its ancestors. The
 * JVM's own figure for free memory counts file caches as used, so it falls as models are read.
 */
final class LinuxMemory implements SystemMemory {
  /** The file names of one version of control groups. */
  private record Version(String mount, String limit, String usage, String statisticPrefix) {}

  private static final Version V1 =
      new Version(
          "sys/fs/cgroup/memory", "memory.limit_in_bytes", "memory.usage_in_bytes", "total_");
  private static final Version V2 =
      new Version("sys/fs/cgroup", "memory.max", "memory.current", "");

  private record Group(Path folder, Version version) {
    long limitBytes() {
      return number(folder.resolve(version.limit), "").orElse(Long.MAX_VALUE);
    }

    long unreclaimableBytes() {
      long bytes = number(folder.resolve(version.usage), "").orElse(0);
      for (String cache : List.of("inactive_file ", "active_file ")) {
        bytes -= number(folder.resolve("memory.stat"), version.statisticPrefix + cache).orElse(0);
      }
      return Math.max(0, bytes);
    }
  }

  private final Path meminfo;
  private final List<Group> groups = new ArrayList<>();

  LinuxMemory(Path root) {
    meminfo = root.resolve("proc/meminfo");
    for (String line : lines(root.resolve("proc/self/cgroup"))) {
      String[] fields = line.split(":", 3);
      if (fields.length == 3 && fields[1].matches("|(.*,)?memory(,.*)?")) {
        Version version = fields[1].isEmpty() ? V2 : V1;
        Path mount = root.resolve(version.mount);
        // A container sees its own group at the mount, whatever the path says.
        for (Path folder = Path.of(mount.toString(), fields[2]);
            folder != null && folder.startsWith(mount);
            folder = folder.getParent()) {
          groups.add(new Group(folder, version));
        }
      }
    }
  }

  boolean isReadable() {
    return number(meminfo, "MemAvailable:").isPresent();
  }

  @Override
  public long totalBytes() {
    long bytes = number(meminfo, "MemTotal:").orElseThrow() * 1024;
    for (Group group : groups) {
      bytes = Math.min(bytes, group.limitBytes());
    }
    return bytes;
  }

  @Override
  public OptionalLong availableBytes() {
    long bytes = number(meminfo, "MemAvailable:").orElseThrow() * 1024;
    for (Group group : groups) {
      bytes = Math.min(bytes, group.limitBytes() - group.unreclaimableBytes());
    }
    return OptionalLong.of(Math.max(0, bytes));
  }

  /** The number that follows a prefix at the start of a line. */
  private static OptionalLong number(Path file, String prefix) {
    return lines(file).stream()
        .filter(line -> line.startsWith(prefix))
        .map(line -> line.substring(prefix.length()).replace("kB", "").strip())
        .filter(value -> value.matches("\\d{1,18}"))
        .mapToLong(Long::parseLong)
        .findFirst();
  }

  private static List<String> lines(Path file) {
    try {
      return Files.readAllLines(file);
    } catch (IOException _) {
      // Most of these files exist only where there is a limit.
      return List.of();
    }
  }
}
