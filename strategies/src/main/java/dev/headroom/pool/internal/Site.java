package dev.headroom.pool.internal;

import java.util.function.Predicate;
import org.jspecify.annotations.Nullable;

/**
 * Addresses that would hold a block once the holes among them are mapped.
 *
 * @param unmappedBytes the size of the granules that it lacks
 */
record Site(Segment segment, long offset, long size, long unmappedBytes) {
  long end() {
    return offset + size;
  }

  /** The site in a range that lacks the fewest granules, made of holes and usable free spans. */
  static @Nullable Site cheapestIn(Segment range, long size, long granule, Predicate<Span> usable) {
    Predicate<Span> open = span -> span.isGap() || (span.isFree && usable.test(span));
    Site best = null;
    for (Span hole : range.holes) {
      Span first = open.test(hole.previous) ? hole.previous : hole;
      best = cheaper(best, startingAt(first, size, granule, open));
      if (!hole.next.isGap() && open.test(hole.next)) {
        best = cheaper(best, endingAt(hole.next, size, granule, open));
      }
    }
    return best;
  }

  private static @Nullable Site startingAt(
      Span first, long size, long granule, Predicate<Span> open) {
    long end = first.offset + size;
    long unmapped = 0;
    for (Span span = first; open.test(span); span = span.next) {
      if (span.isGap() && span.size > 0) {
        unmapped += Math.min(span.end(), Sizes.roundUp(end, granule)) - span.offset;
      }
      if (span.end() >= end) {
        return unmapped == 0 ? null : new Site(first.segment, first.offset, size, unmapped);
      }
      if (span.next == span) {
        break;
      }
    }
    return null;
  }

  private static @Nullable Site endingAt(Span last, long size, long granule, Predicate<Span> open) {
    long start = last.end() - size;
    long unmapped = 0;
    for (Span span = last; open.test(span); span = span.previous) {
      if (span.isGap() && span.size > 0) {
        unmapped += span.end() - Math.max(span.offset, start & -granule);
      }
      if (span.offset <= start) {
        return unmapped == 0 ? null : new Site(last.segment, start, size, unmapped);
      }
      if (span.previous == span) {
        break;
      }
    }
    return null;
  }

  static @Nullable Site cheaper(@Nullable Site a, @Nullable Site b) {
    if (a == null || b == null) {
      return a == null ? b : a;
    }
    if (a.unmappedBytes != b.unmappedBytes) {
      return a.unmappedBytes < b.unmappedBytes ? a : b;
    }
    return a.offset <= b.offset ? a : b;
  }
}
