package dev.headroom.shard.internal;

import static java.lang.foreign.ValueLayout.JAVA_BYTE;

import dev.headroom.shard.Communicator;
import java.lang.foreign.Arena;
import java.lang.foreign.MemorySegment;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;

/** Short messages between the ranks, which are no tensors. */
final class Messages {
  private Messages() {}

  /** Returns each rank's message. Their lengths may differ. */
  static List<byte[]> exchange(Communicator ranks, String label, byte[] own) {
    long[] lengths = ranks.allGather(label, own.length);
    // Closing a shared arena would pause every thread, and this happens in each step.
    MemorySegment all = Arena.ofAuto().allocate(Arrays.stream(lengths).sum());
    long start = Arrays.stream(lengths, 0, ranks.rank()).sum();
    MemorySegment.copy(own, 0, all, JAVA_BYTE, start, own.length);
    ranks.allGather(label, all, lengths);
    List<byte[]> messages = new ArrayList<>();
    long at = 0;
    for (long length : lengths) {
      messages.add(all.asSlice(at, length).toArray(JAVA_BYTE));
      at += length;
    }
    return List.copyOf(messages);
  }
}
