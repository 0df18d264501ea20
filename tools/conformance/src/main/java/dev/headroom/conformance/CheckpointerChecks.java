package dev.headroom.conformance;

import static dev.headroom.conformance.Expect.expectIllegalArgument;
import static dev.headroom.conformance.Expect.expectOutOfBounds;

import dev.headroom.api.Checkpointer;
import dev.headroom.api.DeviceMemory;
import java.lang.foreign.MemorySegment;
import java.util.ArrayList;
import java.util.List;
import java.util.stream.IntStream;

/** {@link Checkpointer}. */
final class CheckpointerChecks {
  private static final int[] PIECE_SIZES = {4096, 1, 0, 20_001, 7};
  private static final int TOTAL = IntStream.of(PIECE_SIZES).sum();
  private static final int OFFSET = 13;

  private CheckpointerChecks() {}

  static List<Check> all() {
    return List.of(
        new Check("checkpointer: captures into pieces", CheckpointerChecks::captures),
        new Check("checkpointer: restores from pieces", CheckpointerChecks::restores),
        new Check("checkpointer: keeps stream order", CheckpointerChecks::inOrder),
        new Check("checkpointer: a bad call enqueues no piece", CheckpointerChecks::refuses));
  }

  private static List<MemorySegment> pieces(Rig rig, byte[] contents) {
    List<MemorySegment> pieces = new ArrayList<>();
    int position = 0;
    for (int size : PIECE_SIZES) {
      MemorySegment piece = size == 7 ? rig.pageable(size) : rig.pinned(size);
      pieces.add(Bytes.put(Bytes.part(contents, position, size), piece));
      position += size;
    }
    return pieces;
  }

  private static void expectPieces(String what, byte[] expected, List<MemorySegment> pieces) {
    int position = 0;
    for (MemorySegment piece : pieces) {
      int size = (int) piece.byteSize();
      Bytes.expectEqual(what + " at " + position, Bytes.part(expected, position, size), piece);
      position += size;
    }
  }

  private static void captures(Rig rig) {
    byte[] contents = Bytes.random(TOTAL + 2 * OFFSET, 1);
    DeviceMemory memory = rig.memory(contents);
    List<MemorySegment> pieces = pieces(rig, new byte[TOTAL]);
    rig.device.checkpointer().capture(rig.stream, memory, OFFSET, pieces);
    rig.device.checkpointer().capture(rig.stream, memory, contents.length, List.of());
    rig.stream.synchronize();
    expectPieces("the piece captured", Bytes.part(contents, OFFSET, TOTAL), pieces);
    rig.expectContents("the source of a capture", memory, 0, contents);
  }

  private static void restores(Rig rig) {
    byte[] expected = Bytes.random(TOTAL + 2 * OFFSET, 1);
    byte[] saved = Bytes.random(TOTAL, 2);
    DeviceMemory memory = rig.memory(expected);
    rig.device.checkpointer().restore(rig.stream, pieces(rig, saved), memory, OFFSET);
    rig.device.checkpointer().restore(rig.stream, List.of(), memory, expected.length);
    System.arraycopy(saved, 0, expected, OFFSET, TOTAL);
    rig.expectContents("after a restore", memory, 0, expected);
  }

  private static void inOrder(Rig rig) {
    Checkpointer checkpointer = rig.device.checkpointer();
    List<MemorySegment> pieces = List.of(rig.pinned(96), rig.pinned(Race.BYTES - 96));
    Race.run(
        rig,
        race -> {
          race.write();
          checkpointer.capture(race.writer, race.data, 0, pieces);
          rig.transfer.fill(race.writer, race.data, 0, Race.BYTES, (byte) 0x77);
          checkpointer.restore(race.writer, pieces, race.data, 0);
          race.expectOrdered("a write, captured, overwritten and restored", race.writer);
        });
  }

  private static void refuses(Rig rig) {
    Checkpointer checkpointer = rig.device.checkpointer();
    byte[] contents = Bytes.random(TOTAL, 1);
    byte[] saved = Bytes.random(TOTAL, 2);
    DeviceMemory memory = rig.memory(contents);
    List<MemorySegment> pieces = pieces(rig, saved);
    for (long offset : new long[] {1, -1}) {
      expectOutOfBounds(
          "a capture that sticks out",
          () -> checkpointer.capture(rig.stream, memory, offset, pieces));
      expectOutOfBounds(
          "a restore that sticks out",
          () -> checkpointer.restore(rig.stream, pieces, memory, offset));
    }
    List<MemorySegment> heap = List.of(MemorySegment.ofArray(new byte[8]));
    expectIllegalArgument(
        "a capture to the heap", () -> checkpointer.capture(rig.stream, memory, 0, heap));
    expectIllegalArgument(
        "a restore from the heap", () -> checkpointer.restore(rig.stream, heap, memory, 0));
    rig.expectContents("after refused restores", memory, 0, contents);
    expectPieces("after refused captures, the piece", saved, pieces);
  }
}
