package dev.headroom.shard.internal;

import static java.lang.foreign.ValueLayout.JAVA_FLOAT_UNALIGNED;
import static java.lang.foreign.ValueLayout.JAVA_SHORT_UNALIGNED;

import dev.headroom.api.ElementType;
import dev.headroom.api.Tensor;
import dev.headroom.shard.Communicator;
import dev.headroom.shard.Range;
import dev.headroom.store.HostLease;
import java.lang.foreign.MemorySegment;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.stream.Collectors;
import java.util.stream.IntStream;

/** Sums gradients over the ranks, each element at its owner. On the courier's thread. */
record Scatter(
    Workspace workspace,
    Courier courier,
    Reach reach,
    Communicator ranks,
    Counters counters,
    Limits limits) {
  /** Sends one gradient, in as many messages as it takes. */
  void sendAlone(Contribution whole) {
    for (Part piece : whole.part().cut(limits.messageBytes() / Float.BYTES)) {
      Contribution some = whole.restrictedTo(piece);
      if (some.adds() || !some.gradient().elementType().equals(ElementType.FLOAT32)) {
        sendPacked(List.of(some));
      } else {
        sendInPlace(some);
      }
    }
    whole.gradient().close();
  }

  void sendBucket(List<Contribution> bucket) {
    sendPacked(bucket);
    bucket.forEach(contribution -> contribution.gradient().close());
  }

  private void sendInPlace(Contribution only) {
    String label = label(List.of(only));
    Reach.Uses uses = new Reach.Uses(List.of(only.gradient()), List.of(), List.of(only.sum()));
    try (HostLease lease = reach.acquire(uses)) {
      send(label, lease.segment(only.gradient()), lease.segment(only.sum()), counts(List.of(only)));
    }
  }

  private void sendPacked(List<Contribution> all) {
    String label = label(all);
    long[] counts = counts(all);
    try (Tensor sent =
            workspace.tensor("bucket", ElementType.FLOAT32, Arrays.stream(counts).sum());
        Tensor sums = workspace.tensor("bucket.sums", ElementType.FLOAT32, counts[ranks.rank()])) {
      Reach.Uses uses =
          new Reach.Uses(
              new ArrayList<>(), new ArrayList<>(), new ArrayList<>(List.of(sent, sums)));
      for (Contribution each : all) {
        uses.read().add(each.gradient());
        (each.adds() ? uses.updated() : uses.written()).add(each.sum());
      }
      try (HostLease lease = reach.acquire(uses)) {
        pack(all, lease, lease.segment(sent));
        send(label, lease.segment(sent), lease.segment(sums), counts);
        unpack(lease.segment(sums), all, lease);
      }
    }
  }

  private void send(String label, MemorySegment gradients, MemorySegment sums, long[] counts) {
    long[] pieceBytes = Arrays.stream(counts).map(count -> count * Float.BYTES).toArray();
    ranks.reduceScatter(label, gradients, sums, pieceBytes);
    counters.reductions.incrementAndGet();
    counters.bytesReduced.addAndGet(gradients.byteSize() - sums.byteSize());
  }

  /** Lays out all that rank 0 owns, then all that rank 1 owns, and so on. */
  private void pack(List<Contribution> all, HostLease lease, MemorySegment target) {
    List<MemorySegment> gradients =
        all.stream().map(each -> lease.segment(each.gradient())).toList();
    long at = 0;
    for (int rank = 0; rank < ranks.size(); rank++) {
      for (int i = 0; i < all.size(); i++) {
        Part part = all.get(i).part();
        ElementType type = all.get(i).gradient().elementType();
        Range owned = part.ownedBy(rank);
        long skipped = owned.first() - part.range().first();
        MemorySegment source =
            gradients
                .get(i)
                .asSlice(skipped * type.blockBytes(), owned.count() * type.blockBytes());
        widen(source, type, target.asSlice(at, owned.count() * Float.BYTES));
        at += owned.count() * Float.BYTES;
      }
    }
  }

  private static void unpack(MemorySegment sums, List<Contribution> all, HostLease lease) {
    long at = 0;
    for (Contribution each : all) {
      MemorySegment target = lease.segment(each.sum());
      MemorySegment source = sums.asSlice(at, target.byteSize());
      if (each.adds()) {
        add(source, target);
      } else {
        MemorySegment.copy(source, 0, target, 0, source.byteSize());
      }
      at += target.byteSize();
    }
  }

  private static void widen(MemorySegment source, ElementType type, MemorySegment floats) {
    if (type.equals(ElementType.FLOAT32)) {
      MemorySegment.copy(source, 0, floats, 0, source.byteSize());
      return;
    }
    boolean isBfloat16 = type.equals(ElementType.BFLOAT16);
    for (long i = 0; i < source.byteSize() / Short.BYTES; i++) {
      short half = source.getAtIndex(JAVA_SHORT_UNALIGNED, i);
      float value = isBfloat16 ? Float.intBitsToFloat(half << 16) : Float.float16ToFloat(half);
      floats.setAtIndex(JAVA_FLOAT_UNALIGNED, i, value);
    }
  }

  private static void add(MemorySegment source, MemorySegment total) {
    for (long i = 0; i < source.byteSize() / Float.BYTES; i++) {
      float sum =
          total.getAtIndex(JAVA_FLOAT_UNALIGNED, i) + source.getAtIndex(JAVA_FLOAT_UNALIGNED, i);
      total.setAtIndex(JAVA_FLOAT_UNALIGNED, i, sum);
    }
  }

  private long[] counts(List<Contribution> all) {
    return IntStream.range(0, ranks.size())
        .mapToLong(rank -> all.stream().mapToLong(each -> each.part().ownedBy(rank).count()).sum())
        .toArray();
  }

  private static String label(List<Contribution> all) {
    return all.stream().map(each -> each.part().toString()).collect(Collectors.joining(", "));
  }
}
