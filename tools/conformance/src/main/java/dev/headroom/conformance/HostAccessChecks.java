package dev.headroom.conformance;

import static dev.headroom.conformance.Expect.expect;
import static dev.headroom.conformance.Expect.expectThrows;

import dev.headroom.api.Capabilities;
import dev.headroom.api.DeviceMemory;
import java.lang.foreign.MemorySegment;
import java.util.List;

/** {@link DeviceMemory#hostSegment}. */
final class HostAccessChecks {
  private static final int BYTES = 100_001;

  private HostAccessChecks() {}

  static List<Check> all() {
    return List.of(
        new Check(
            "host access: works exactly if the capabilities say so", HostAccessChecks::asDeclared));
  }

  private static void asDeclared(Rig rig) {
    Capabilities capabilities = rig.allocator.capabilities();
    DeviceMemory memory = rig.allocator.allocate(BYTES);
    if (!capabilities.hostAddressable()) {
      expectThrows(
          UnsupportedOperationException.class,
          "a host segment of memory that is not host-addressable",
          memory::hostSegment);
      return;
    }
    expectInPlace(rig, memory, memory, 0);
    if (capabilities.subAllocation()) {
      int offset = SliceChecks.unit(rig);
      try (DeviceMemory slice = memory.slice(offset, BYTES / 2)) {
        expectInPlace(rig, slice, memory, offset);
      }
    }
  }

  /** Each side must see the other's writes through a segment that was taken before them. */
  private static void expectInPlace(Rig rig, DeviceMemory view, DeviceMemory whole, int offset) {
    int size = Math.toIntExact(view.byteSize());
    MemorySegment segment = view.hostSegment();
    expect(segment.isNative(), "the host segment is on the heap");
    expect(segment.byteSize() == size, "%d bytes have a segment of %d", size, segment.byteSize());
    byte[] written = Bytes.random(size, offset);
    Rig.concurrently(List.of(() -> Bytes.put(written, segment)));
    rig.expectContents("what the host wrote in place", whole, offset, written);
    rig.transfer.fill(rig.stream, whole, offset, size, (byte) 7);
    rig.stream.synchronize();
    Bytes.expectEqual("what the device wrote, in place", Bytes.filled(size, 7), segment);
  }
}
