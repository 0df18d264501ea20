package dev.headroom.cli.replay;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatIllegalStateException;

import dev.headroom.api.DeviceMemory;
import dev.headroom.api.VirtualMemory.AddressRange;
import dev.headroom.api.VirtualMemory.Granule;
import org.assertj.core.api.ThrowableAssert.ThrowingCallable;
import org.junit.jupiter.api.Test;

class SimulatedDeviceTest {
  private static final long MIB = 1 << 20;

  private final SimulatedAllocator allocator = new SimulatedDevice(4 * MIB, true).allocator();

  private static void assertCaught(String fault, ThrowingCallable call) {
    assertThatIllegalStateException().isThrownBy(call).withMessageContaining(fault);
  }

  private static Region.Slice occupy(DeviceMemory memory, long offset, long size) {
    Region.Slice slice = Region.Slice.of(memory.slice(offset, size));
    slice.occupy();
    return slice;
  }

  @Test
  void catchesFaultsWithAllocations() {
    DeviceMemory memory = allocator.allocate(MIB + 1);
    occupy(memory, 256, 257);
    assertCaught("in use", () -> occupy(memory, 512, 1));
    assertCaught("misaligned", () -> memory.slice(1, 1));
    assertCaught("in use", memory::close);
    assertCaught("budget", () -> allocator.allocate(2 * MIB + 1));
  }

  @Test
  void catchesFaultsWithMappingsAndCountsARemapAgain() {
    AddressRange range = allocator.reserve(8 * MIB);
    Granule granule = allocator.allocateGranule();
    range.map(0, granule);
    assertCaught("no memory", () -> occupy(range, MIB, MIB + 1));
    Region.Slice live = occupy(range, MIB, MIB);
    assertCaught("in use", () -> range.unmap(0));
    assertCaught("twice", () -> range.map(2 * MIB, granule));
    assertCaught("mapped", granule::close);
    live.vacate();
    range.unmap(0);
    range.map(4 * MIB, granule);
    assertThat(allocator.counts())
        .isEqualTo(new SimulatedAllocator.Counts(2 * MIB, 2 * MIB, 4 * MIB, 5));
  }
}
