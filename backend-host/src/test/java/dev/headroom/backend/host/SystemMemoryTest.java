package dev.headroom.backend.host;

import static org.assertj.core.api.Assertions.assertThat;

import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

class SystemMemoryTest {
  @TempDir Path root;

  private void write(String name, String contents) throws IOException {
    Path file = root.resolve(name);
    Files.createDirectories(file.getParent());
    Files.writeString(file, contents);
  }

  @BeforeEach
  void writeMachine() throws IOException {
    write("proc/meminfo", "MemTotal:    1000 kB\nMemFree:  10 kB\nMemAvailable:    600 kB\n");
  }

  @Test
  void withoutALimitFileCachesCountAsAvailable() throws IOException {
    write("proc/self/cgroup", "0::/\n");
    write("sys/fs/cgroup/memory.max", "max\n");
    LinuxMemory memory = new LinuxMemory(root);
    assertThat(memory.totalBytes()).isEqualTo(1000 * 1024);
    assertThat(memory.availableBytes()).hasValue(600 * 1024);
  }

  @Test
  void anAncestorsLimitCounts() throws IOException {
    write("proc/self/cgroup", "0::/pod/job\n");
    write("sys/fs/cgroup/pod/job/memory.max", "max\n");
    write("sys/fs/cgroup/pod/memory.max", "5000\n");
    write("sys/fs/cgroup/pod/memory.current", "4000\n");
    write("sys/fs/cgroup/pod/memory.stat", "anon 2500\ninactive_file 1000\nactive_file 500\n");
    LinuxMemory memory = new LinuxMemory(root);
    assertThat(memory.totalBytes()).isEqualTo(5000);
    assertThat(memory.availableBytes()).hasValue(2500);
  }

  @Test
  void containerFindsItsVersionOneLimitAtTheMount() throws IOException {
    write("proc/self/cgroup", "5:cpu,cpuacct:/docker/abc\n4:memory:/docker/abc\n");
    write("sys/fs/cgroup/memory/memory.limit_in_bytes", "8000\n");
    write("sys/fs/cgroup/memory/memory.usage_in_bytes", "3000\n");
    write("sys/fs/cgroup/memory/memory.stat", "inactive_file 1\ntotal_inactive_file 1000\n");
    LinuxMemory memory = new LinuxMemory(root);
    assertThat(memory.totalBytes()).isEqualTo(8000);
    assertThat(memory.availableBytes()).hasValue(6000);
  }

  @Test
  void totalAgreesWithTheJvm() {
    assertThat(SystemMemory.ofThisSystem().totalBytes())
        .isPositive()
        .isLessThanOrEqualTo(new SystemMemory.FromJvm().totalBytes());
  }
}
