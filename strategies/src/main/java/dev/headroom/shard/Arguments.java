package dev.headroom.shard;

import java.lang.foreign.MemorySegment;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;

/** Checks the arguments of one rank's call, before native code can see them. */
record Arguments(String label, int rank, int size) {
  static boolean areEqual(long[] pieceBytes) {
    return Arrays.equals(pieceBytes, 1, pieceBytes.length, pieceBytes, 0, pieceBytes.length - 1);
  }

  /** For {@link Call#detail}. */
  static String describe(long[] pieceBytes) {
    return areEqual(pieceBytes) ? "" : " in pieces of " + Arrays.toString(pieceBytes);
  }

  static List<MemorySegment> split(MemorySegment all, long[] pieceBytes) {
    List<MemorySegment> parts = new ArrayList<>(pieceBytes.length);
    long offset = 0;
    for (long bytes : pieceBytes) {
      parts.add(all.asSlice(offset, bytes));
      offset += bytes;
    }
    return parts;
  }

  void requireSplit(MemorySegment all, long[] pieceBytes) {
    requireUsable(all);
    boolean fits = pieceBytes.length == size;
    long left = all.byteSize();
    for (long bytes : pieceBytes) {
      fits &= bytes >= 0 && bytes <= left;
      left -= bytes;
    }
    if (!fits || left != 0) {
      throw refusal(
          "%d bytes on %d ranks do not make pieces of %s"
              .formatted(all.byteSize(), size, Arrays.toString(pieceBytes)));
    }
  }

  void requireOwnPiece(MemorySegment piece, MemorySegment all, long[] pieceBytes) {
    requireUsable(piece);
    require(piece.byteSize() == pieceBytes[rank], "the piece is not the size of this rank's part");
    require(
        piece.address() == all.address() + Arrays.stream(pieceBytes, 0, rank).sum()
            || piece.byteSize() == 0
            || piece.asOverlappingSlice(all).isEmpty(),
        "the piece must be apart from the whole, or exactly this rank's part of it");
  }

  void requireFloats(long[] pieceBytes) {
    require(
        Arrays.stream(pieceBytes).allMatch(bytes -> bytes % Float.BYTES == 0),
        "each piece must be a whole number of float32 values");
  }

  void requireRank(int root) {
    if (root < 0 || root >= size) {
      throw refusal("there is no rank %d among %d".formatted(root, size));
    }
  }

  void requireUsable(MemorySegment segment) {
    require(segment.isNative(), "a segment is on the heap; allocate it from an Arena");
    require(segment.scope().isAlive(), "a segment's arena is closed");
    require(
        segment.isAccessibleBy(Thread.currentThread()), "a segment is confined to another thread");
  }

  void requireWritable(MemorySegment segment) {
    require(!segment.isReadOnly(), "the segment to be filled is read-only");
  }

  private void require(boolean holds, String otherwise) {
    if (!holds) {
      throw refusal(otherwise);
    }
  }

  private IllegalArgumentException refusal(String why) {
    return new IllegalArgumentException("Cannot move '%s': %s".formatted(label, why));
  }
}
