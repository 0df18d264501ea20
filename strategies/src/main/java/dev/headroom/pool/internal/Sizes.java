package dev.headroom.pool.internal;

import dev.headroom.api.Allocator;
import dev.headroom.api.Capabilities;
import dev.headroom.api.DeviceMemory;
import dev.headroom.telemetry.internal.Disposal;
import java.util.ArrayList;
import java.util.Comparator;
import java.util.List;
import java.util.stream.IntStream;

/** How a backend's traits turn requests into block sizes and budget. Immutable. */
final class Sizes {
  /** Beyond any device, and low enough that rounding and a few sums cannot overflow. */
  static final long LARGEST_REQUEST = 1L << 60;

  /** Blocks that share one allocation, as indexes into a list of requests. */
  static final class Group {
    final List<Integer> members = new ArrayList<>();
    long size;
  }

  final boolean canSplit;
  final long alignment;

  /** What block sizes are multiples of. */
  final long unit;

  final long largest;

  /** The bytes before and after each block that the debug mode watches; otherwise 0. */
  final long guard;

  private final Allocator allocator;

  Sizes(Allocator allocator, boolean guarded) {
    this.allocator = allocator;
    Capabilities capabilities = allocator.capabilities();
    canSplit = capabilities.subAllocation();
    alignment = capabilities.alignment();
    unit = canSplit ? alignment : 1;
    guard = guarded && canSplit ? Inspector.guardBytes(alignment) : 0;
    largest = Math.min(capabilities.largestBufferBytes(), LARGEST_REQUEST) & -unit;
  }

  static void check(long byteSize) {
    if (byteSize < 0 || byteSize > LARGEST_REQUEST) {
      throw new IllegalArgumentException(
          "Cannot allocate %d bytes: a size lies between 0 and 1 EiB; look for an overflow"
              .formatted(byteSize));
    }
  }

  static long roundUp(long value, long powerOfTwo) {
    return (value + powerOfTwo - 1) & -powerOfTwo;
  }

  static long saturatedSum(long a, long b) {
    return a + b < 0 ? Long.MAX_VALUE : a + b;
  }

  /** The extra bytes within which a block is sure to find an alignment. */
  long paddingFor(long wanted) {
    if (Long.bitCount(wanted) != 1 || wanted < 0 || wanted > LARGEST_REQUEST) {
      throw new IllegalArgumentException("An alignment is a power of two, not " + wanted);
    }
    if (wanted > alignment && !canSplit) {
      throw new UnsupportedOperationException(
          "This device cannot sub-allocate, so it aligns to at most %d bytes".formatted(alignment));
    }
    return Math.max(0, wanted - alignment);
  }

  long block(long byteSize) {
    check(byteSize);
    return byteSize == 0 ? 0 : roundUp(byteSize + 2 * guard, unit);
  }

  /** What an allocation takes of the budget. */
  long charge(long size) {
    return allocator.roundedSize(size);
  }

  /** The requests that are not empty, largest first. */
  static List<Integer> largestFirst(long[] byteSizes) {
    return IntStream.range(0, byteSizes.length)
        .filter(i -> byteSizes[i] != 0)
        .boxed()
        .sorted(Comparator.comparingLong((Integer i) -> byteSizes[i]).reversed())
        .toList();
  }

  /** Packs requests into few allocations. */
  List<Group> pack(long[] byteSizes) {
    List<Group> groups = new ArrayList<>();
    for (int i : largestFirst(byteSizes)) {
      long size = block(byteSizes[i]);
      Group home = null;
      for (int g = 0; canSplit && home == null && g < groups.size(); g++) {
        home = groups.get(g).size + size <= largest ? groups.get(g) : null;
      }
      if (home == null) {
        home = new Group();
        groups.add(home);
      }
      home.members.add(i);
      home.size += size;
    }
    return groups;
  }

  long charge(List<Group> groups) {
    return groups.stream().mapToLong(group -> charge(group.size)).reduce(0, Sizes::saturatedSum);
  }

  /** A view of a span's first bytes, for {@link #closeView}. */
  DeviceMemory view(Span span, long byteSize) {
    Segment segment = span.segment;
    return canSplit ? segment.slice(span.offset + guard, byteSize) : segment.memory;
  }

  void closeView(DeviceMemory view) {
    if (canSplit) {
      try {
        view.close();
      } catch (RuntimeException e) {
        Disposal.failed(e);
      }
    }
  }
}
