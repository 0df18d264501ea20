package dev.headroom.conformance;

import static dev.headroom.conformance.Expect.expect;

import dev.headroom.api.DeviceMemory;
import dev.headroom.api.PinnedMemory;
import dev.headroom.api.Transfer;
import java.lang.foreign.MemorySegment;
import java.util.Arrays;
import java.util.List;

/** {@link Transfer} within one device. Every check also looks at the bytes around a range. */
final class TransferChecks {
  private static final int SIZE = 70_001;

  private record Range(int offset, int size) {
    int end() {
      return offset + size;
    }
  }

  private static final List<Range> RANGES =
      List.of(
          new Range(0, SIZE),
          new Range(0, 1),
          new Range(1, 2),
          new Range(3, 61),
          new Range(4, 4096),
          new Range(4096, 4096),
          new Range(4095, 33_333),
          new Range(SIZE - 1, 1));

  private TransferChecks() {}

  static List<Check> all() {
    return List.of(
        new Check("transfer: uploads any range", rig -> uploads(rig, rig.pinned(SIZE + 8))),
        new Check("transfer: downloads any range", rig -> downloads(rig, rig.pinned(SIZE + 8))),
        new Check("transfer: takes pageable memory", TransferChecks::pageable),
        new Check("transfer: fills any range", TransferChecks::fills),
        new Check("transfer: copies any range", TransferChecks::copies),
        new Check("transfer: copies within an allocation", TransferChecks::copiesWithin),
        new Check("transfer: zero bytes are legal", TransferChecks::zeroBytes));
  }

  private static void uploads(Rig rig, MemorySegment host) {
    byte[] expected = Bytes.random(SIZE, 0);
    DeviceMemory memory = rig.memory(expected);
    int turn = 0;
    for (Range range : RANGES) {
      byte[] part = Bytes.random(range.size, ++turn);
      MemorySegment source = Bytes.put(part, host.asSlice(turn % 8, range.size));
      rig.transfer.upload(
          rig.stream, turn % 2 == 0 ? source : source.asReadOnly(), memory, range.offset);
      System.arraycopy(part, 0, expected, range.offset, range.size);
      rig.expectContents("after an upload to " + range, memory, 0, expected);
    }
  }

  private static void downloads(Rig rig, MemorySegment host) {
    byte[] contents = Bytes.random(SIZE, 0);
    DeviceMemory memory = rig.memory(contents);
    int turn = 0;
    for (Range range : RANGES) {
      byte[] expected = Bytes.random(SIZE + 8, ++turn);
      MemorySegment target = Bytes.put(expected, host).asSlice(turn % 8, range.size);
      rig.transfer.download(rig.stream, memory, range.offset, target);
      rig.stream.synchronize();
      System.arraycopy(contents, range.offset, expected, turn % 8, range.size);
      Bytes.expectEqual("after a download of " + range, expected, host);
    }
  }

  private static void pageable(Rig rig) {
    uploads(rig, rig.pageable(SIZE + 8));
    downloads(rig, rig.pageable(SIZE + 8));
  }

  private static void fills(Rig rig) {
    byte[] expected = Bytes.random(SIZE, 0);
    DeviceMemory memory = rig.memory(expected);
    byte value = 0;
    for (Range range : RANGES) {
      rig.transfer.fill(rig.stream, memory, range.offset, range.size, value);
      Arrays.fill(expected, range.offset, range.end(), value);
      rig.expectContents("after a fill of " + range, memory, 0, expected);
      value = (byte) (value + 85);
    }
  }

  private static void copies(Rig rig) {
    expectCopies(rig, rig, rig);
  }

  /** Copies ranges between two devices, which may be the same, on the stream of either. */
  static void expectCopies(Rig from, Rig to, Rig runner) {
    byte[] contents = Bytes.random(SIZE, 1);
    byte[] expected = Bytes.random(SIZE, 2);
    DeviceMemory source = from.memory(contents);
    DeviceMemory target = to.memory(expected);
    for (Range range : RANGES) {
      int at = (SIZE - range.size) / 3;
      runner.transfer.copy(runner.stream, source, at, target, range.offset, range.size);
      runner.stream.synchronize();
      System.arraycopy(contents, at, expected, range.offset, range.size);
      to.expectContents("after a copy from %d to %s".formatted(at, range), target, 0, expected);
    }
    from.expectContents("the source of the copies", source, 0, contents);
  }

  private static void copiesWithin(Rig rig) {
    byte[] expected = Bytes.random(5000, 1);
    DeviceMemory memory = rig.memory(expected);
    rig.transfer.copy(rig.stream, memory, 1, memory, 1002, 1001);
    System.arraycopy(expected, 1, expected, 1002, 1001);
    rig.transfer.copy(rig.stream, memory, 4000, memory, 3000, 1000);
    System.arraycopy(expected, 4000, expected, 3000, 1000);
    rig.expectContents("after copies between adjacent ranges", memory, 0, expected);
  }

  private static void zeroBytes(Rig rig) {
    byte[] contents = Bytes.random(100, 1);
    DeviceMemory memory = rig.memory(contents);
    DeviceMemory empty = rig.allocator.allocate(0);
    PinnedMemory none = rig.allocator.allocatePinned(0);
    expect(empty.byteSize() == 0 && none.segment().byteSize() == 0, "empty memory has a size");
    for (DeviceMemory target : List.of(memory, empty)) {
      for (long offset : new long[] {0, target.byteSize()}) {
        for (MemorySegment host : List.of(none.segment(), rig.pageable(0))) {
          rig.transfer.upload(rig.stream, host, target, offset);
          rig.transfer.download(rig.stream, target, offset, host);
        }
        rig.transfer.fill(rig.stream, target, offset, 0, (byte) 9);
        rig.transfer.copy(rig.stream, memory, 0, target, offset, 0);
        rig.transfer.copy(rig.stream, target, offset, memory, 50, 0);
      }
    }
    rig.recorded(rig.stream).synchronize();
    rig.expectContents("after empty transfers", memory, 0, contents);
    empty.close();
    none.close();
  }
}
