package dev.headroom.space;

import java.util.ArrayList;
import java.util.Collection;
import java.util.Collections;
import java.util.List;
import java.util.Map;
import java.util.NavigableMap;
import java.util.NavigableSet;
import java.util.TreeMap;
import java.util.TreeSet;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/**
 * Hands out offsets as {@code malloc} would, by best fit and then lowest first, so that the same
 * calls always get the same layout. It counts the granules that its allocations touch.
 *
 * @param <T> what is known of each allocation
 */
public final class Heap<T> {
  private final long capacity;
  private final long granule;
  private final NavigableMap<Long, Allocation<T>> live = new TreeMap<>();
  private final NavigableSet<Span> gaps =
      new TreeSet<>(
          (one, other) ->
              one.length() != other.length()
                  ? Long.compare(one.length(), other.length())
                  : Long.compare(one.start(), other.start()));
  private long end;
  private long liveBytes;
  private long touchedBytes;

  /** A range that is taken. */
  public record Allocation<T>(Span span, T note) {}

  public Heap(long capacity, long granule) {
    this.capacity = capacity;
    this.granule = granule;
  }

  /** The end of the last allocation. */
  public long end() {
    return end;
  }

  public long liveBytes() {
    return liveBytes;
  }

  /** The size of the granules that hold any part of an allocation. */
  public long touchedBytes() {
    return touchedBytes;
  }

  /** A view of all allocations, in order. */
  public Collection<Allocation<T>> all() {
    return Collections.unmodifiableCollection(live.values());
  }

  /** The allocation that starts at an offset. */
  public @Nullable Allocation<T> at(long offset) {
    return live.get(offset);
  }

  /** Null if there are not so many offsets in one run. */
  public @Nullable Allocation<T> allocate(long size, T note) {
    Span gap = gaps.ceiling(new Span(0, size));
    gap = gap != null ? gap : new Span(end, capacity);
    return size > gap.length() ? null : take(gap, new Span(gap.start(), gap.start() + size), note);
  }

  /** Takes those parts of a span that are free. */
  public List<Allocation<T>> takeFreeParts(Span span, T note) {
    List<Allocation<T>> taken = new ArrayList<>();
    for (long at = span.start(); at < span.end(); ) {
      Map.Entry<Long, Allocation<T>> before = live.floorEntry(at);
      if (before != null && before.getValue().span.end() > at) {
        at = before.getValue().span.end();
      } else {
        Span gap = gapAround(at);
        taken.add(take(gap, gap.intersection(span), note));
        at = gap.end();
      }
    }
    return taken;
  }

  private Allocation<T> take(Span gap, Span span, T note) {
    gaps.remove(gap);
    if (gap.start() < span.start()) {
      gaps.add(new Span(gap.start(), span.start()));
    }
    if (gap.end() == capacity) {
      end = span.end();
    } else if (span.end() < gap.end()) {
      gaps.add(new Span(span.end(), gap.end()));
    }
    Allocation<T> allocation = new Allocation<>(span, note);
    live.put(span.start(), allocation);
    count(span, gap, 1);
    return allocation;
  }

  /** Frees one, and returns all the free offsets around it. */
  public Span free(Allocation<T> allocation) {
    Span span = allocation.span;
    live.remove(span.start());
    Span gap = gapAround(span.start());
    if (gap.start() < span.start()) {
      gaps.remove(new Span(gap.start(), span.start()));
    }
    if (gap.end() == capacity) {
      end = gap.start();
    } else {
      gaps.remove(new Span(span.end(), gap.end()));
      gaps.add(gap);
    }
    count(span, gap, -1);
    return gap;
  }

  private Span gapAround(long offset) {
    Map.Entry<Long, Allocation<T>> before = live.lowerEntry(offset);
    Long after = live.higherKey(offset);
    return new Span(
        before == null ? 0 : before.getValue().span.end(), after == null ? capacity : after);
  }

  private void count(Span span, Span gap, int sign) {
    liveBytes += sign * span.length();
    touchedBytes += sign * granulesOver(span).intersection(granulesIn(gap)).length();
  }

  /** The runs of granules that hold nothing. */
  public List<Span> idleGranules() {
    return Stream.concat(
            gaps.tailSet(new Span(0, granule)).stream(), Stream.of(new Span(end, capacity)))
        .map(this::granulesIn)
        .filter(run -> !run.isEmpty())
        .toList();
  }

  public Span granulesOver(Span span) {
    return new Span(span.start() & -granule, Span.alignUp(span.end(), granule));
  }

  private Span granulesIn(Span span) {
    long start = Span.alignUp(span.start(), granule);
    return new Span(start, Math.max(start, span.end() & -granule));
  }
}
