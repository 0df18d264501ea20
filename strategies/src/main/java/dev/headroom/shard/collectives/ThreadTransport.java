package dev.headroom.shard.collectives;

import dev.headroom.shard.Transport;
import java.lang.foreign.Arena;
import java.lang.foreign.MemorySegment;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.stream.IntStream;

/** Each rank copies straight from the others' segments into its own. */
record ThreadTransport(Meeting meeting, int rank, int size) implements Transport {
  /** Never started. A segment that it may read is not confined. */
  private static final Thread STRANGER = Thread.ofVirtual().unstarted(() -> {});

  @Override
  public List<Integer> ranksOnThisMachine() {
    return IntStream.range(0, size).boxed().toList();
  }

  @Override
  public void exchange(List<MemorySegment> send, List<MemorySegment> receive) {
    if (size == 1) {
      return;
    }
    if (send.stream().allMatch(segment -> segment.isAccessibleBy(STRANGER))) {
      swap(send, receive);
      return;
    }
    try (Arena shared = Arena.ofShared()) {
      Map<List<Long>, MemorySegment> copies = new HashMap<>();
      swap(
          send.stream()
              .map(
                  confined ->
                      copies.computeIfAbsent(
                          List.of(confined.address(), confined.byteSize()),
                          _ -> shared.allocate(confined.byteSize()).copyFrom(confined)))
              .toList(),
          receive);
    }
  }

  private void swap(List<MemorySegment> send, List<MemorySegment> receive) {
    List<MemorySegment> offered = meeting.gather(rank, send);
    try {
      // Each starts at its neighbour, so that they do not all read the same memory at once.
      for (int step = 1; step < size; step++) {
        int other = (rank + step) % size;
        if (offered.get(other).byteSize() > 0) {
          receive.get(other).copyFrom(offered.get(other));
        }
      }
    } finally {
      meeting.part();
    }
  }

  @Override
  public void abort(String reason) {
    meeting.abort(reason);
  }

  @Override
  public void close() {}
}
