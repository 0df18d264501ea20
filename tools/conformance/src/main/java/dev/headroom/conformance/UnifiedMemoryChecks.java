package dev.headroom.conformance;

import static dev.headroom.conformance.Expect.expect;
import static dev.headroom.conformance.Expect.expectIllegalArgument;
import static dev.headroom.conformance.Expect.expectIllegalState;
import static dev.headroom.conformance.Expect.expectThrows;
import static java.lang.foreign.ValueLayout.JAVA_BYTE;

import dev.headroom.api.AllocationRefusedException;
import dev.headroom.api.DeviceMemory;
import dev.headroom.api.UnifiedAllocator;
import dev.headroom.api.UnifiedMemory;
import java.lang.foreign.MemorySegment;
import java.util.Arrays;
import java.util.List;

/** {@link UnifiedAllocator} and {@link UnifiedMemory}. */
final class UnifiedMemoryChecks {
  private static final int BYTES = 100_001;

  private UnifiedMemoryChecks() {}

  static List<Check> all() {
    return List.of(
        new Check("unified: the host and the device see the same bytes", UnifiedMemoryChecks::same),
        new Check("unified: the host sees work that it waited for", UnifiedMemoryChecks::waits),
        new Check("unified: more than the device has is refused", UnifiedMemoryChecks::refuses),
        new Check("unified: empty and closed memory", UnifiedMemoryChecks::ends));
  }

  private static UnifiedAllocator unified(Rig rig) {
    return rig.allocator
        .unifiedAllocator()
        .orElseThrow(() -> new Expect.Skip("the device has no unified memory"));
  }

  private static void same(Rig rig) {
    UnifiedMemory memory = unified(rig).allocate(BYTES);
    MemorySegment segment = memory.hostSegment();
    expect(unified(rig).roundedSize(BYTES) >= BYTES, "%d is rounded down", BYTES);
    expect(memory.device().equals(rig.device), "memory names another device");
    expect(
        memory.deviceAddress().orElse(segment.address()) == segment.address(),
        "the host and the device see it at different addresses");
    byte[] expected = Bytes.random(BYTES, 1);
    expect(segment.byteSize() == BYTES, "asked for %d bytes, got %d", BYTES, segment.byteSize());
    Rig.concurrently(List.of(() -> Bytes.put(Bytes.random(BYTES, 1), segment)));
    DeviceMemory plain = rig.allocator.allocate(BYTES);
    rig.transfer.copy(rig.stream, memory, 0, plain, 0, BYTES);
    rig.expectContents("a copy of what the host wrote", plain, 0, expected);

    rig.transfer.fill(rig.stream, memory, 3, 5000, (byte) 7);
    Arrays.fill(expected, 3, 5003, (byte) 7);
    rig.transfer.copy(rig.stream, plain, 6000, memory, BYTES - 100, 100);
    System.arraycopy(expected, 6000, expected, BYTES - 100, 100);
    rig.stream.synchronize();
    Bytes.expectEqual("what the device wrote, on the host", expected, segment);

    segment.set(JAVA_BYTE, 4, ++expected[4]);
    rig.expectContents("a later change by the host", memory, 0, expected);
  }

  private static void waits(Rig rig) {
    UnifiedMemory memory = unified(rig).allocate(Race.BYTES);
    Race.run(
        rig,
        race -> {
          race.write(memory);
          rig.recorded(race.writer).synchronize();
          Bytes.expectEqual("a write that was waited for", race.written(), memory.hostSegment());
        });
  }

  private static void refuses(Rig rig) {
    UnifiedAllocator unified = unified(rig);
    for (long size : new long[] {rig.device.info().totalBytes() + 1, Long.MAX_VALUE}) {
      expectThrows(
          AllocationRefusedException.class,
          "allocating %d unified bytes".formatted(size),
          () -> unified.allocate(size));
    }
    expectIllegalArgument("a negative size", () -> unified.allocate(-1));
    unified.allocate(BYTES).close();
  }

  private static void ends(Rig rig) {
    try (UnifiedMemory empty = unified(rig).allocate(0)) {
      expect(empty.hostSegment().byteSize() == 0, "empty memory has bytes");
    }
    UnifiedMemory memory = unified(rig).allocate(BYTES);
    MemorySegment segment = memory.hostSegment();
    memory.close();
    memory.close();
    expect(!segment.scope().isAlive(), "the segment outlives its memory");
    expectIllegalState("asking closed memory for its segment", memory::hostSegment);
    expectIllegalState(
        "filling closed memory", () -> rig.transfer.fill(rig.stream, memory, 0, 1, (byte) 0));
  }
}
