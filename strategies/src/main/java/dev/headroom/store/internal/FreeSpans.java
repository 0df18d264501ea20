package dev.headroom.store.internal;

import java.util.Comparator;
import java.util.Map;
import java.util.NavigableMap;
import java.util.NavigableSet;
import java.util.TreeMap;
import java.util.TreeSet;
import org.jspecify.annotations.Nullable;

/** The unused offsets of pinned slabs or of the spill file: best fit, with coalescing. */
final class FreeSpans {
  private final NavigableMap<Long, Span> byStart = new TreeMap<>();
  private final NavigableSet<Span> byLength =
      new TreeSet<>(Comparator.comparingLong(Span::length).thenComparingLong(Span::start));
  private long totalBytes;

  long totalBytes() {
    return totalBytes;
  }

  long longestBytes() {
    return byLength.isEmpty() ? 0 : byLength.last().length();
  }

  void add(Span span) {
    if (span.isEmpty()) {
      return;
    }
    long start = span.start();
    long end = span.end();
    Map.Entry<Long, Span> before = byStart.lowerEntry(start);
    if (before != null && before.getValue().end() == start) {
      start = before.getKey();
      remove(before.getValue());
    }
    Span after = byStart.get(end);
    if (after != null) {
      end = after.end();
      remove(after);
    }
    Span merged = new Span(start, end);
    byStart.put(start, merged);
    byLength.add(merged);
    totalBytes += merged.length();
  }

  /** Takes an aligned span of exactly this length, if there is one. */
  @Nullable Span take(long length, long alignment) {
    Span fit = byLength.ceiling(new Span(0, length));
    if (fit != null && usableBytes(fit, alignment) < length) {
      fit = byLength.ceiling(new Span(0, length + alignment - 1));
    }
    return fit == null ? null : carve(fit, length, alignment);
  }

  /** Takes as many whole aligned units of the longest free span as the limit allows, if enough. */
  @Nullable Span takeUpTo(long limit, long least, long unit) {
    if (byLength.isEmpty()) {
      return null;
    }
    Span longest = byLength.last();
    long length = Math.min(limit, usableBytes(longest, unit)) & -unit;
    return length < least ? null : carve(longest, length, unit);
  }

  /** Takes a span if it is free and touches no other free bytes. */
  boolean takeWhole(Span span) {
    boolean free = span.equals(byStart.get(span.start()));
    if (free) {
      remove(span);
    }
    return free;
  }

  static long usableBytes(Span span, long alignment) {
    return span.end() - Span.alignUp(span.start(), alignment);
  }

  private Span carve(Span free, long length, long alignment) {
    long start = Span.alignUp(free.start(), alignment);
    remove(free);
    add(new Span(free.start(), start));
    add(new Span(start + length, free.end()));
    return new Span(start, start + length);
  }

  private void remove(Span span) {
    byStart.remove(span.start());
    byLength.remove(span);
    totalBytes -= span.length();
  }
}
