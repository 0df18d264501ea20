package dev.headroom.conformance;

import static dev.headroom.conformance.Expect.expect;
import static dev.headroom.conformance.Expect.expectThrows;
import static dev.headroom.conformance.Expect.skipUnless;

import dev.headroom.api.AllocationRefusedException;
import dev.headroom.api.Allocator;
import dev.headroom.api.DeviceInfo;
import dev.headroom.api.DeviceMemory;
import java.lang.foreign.MemorySegment;
import java.util.ArrayList;
import java.util.List;
import java.util.stream.Stream;

/** {@link Allocator}. */
final class AllocatorChecks {
  private static final long MIB = 1 << 20;
  private static final int[] SIZES = {1, 3, 64, 4095, 4096, 4097, 100_001};

  private AllocatorChecks() {}

  static List<Check> all() {
    return List.of(
        new Check("allocator: allocations have their size and are apart", AllocatorChecks::apart),
        new Check("allocator: pinned memory is native, aligned and apart", AllocatorChecks::pinned),
        new Check("allocator: sizes are rounded consistently", AllocatorChecks::rounds),
        new Check("allocator: free memory is within the total", AllocatorChecks::free),
        new Check("allocator: the driver takes no more than is counted", AllocatorChecks::counted),
        new Check("allocator: an impossible size is refused", AllocatorChecks::refuses));
  }

  private static void apart(Rig rig) {
    List<DeviceMemory> memories = new ArrayList<>();
    for (int size : SIZES) {
      DeviceMemory memory = rig.memory(Bytes.random(size, size));
      expect(memory.byteSize() == size, "asked for %d bytes, got %d", size, memory.byteSize());
      expect(memory.device().equals(rig.device), "memory names another device");
      memories.add(memory);
    }
    for (DeviceMemory memory : memories) {
      int size = (int) memory.byteSize();
      rig.expectContents("an allocation among others", memory, 0, Bytes.random(size, size));
      memory.close();
    }
  }

  private static void pinned(Rig rig) {
    Thread other = Thread.ofPlatform().unstarted(() -> {});
    List<MemorySegment> segments = new ArrayList<>();
    for (int size : SIZES) {
      MemorySegment segment = rig.pinned(size);
      expect(segment.byteSize() == size, "asked for %d bytes, got %d", size, segment.byteSize());
      expect(segment.isNative() && !segment.isReadOnly(), "it is not writable native memory");
      expect(segment.address() % 16 == 0, "0x%x is not aligned to 16", segment.address());
      expect(segment.isAccessibleBy(other), "it is confined to one thread");
      segments.add(Bytes.put(Bytes.random(size, size), segment));
    }
    for (MemorySegment segment : segments) {
      int size = (int) segment.byteSize();
      Bytes.expectEqual("pinned memory among others", Bytes.random(size, size), segment);
    }
  }

  private static void rounds(Rig rig) {
    long previous = 0;
    for (long power = 1; power <= 1L << 40; power *= 4) {
      for (long size : new long[] {power - 1, power, power + 1}) {
        long rounded = rig.allocator.roundedSize(size);
        expect(rounded >= size, "%d is rounded down to %d", size, rounded);
        expect(rounded >= previous, "%d takes %d, but less took %d", size, rounded, previous);
        if (rig.allocator.capabilities().subAllocation()) {
          long again = rig.allocator.roundedSize(rounded);
          expect(again == rounded, "%d is rounded to %d, and that to %d", size, rounded, again);
        }
        previous = rounded;
      }
    }
  }

  private static void free(Rig rig) {
    skipUnless(rig.allocator.freeBytes().isPresent(), "the device does not tell its free memory");
    long free = rig.freeBytes();
    long total = rig.device.info().totalBytes();
    expect(free >= 0 && free <= total, "%d bytes of %d are free", free, total);
  }

  /** Drivers do not document their rounding, so only a real card can confirm a backend's rule. */
  private static void counted(Rig rig) {
    skipUnless(
        rig.device.info().kind() == DeviceInfo.Kind.GPU && rig.allocator.freeBytes().isPresent(),
        "the device is no GPU that tells its free memory");
    for (long size : new long[] {MIB + 1, 2 * MIB + 1, 4 * MIB + 1}) {
      int count = (int) Math.ceilDiv(8 * MIB, size);
      long counted = count * rig.allocator.roundedSize(size);
      skipUnless(rig.freeBytes() >= 2 * counted, "the device has too little free memory");
      // The margin is for page tables. Other programs allocate too, so the least of several counts.
      long allowed = counted + counted / 4;
      long taken = Long.MAX_VALUE;
      for (int attempt = 0; attempt < 5 && taken > allowed; attempt++) {
        taken = Math.min(taken, takenBy(rig, count, size));
      }
      expect(
          taken <= allowed,
          "%d allocations of %d bytes took %d, but roundedSize counts %d",
          count,
          size,
          taken,
          counted);
    }
  }

  private static long takenBy(Rig rig, int count, long size) {
    long before = rig.freeBytes();
    List<DeviceMemory> held =
        Stream.generate(() -> rig.allocator.allocate(size)).limit(count).toList();
    long taken = before - rig.freeBytes();
    held.forEach(DeviceMemory::close);
    return taken;
  }

  private static void refuses(Rig rig) {
    long largest = rig.allocator.capabilities().largestBufferBytes();
    for (long size : new long[] {Math.min(largest, 1L << 60) + 1, Long.MAX_VALUE}) {
      expectThrows(
          AllocationRefusedException.class,
          "allocating %d bytes".formatted(size),
          () -> rig.allocator.allocate(size));
      expectThrows(
          AllocationRefusedException.class,
          "pinning %d bytes".formatted(size),
          () -> rig.allocator.allocatePinned(size));
    }
    rig.expectWorking("after a refusal");
  }
}
