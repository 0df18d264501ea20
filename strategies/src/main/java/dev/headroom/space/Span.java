package dev.headroom.space;

import java.util.List;
import java.util.stream.Stream;

/** The bytes from {@code start} up to, but not including, {@code end}. */
public record Span(long start, long end) {
  public long length() {
    return end - start;
  }

  public boolean isEmpty() {
    return start >= end;
  }

  public boolean overlaps(Span other) {
    return Math.max(start, other.start) < Math.min(end, other.end);
  }

  public boolean contains(Span other) {
    return start <= other.start && other.end <= end;
  }

  public Span intersection(Span other) {
    long from = Math.max(start, other.start);
    return new Span(from, Math.max(from, Math.min(end, other.end)));
  }

  /** The parts that lie outside another. */
  public List<Span> without(Span other) {
    return Stream.of(
            new Span(start, Math.min(end, other.start)), new Span(Math.max(start, other.end), end))
        .filter(part -> !part.isEmpty())
        .toList();
  }

  /** Adds it to a list of runs that start no later, as part of the last if it touches that. */
  public void joinTo(List<Span> runs) {
    Span last = !runs.isEmpty() && runs.getLast().end >= start ? runs.removeLast() : this;
    runs.add(new Span(last.start, Math.max(last.end, end)));
  }

  /** Rounds up to a multiple of a power of two. */
  public static long alignUp(long value, long alignment) {
    return (value + alignment - 1) & -alignment;
  }
}
