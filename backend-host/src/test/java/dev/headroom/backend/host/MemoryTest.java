package dev.headroom.backend.host;

import static java.lang.foreign.ValueLayout.JAVA_BYTE;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatIllegalArgumentException;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import dev.headroom.api.AllocationRefusedException;
import dev.headroom.api.Backend;
import dev.headroom.api.Device;
import dev.headroom.api.DeviceMemory;
import dev.headroom.api.DeviceStream;
import java.io.IOException;
import java.lang.foreign.Arena;
import java.lang.foreign.MemorySegment;
import java.nio.channels.FileChannel;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.Map;
import java.util.SplittableRandom;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.condition.EnabledOnOs;
import org.junit.jupiter.api.condition.OS;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

class MemoryTest {
  private static final long MIB = 1 << 20;

  private static long residentBytes() throws IOException {
    String line =
        Files.readAllLines(Path.of("/proc/self/status")).stream()
            .filter(each -> each.startsWith("VmRSS:"))
            .findFirst()
            .orElseThrow();
    return Long.parseLong(line.replaceAll("\\D", "")) * 1024;
  }

  @Test
  @EnabledOnOs(value = OS.LINUX, disabledReason = "it reads /proc")
  void memoryIsTakenWhenTouchedAndReturnedWhenClosed() throws IOException {
    try (Device device = Host.backend().open(0)) {
      long before = residentBytes();
      DeviceMemory memory = device.allocator().allocate(256 * MIB);
      assertThat(residentBytes() - before).isLessThan(64 * MIB);
      Host.segment(memory).fill((byte) 1);
      long touched = residentBytes();
      assertThat(touched - before).isGreaterThan(192 * MIB);
      memory.close();
      assertThat(touched - residentBytes()).isGreaterThan(192 * MIB);
    }
  }

  @ParameterizedTest
  @ValueSource(booleans = {false, true})
  void pagesAreAlignedAndWritableOnEverySystem(boolean portable) {
    Pages pages = portable ? new Pages.Malloced() : Pages.ofThisSystem();
    try (Arena arena = Arena.ofShared()) {
      for (long count : new long[] {1, 3, 513}) {
        MemorySegment segment = pages.allocate(count * pages.pageBytes(), arena).fill((byte) 1);
        assertThat(segment.address() % pages.pageBytes()).isZero();
        assertThat(segment.byteSize()).isEqualTo(count * pages.pageBytes());
      }
      assertThatThrownBy(() -> pages.allocate(1L << 60, arena))
          .isInstanceOf(AllocationRefusedException.class);
    }
  }

  @Test
  void sizedDeviceRefusesBeyondItsSizeAcrossOpenings() {
    Backend backend = Host.backend().withOptions(Map.of("memory", "4MiB", "devices", "2"));
    try (Device first = backend.open(0);
        Device again = backend.open(0);
        Device other = backend.open(1)) {
      DeviceMemory held = first.allocator().allocate(3 * MIB - 1);
      first.allocator().allocatePinned(8 * MIB);
      assertThat(again.allocator().freeBytes()).hasValue(MIB);
      assertThat(other.allocator().freeBytes()).hasValue(4 * MIB);
      assertThatThrownBy(() -> again.allocator().allocate(2 * MIB))
          .isInstanceOf(AllocationRefusedException.class)
          .hasMessage("Host device 0 has no room for 2 MiB: it holds 3 MiB of its 4 MiB");
      held.close();
      again.allocator().allocate(4 * MIB);
      assertThat(first.allocator().freeBytes()).hasValue(0);
    }
  }

  @Test
  void checkpointWithOneBadPieceEnqueuesNone() {
    try (Device device = Host.backend().open(0)) {
      DeviceStream stream = device.newStream();
      DeviceMemory memory = device.allocator().allocate(16);
      Host.segment(memory).fill((byte) 1);
      MemorySegment good = device.allocator().allocatePinned(8).segment().fill((byte) 2);
      List<MemorySegment> pieces = List.of(good, MemorySegment.ofArray(new byte[8]));
      assertThatIllegalArgumentException()
          .isThrownBy(() -> device.checkpointer().restore(stream, pieces, memory, 0));
      stream.synchronize();
      assertThat(Host.segment(memory).toArray(JAVA_BYTE)).containsOnly(1);
    }
  }

  @Test
  @EnabledOnOs(value = OS.LINUX, disabledReason = "other systems may not truncate a mapped file")
  void uploadFromAMappedFileWorksAndItsTruncationFailsTheStream(@TempDir Path folder)
      throws IOException {
    byte[] contents = new byte[9 << 20];
    new SplittableRandom(1).nextBytes(contents);
    Path file = Files.write(folder.resolve("weights"), contents);
    try (Arena arena = Arena.ofShared();
        FileChannel channel = FileChannel.open(file);
        Device device = Host.backend().open(0)) {
      MemorySegment mapped = channel.map(FileChannel.MapMode.READ_ONLY, 0, contents.length, arena);
      DeviceStream stream = device.newStream();
      DeviceMemory memory = device.allocator().allocate(contents.length);
      device.transfer().upload(stream, mapped, memory, 0);
      stream.synchronize();
      assertThat(Host.segment(memory).mismatch(MemorySegment.ofArray(contents))).isEqualTo(-1);
      Files.write(file, new byte[0]);
      device.transfer().upload(stream, mapped, memory, 0);
      assertThatThrownBy(stream::synchronize).hasCauseInstanceOf(InternalError.class);
    }
  }
}
