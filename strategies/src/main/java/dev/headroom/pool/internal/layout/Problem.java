package dev.headroom.pool.internal.layout;

import dev.headroom.api.ByteSize;
import dev.headroom.pool.Lifetime;
import java.util.Arrays;
import java.util.Comparator;
import java.util.List;

/**
 * The buffers that are not empty, numbered in the order of their requests. Time is cut into as few
 * sections as keep the same buffers overlapping. Immutable.
 */
final class Problem {
  /** Low enough that no offset can overflow, though arenas are left half empty. */
  static final long MOST_BYTES = 1L << 60;

  final int count;
  final int sections;
  final long[] requested;
  final long[] size;

  /** Each buffer's first section. Never falls from one buffer to the next. */
  final int[] first;

  /** The section after each buffer's last. */
  final int[] end;

  final long peak;
  final long largestSize;

  Problem(List<Lifetime> lifetimes, long alignment) {
    List<Lifetime> ordered =
        lifetimes.stream()
            .filter(lifetime -> lifetime.byteSize() > 0)
            .sorted(Comparator.comparingLong(Lifetime::start))
            .toList();
    count = ordered.size();
    requested = ordered.stream().mapToLong(Lifetime::byteSize).toArray();
    size = aligned(requested, alignment);
    largestSize = Arrays.stream(size).max().orElse(0);

    // Only the last start before each end is a moment at which the live set can be largest.
    long[] ends = ordered.stream().mapToLong(Lifetime::end).sorted().toArray();
    long[] moments = new long[count];
    int found = 0;
    int ended = 0;
    first = new int[count];
    for (int i = 0; i < count; i++) {
      long start = ordered.get(i).start();
      if (i == 0 || ends[ended] <= start) {
        found++;
      }
      while (ends[ended] <= start) {
        ended++;
      }
      moments[found - 1] = start;
      first[i] = found - 1;
    }
    sections = found;

    end = new int[count];
    long[] change = new long[sections + 1];
    for (int i = 0; i < count; i++) {
      int at = Arrays.binarySearch(moments, 0, sections, ordered.get(i).end());
      end[i] = at >= 0 ? at : -at - 1;
      change[first[i]] += size[i];
      change[end[i]] -= size[i];
    }
    long live = 0;
    long most = 0;
    for (long bytes : change) {
      live += bytes;
      most = Math.max(most, live);
    }
    peak = most;
  }

  private static long[] aligned(long[] requested, long alignment) {
    long[] sizes = new long[requested.length];
    long room = MOST_BYTES - 1;
    for (int i = 0; i < sizes.length; i++) {
      if (requested[i] > room - alignment) {
        throw new IllegalArgumentException(
            "The sizes add up to more than %s; look for an overflow"
                .formatted(new ByteSize(MOST_BYTES)));
      }
      sizes[i] = (requested[i] + alignment - 1) & -alignment;
      room -= sizes[i];
    }
    return sizes;
  }
}
