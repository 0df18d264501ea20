package dev.headroom.backend.host;

import static java.lang.foreign.ValueLayout.JAVA_LONG;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatIllegalStateException;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import dev.headroom.api.AllocationRefusedException;
import dev.headroom.api.Backend;
import dev.headroom.api.Device;
import dev.headroom.api.DeviceStream;
import dev.headroom.api.VirtualMemory;
import dev.headroom.api.VirtualMemory.AddressRange;
import dev.headroom.api.VirtualMemory.Granule;
import java.io.IOException;
import java.lang.foreign.MemorySegment;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.concurrent.Semaphore;
import java.util.stream.Stream;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.condition.EnabledOnOs;
import org.junit.jupiter.api.condition.OS;

@EnabledOnOs(value = OS.LINUX, disabledReason = "only Linux has virtual memory")
class VirtualMemoryTest {
  private static final long GRANULE = 2 << 20;

  private final Backend backend = Host.backend().withOptions(Map.of("memory", "64MiB"));
  private final Device device = backend.open(0);
  private final VirtualMemory virtual = device.allocator().virtualMemory().orElseThrow();

  @AfterEach
  void closeDevice() {
    device.close();
  }

  private static List<Path> granuleFiles() throws IOException {
    List<Path> files = new ArrayList<>();
    try (Stream<Path> descriptors = Files.list(Path.of("/proc/self/fd"))) {
      for (Path file : descriptors.toList()) {
        if (Files.exists(file) && Files.readSymbolicLink(file).toString().contains("-granules")) {
          files.add(file);
        }
      }
    }
    return files;
  }

  @Test
  void granulesShareOneDescriptorThatClosesWithTheDevice() throws IOException {
    for (int i = 0; i < 20; i++) {
      virtual.allocateGranule();
    }
    assertThat(granuleFiles()).hasSize(1);
    device.close();
    assertThat(granuleFiles()).isEmpty();
  }

  @Test
  void closedGranuleLosesItsPages() throws IOException {
    AddressRange range = virtual.reserve(GRANULE);
    Granule granule = virtual.allocateGranule();
    range.map(0, granule);
    Host.segment(range).fill((byte) 7);
    range.unmap(0);
    Path file = granuleFiles().getFirst();
    assertThat(Files.readAllBytes(file)).containsOnly(7);
    granule.close();
    assertThat(Files.readAllBytes(file)).containsOnly(0);
  }

  @Test
  void granulesCountAgainstTheDeviceAndAddressesDoNot() {
    AddressRange range = virtual.reserve(1L << 40);
    for (int i = 0; i < 32; i++) {
      range.map(i * GRANULE, virtual.allocateGranule());
    }
    assertThatThrownBy(virtual::allocateGranule).isInstanceOf(AllocationRefusedException.class);
    device.close();
    try (Device again = backend.open(0)) {
      assertThat(again.allocator().freeBytes()).hasValue(32 * GRANULE);
    }
  }

  @Test
  void touchingUnmappedAddressesThrows() {
    AddressRange range = virtual.reserve(2 * GRANULE);
    range.map(0, virtual.allocateGranule());
    DeviceStream stream = device.newStream();
    assertThatIllegalStateException()
        .isThrownBy(() -> device.transfer().fill(stream, range, 1, GRANULE, (byte) 1))
        .withMessage("Nothing is mapped at offset " + GRANULE);
    MemorySegment bytes = Host.segment(range);
    Host.launch(stream, () -> assertThat(bytes.get(JAVA_LONG, GRANULE)).isZero());
    assertThatThrownBy(stream::synchronize).hasCauseInstanceOf(InternalError.class);
  }

  @Test
  void unmappingUnderEnqueuedWorkFailsTheStream() {
    AddressRange range = virtual.reserve(GRANULE);
    range.map(0, virtual.allocateGranule());
    DeviceStream stream = device.newStream();
    Semaphore gate = new Semaphore(0);
    Host.launch(stream, gate::acquireUninterruptibly);
    device.transfer().fill(stream, range, 0, GRANULE, (byte) 1);
    range.unmap(0);
    gate.release();
    assertThatThrownBy(stream::synchronize).hasMessageContaining("Nothing is mapped");
  }
}
