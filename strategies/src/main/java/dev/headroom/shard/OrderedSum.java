package dev.headroom.shard;

import static java.lang.foreign.ValueLayout.JAVA_FLOAT_UNALIGNED;

import java.lang.foreign.Arena;
import java.lang.foreign.MemorySegment;
import java.util.ArrayList;
import java.util.List;

/**
 * Reduce-scatter as an exchange and then a sum in rank order. A library's own reduction moves as
 * many bytes, but picks its order from the sizes and the network, which changes the last bits.
 */
final class OrderedSum implements AutoCloseable {
  /** What one round receives from all others together. Enough to hide a round's latency. */
  private static final long ROUND_BYTES = 4 << 20;

  /** With many ranks, smaller messages would be bound by latency. */
  private static final long SMALLEST_MESSAGE_BYTES = 64 << 10;

  /** Two arrays of this length stay in the first-level cache. */
  private static final int BLOCK_FLOATS = 2048;

  private final Transport transport;
  private final long messageBytes;
  private final float[] sums = new float[BLOCK_FLOATS];
  private final float[] terms = new float[BLOCK_FLOATS];
  private final Arena arena = Arena.ofShared();
  private MemorySegment scratch = MemorySegment.NULL;

  OrderedSum(Transport transport) {
    this.transport = transport;
    long share = ROUND_BYTES / Math.max(1, transport.size() - 1);
    this.messageBytes = Math.max(1, share / SMALLEST_MESSAGE_BYTES) * SMALLEST_MESSAGE_BYTES;
  }

  void reduceScatter(List<MemorySegment> parts, MemorySegment piece) {
    int size = transport.size();
    if (scratch.byteSize() == 0 && size > 1) {
      scratch = arena.allocate(messageBytes * (size - 1), Long.BYTES);
    }
    long longest = parts.stream().mapToLong(MemorySegment::byteSize).max().orElseThrow();
    for (long offset = 0; offset < longest; offset += messageBytes) {
      MemorySegment target = message(piece, offset);
      long bytes = target.byteSize();
      List<MemorySegment> outgoing = new ArrayList<>(size);
      List<MemorySegment> incoming = new ArrayList<>(size);
      long slot = 0;
      for (int rank = 0; rank < size; rank++) {
        MemorySegment part = message(parts.get(rank), offset);
        outgoing.add(part);
        incoming.add(rank == transport.rank() ? part : scratch.asSlice(bytes * slot++, bytes));
      }
      transport.exchange(outgoing, incoming);
      add(incoming, target);
    }
  }

  /** Empty once the part has run out. */
  private MemorySegment message(MemorySegment part, long offset) {
    long start = Math.min(offset, part.byteSize());
    return part.asSlice(start, Math.min(messageBytes, part.byteSize() - start));
  }

  /** Goes through arrays, whose loops are vectorised. The target may be one of the parts. */
  private void add(List<MemorySegment> parts, MemorySegment target) {
    for (long at = 0; at < target.byteSize(); at += (long) BLOCK_FLOATS * Float.BYTES) {
      int count = (int) Math.min(BLOCK_FLOATS, (target.byteSize() - at) / Float.BYTES);
      MemorySegment.copy(parts.getFirst(), JAVA_FLOAT_UNALIGNED, at, sums, 0, count);
      for (int rank = 1; rank < parts.size(); rank++) {
        MemorySegment.copy(parts.get(rank), JAVA_FLOAT_UNALIGNED, at, terms, 0, count);
        addTo(sums, terms, count);
      }
      MemorySegment.copy(sums, 0, target, JAVA_FLOAT_UNALIGNED, at, count);
    }
  }

  private static void addTo(float[] sums, float[] terms, int count) {
    for (int i = 0; i < count; i++) {
      sums[i] += terms[i];
    }
  }

  @Override
  public void close() {
    arena.close();
  }
}
