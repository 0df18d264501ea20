package dev.headroom.conformance;

import static dev.headroom.conformance.Expect.expect;
import static dev.headroom.conformance.Expect.expectIllegalArgument;
import static dev.headroom.conformance.Expect.expectIllegalState;
import static dev.headroom.conformance.Expect.expectOutOfBounds;
import static dev.headroom.conformance.Expect.expectThrows;
import static dev.headroom.conformance.Expect.skipUnless;

import dev.headroom.api.Capabilities;
import dev.headroom.api.DeviceMemory;
import dev.headroom.api.DeviceStream;
import java.lang.foreign.MemorySegment;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;

/** {@link DeviceMemory#slice}. */
final class SliceChecks {
  private SliceChecks() {}

  static List<Check> all() {
    return List.of(
        new Check("slice: works exactly if the capabilities say so", SliceChecks::asDeclared),
        new Check("slice: is a view of its part", SliceChecks::view),
        new Check("slice: has bounds of its own", SliceChecks::bounds),
        new Check("slice: streams may write neighbours at once", SliceChecks::neighbours),
        new Check("slice: closing does not disturb enqueued work", SliceChecks::closedEarly),
        new Check("slice: lives until it or its allocation is closed", SliceChecks::lifetime));
  }

  /** A small size at whose multiples slices may start. */
  static int unit(Rig rig) {
    Capabilities capabilities = rig.allocator.capabilities();
    skipUnless(capabilities.subAllocation(), "the device cannot sub-allocate");
    return Math.toIntExact(Math.max(16, capabilities.alignment()));
  }

  private static void asDeclared(Rig rig) {
    DeviceMemory memory = rig.allocator.allocate(64);
    if (!rig.allocator.capabilities().subAllocation()) {
      expectThrows(
          UnsupportedOperationException.class,
          "slicing without sub-allocation",
          () -> memory.slice(0, 8));
      return;
    }
    for (long size : new long[] {0, 1, 64}) {
      try (DeviceMemory slice = memory.slice(0, size)) {
        expect(slice.byteSize() == size, "a slice of %d bytes has %d", size, slice.byteSize());
        expect(slice.device().equals(rig.device), "a slice names another device");
        rig.transfer.fill(rig.stream, slice, 0, size, (byte) 1);
        rig.stream.synchronize();
      }
    }
  }

  private static void view(Rig rig) {
    int unit = unit(rig);
    byte[] expected = Bytes.random(8 * unit, 1);
    DeviceMemory memory = rig.memory(expected);
    DeviceMemory outer = memory.slice(unit, 5L * unit + 3);
    DeviceMemory inner = outer.slice(2L * unit, unit + 1L);
    rig.expectContents("a slice", outer, 0, Bytes.part(expected, unit, 5 * unit + 3));
    rig.expectContents("a slice of a slice", inner, 1, Bytes.part(expected, 3 * unit + 1, unit));

    byte[] part = Bytes.random(5, 2);
    rig.write(inner, 2, part);
    System.arraycopy(part, 0, expected, 3 * unit + 2, 5);
    rig.transfer.fill(rig.stream, outer, 1, 3, (byte) 7);
    Arrays.fill(expected, unit + 1, unit + 4, (byte) 7);
    rig.transfer.copy(rig.stream, inner, 1, outer, 5, 9);
    System.arraycopy(expected, 3 * unit + 1, expected, unit + 5, 9);
    rig.transfer.copy(rig.stream, memory, 0, inner, 8, 4);
    System.arraycopy(expected, 0, expected, 3 * unit + 8, 4);
    rig.expectContents("an allocation written through slices", memory, 0, expected);
  }

  private static void bounds(Rig rig) {
    long unit = unit(rig);
    DeviceMemory memory = rig.allocator.allocate(4 * unit);
    DeviceMemory slice = memory.slice(unit, 2 * unit);
    expect(memory.slice(4 * unit, 0).byteSize() == 0, "an empty slice at the end has a size");
    expectOutOfBounds("a slice past the end", () -> memory.slice(unit, 3 * unit + 1));
    expectOutOfBounds("a slice before the start", () -> slice.slice(-unit, unit));
    expectOutOfBounds("a slice past its slice", () -> slice.slice(unit, unit + 1));
    expectIllegalArgument("a slice of -1 bytes", () -> memory.slice(unit, -1));
    long alignment = rig.allocator.capabilities().alignment();
    if (alignment > 1) {
      expectIllegalArgument("an unaligned slice", () -> memory.slice(alignment / 2, 1));
    }
    for (long offset : new long[] {2 * unit - 7, -1}) {
      MisuseChecks.expectTransfersThrow(
          rig, IndexOutOfBoundsException.class, "outside a slice", rig.stream, slice, offset);
    }
    DeviceMemory twin = memory.slice(2 * unit, unit);
    expectIllegalArgument(
        "a copy between a slice and the same bytes of its allocation",
        () -> rig.transfer.copy(rig.stream, slice, 0, memory, unit + 1, 8));
    expectIllegalArgument(
        "a copy between the same bytes of two slices",
        () -> rig.transfer.copy(rig.stream, slice, unit, twin, 1, 8));
  }

  private static void neighbours(Rig rig) {
    int size = Math.max(unit(rig), 64 << 10);
    int count = 4;
    DeviceMemory memory = rig.memory(new byte[count * size]);
    List<Runnable> writers = new ArrayList<>();
    for (int i = 0; i < count; i++) {
      DeviceStream stream = rig.device.newStream();
      DeviceMemory slice = memory.slice((long) i * size, size);
      MemorySegment source = rig.pinned(Bytes.random(size, i));
      writers.add(
          () -> {
            for (int round = 0; round < 4; round++) {
              rig.transfer.fill(stream, slice, 0, size, (byte) round);
              rig.transfer.upload(stream, source, slice, 0);
            }
            stream.synchronize();
          });
    }
    Rig.concurrently(writers);
    for (int i = 0; i < count; i++) {
      rig.expectContents("neighbour " + i, memory, (long) i * size, Bytes.random(size, i));
    }
  }

  private static void closedEarly(Rig rig) {
    unit(rig);
    Race.run(
        rig,
        race -> {
          try (DeviceMemory slice = race.data.slice(0, Race.BYTES)) {
            race.write(slice);
          }
          race.expectOrdered("a write through a slice that was then closed", race.writer);
        });
  }

  private static void lifetime(Rig rig) {
    int unit = unit(rig);
    byte[] contents = Bytes.random(4 * unit, 1);
    DeviceMemory memory = rig.memory(contents);
    DeviceMemory outer = memory.slice(unit, 2L * unit);
    DeviceMemory inner = outer.slice(unit, unit);
    outer.close();
    outer.close();
    MisuseChecks.expectUnusable(rig, "a closed slice", outer);
    expectIllegalState("slicing a closed slice", () -> outer.slice(0, 1));
    rig.expectContents("an allocation whose slice was closed", memory, 0, contents);
    rig.expectContents("a slice of a closed slice", inner, 0, Bytes.part(contents, 2 * unit, unit));
    memory.close();
    MisuseChecks.expectUnusable(rig, "a slice of closed memory", inner);
    expectIllegalState("slicing closed memory", () -> memory.slice(0, 1));
    inner.close();
  }
}
