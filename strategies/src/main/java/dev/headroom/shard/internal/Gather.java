package dev.headroom.shard.internal;

import dev.headroom.api.Tensor;
import dev.headroom.shard.Communicator;
import dev.headroom.store.HostLease;
import java.lang.foreign.MemorySegment;
import java.util.Arrays;
import java.util.List;

/** Fills copies from all ranks' shards. On the courier's thread. */
record Gather(
    Workspace workspace,
    Courier courier,
    Reach reach,
    Communicator ranks,
    Counters counters,
    Limits limits) {
  void fill(Copy copy) {
    copy.charge(counters);
    Part all = copy.part;
    long blocks = limits.messageBytes() / all.type().blockBytes();
    for (Part part : all.cut(blocks * all.type().blockElements())) {
      send(part, Part.slice(copy.tensor, all.range(), part.range()));
    }
  }

  private void send(Part part, Tensor target) {
    Tensor own = part.shard();
    long[] pieceBytes = new long[ranks.size()];
    Arrays.setAll(pieceBytes, rank -> part.bytesOf(part.ownedBy(rank).count()));
    long offset = part.bytesOf(part.owned().first() - part.range().first());
    Reach.Uses uses = new Reach.Uses(List.of(own), List.of(), List.of(target));
    try (HostLease lease = reach.acquire(uses, "the gather of " + part)) {
      MemorySegment.copy(lease.segment(own), 0, lease.segment(target), offset, own.byteSize());
      ranks.allGather(part.toString(), lease.segment(target), pieceBytes);
    }
    counters.gathers.incrementAndGet();
    counters.bytesGathered.addAndGet(part.byteSize() - own.byteSize());
  }
}
