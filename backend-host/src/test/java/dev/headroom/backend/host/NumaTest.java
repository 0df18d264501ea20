package dev.headroom.backend.host;

import static org.assertj.core.api.Assertions.assertThat;
import static org.junit.jupiter.api.Assumptions.abort;

import dev.headroom.api.Allocator;
import dev.headroom.api.Device;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import org.junit.jupiter.api.Test;

class NumaTest {
  @Test
  void theKernelShowsDeviceAndPinnedMemoryAsBound() throws IOException {
    try (Device device = Host.backend().open(0)) {
      Allocator bound = boundOrSkip(device.allocator());
      long memory = bound.allocate(1 << 20).deviceAddress().orElseThrow();
      long pinned = bound.allocatePinned(1 << 20).segment().address();
      long unbound = device.allocator().allocate(1 << 20).deviceAddress().orElseThrow();

      assertThat(policyAt(memory)).startsWith("bind:");
      assertThat(policyAt(pinned)).startsWith("bind:");
      assertThat(policyAt(unbound)).isEqualTo(policyAt(Long.MAX_VALUE));
    }
  }

  private static Allocator boundOrSkip(Allocator allocator) {
    try {
      return allocator.boundToNumaNode();
    } catch (UnsupportedOperationException e) {
      return abort("Memory cannot be bound here: " + e.getMessage());
    }
  }

  /** The policy of the last mapping that starts at or below an address. */
  private static String policyAt(long address) throws IOException {
    return Files.readAllLines(Path.of("/proc/self/numa_maps")).stream()
        .map(line -> line.split(" ", 3))
        .filter(fields -> Long.compareUnsigned(Long.parseUnsignedLong(fields[0], 16), address) <= 0)
        .toList()
        .getLast()[1];
  }
}
