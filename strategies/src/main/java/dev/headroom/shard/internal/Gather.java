package dev.headroom.shard.internal;

import static java.util.stream.Collectors.joining;

import dev.headroom.api.ElementType;
import dev.headroom.api.Tensor;
import dev.headroom.shard.Communicator;
import dev.headroom.store.HostLease;
import java.lang.foreign.MemorySegment;
import java.util.Arrays;
import java.util.List;
import java.util.stream.Stream;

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

  /** Fills small copies through one message: all that rank 0 owns, then rank 1's, and so on. */
  void fillTogether(List<Copy> copies) {
    copies.forEach(copy -> copy.charge(counters));
    String label = copies.stream().map(copy -> copy.part.toString()).collect(joining(", "));
    long[] pieceBytes = new long[ranks.size()];
    Arrays.setAll(
        pieceBytes, rank -> copies.stream().mapToLong(copy -> copy.part.bytesOwnedBy(rank)).sum());
    List<Tensor> own = copies.stream().map(copy -> copy.part.shard()).toList();
    try (Tensor packed =
        workspace.tensor("bundle", ElementType.UINT8, Arrays.stream(pieceBytes).sum())) {
      List<Tensor> written =
          Stream.concat(Stream.of(packed), copies.stream().map(copy -> copy.tensor)).toList();
      try (HostLease lease = reach.acquire(new Reach.Uses(own, List.of(), written))) {
        MemorySegment all = lease.segment(packed);
        long at = Arrays.stream(pieceBytes, 0, ranks.rank()).sum();
        for (Tensor shard : own) {
          MemorySegment.copy(lease.segment(shard), 0, all, at, shard.byteSize());
          at += shard.byteSize();
        }
        send(label, all, pieceBytes);
        unpack(all, copies, lease);
      }
    }
  }

  private void unpack(MemorySegment all, List<Copy> copies, HostLease lease) {
    List<MemorySegment> targets = copies.stream().map(copy -> lease.segment(copy.tensor)).toList();
    long[] filled = new long[copies.size()];
    long at = 0;
    for (int rank = 0; rank < ranks.size(); rank++) {
      for (int i = 0; i < copies.size(); i++) {
        long bytes = copies.get(i).part.bytesOwnedBy(rank);
        MemorySegment.copy(all, at, targets.get(i), filled[i], bytes);
        filled[i] += bytes;
        at += bytes;
      }
    }
  }

  private void send(Part part, Tensor target) {
    Tensor own = part.shard();
    long[] pieceBytes = new long[ranks.size()];
    Arrays.setAll(pieceBytes, part::bytesOwnedBy);
    long offset = part.bytesOf(part.owned().first() - part.range().first());
    Reach.Uses uses = new Reach.Uses(List.of(own), List.of(), List.of(target));
    try (HostLease lease = reach.acquire(uses)) {
      MemorySegment.copy(lease.segment(own), 0, lease.segment(target), offset, own.byteSize());
      send(part.toString(), lease.segment(target), pieceBytes);
    }
  }

  private void send(String label, MemorySegment all, long[] pieceBytes) {
    ranks.allGather(label, all, pieceBytes);
    counters.gathers.incrementAndGet();
    counters.bytesGathered.addAndGet(all.byteSize() - pieceBytes[ranks.rank()]);
  }
}
