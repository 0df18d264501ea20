package dev.headroom.pool.internal;

import org.jspecify.annotations.Nullable;

/**
 * Offsets that hold nothing but zeros and one scope's own data. It counts only within the span that
 * refers to it, so the parts of a split span can share it.
 *
 * @param owner the scope's {@link BufferOwner#number}
 */
record Territory(long owner, long start, long end) {
  static Territory allOf(Span span, long owner) {
    return new Territory(owner, span.offset, span.end());
  }

  /** Whether a scope may be given a span as it is. */
  static boolean covers(Span span, long owner) {
    Territory known = span.territory;
    return known != null
        && known.owner == owner
        && known.start <= span.offset
        && span.end() <= known.end;
  }

  /** That of two neighbours as they merge. Of two that do not join, the larger is remembered. */
  static @Nullable Territory merging(Span first, Span second) {
    Territory low = within(first);
    Territory high = within(second);
    if (low == null || high == null) {
      return low == null ? high : low;
    }
    if (low.owner == high.owner && low.end == high.start) {
      return new Territory(low.owner, low.start, high.end);
    }
    return low.end - low.start >= high.end - high.start ? low : high;
  }

  private static @Nullable Territory within(Span span) {
    Territory known = span.territory;
    if (known == null || known.end <= span.offset || span.end() <= known.start) {
      return null;
    }
    return new Territory(
        known.owner, Math.max(known.start, span.offset), Math.min(known.end, span.end()));
  }
}
