package dev.headroom.it.mpi;

import static java.lang.foreign.ValueLayout.JAVA_BYTE;
import static java.lang.foreign.ValueLayout.JAVA_FLOAT;

import dev.headroom.shard.Communicator;
import java.lang.foreign.Arena;
import java.lang.foreign.MemorySegment;
import java.util.Random;
import java.util.stream.LongStream;
import java.util.zip.CRC32C;

/** Every operation, on data that depends on the rank. Providers must give the same checksum. */
final class Operations {
  private Operations() {}

  static String checksum(Communicator rank) {
    CRC32C sum = new CRC32C();
    Random random = new Random(rank.rank());
    int size = rank.size();
    try (Arena arena = Arena.ofConfined()) {
      // Nothing, a message that is sent at once, and one that takes several rounds to add.
      for (long bytes : new long[] {0, 12, size > 2 ? 2_200_004 : 300_004}) {
        MemorySegment all = arena.allocate(bytes * size, Float.BYTES);
        MemorySegment piece = arena.allocate(bytes, Float.BYTES);
        rank.reduceScatter("apart", fill(all, random), piece);
        rank.allGather("apart", piece, all);
        sum.update(all.toArray(JAVA_BYTE));

        long[] uneven = LongStream.range(0, size).map(r -> r == 1 ? 0 : bytes + 4 * r).toArray();
        MemorySegment whole = arena.allocate(LongStream.of(uneven).sum(), Float.BYTES);
        long offset = LongStream.of(uneven).limit(rank.rank()).sum();
        MemorySegment own = whole.asSlice(offset, uneven[rank.rank()]);
        rank.reduceScatter("uneven", fill(whole, random), own, uneven);
        rank.allGather("uneven", whole, uneven);
        sum.update(whole.toArray(JAVA_BYTE));

        rank.allGather("in place", fill(all, random));
        sum.update(all.toArray(JAVA_BYTE));
        rank.broadcast("from the last", fill(piece, random), size - 1);
        sum.update(piece.toArray(JAVA_BYTE));
      }
    }
    return "%s with %s: %x, sent %d"
        .formatted(rank, rank.ranksOnThisMachine(), sum.getValue(), rank.bytesSent());
  }

  /** With widely different magnitudes, so that the order of adding shows. */
  private static MemorySegment fill(MemorySegment segment, Random random) {
    float[] pattern = new float[1021];
    for (int i = 0; i < pattern.length; i++) {
      pattern[i] = Math.scalb(random.nextFloat() - 0.5f, random.nextInt(24));
    }
    for (long at = 0; at < segment.byteSize(); at += (long) Float.BYTES * pattern.length) {
      int count = (int) Math.min(pattern.length, (segment.byteSize() - at) / Float.BYTES);
      MemorySegment.copy(pattern, 0, segment, JAVA_FLOAT, at, count);
    }
    return segment;
  }
}
