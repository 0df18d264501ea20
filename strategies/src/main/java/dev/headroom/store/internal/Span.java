package dev.headroom.store.internal;

/** The bytes from {@code start} up to, but not including, {@code end}. */
record Span(long start, long end) {
  long length() {
    return end - start;
  }

  boolean isEmpty() {
    return start >= end;
  }

  boolean overlaps(Span other) {
    return Math.max(start, other.start) < Math.min(end, other.end);
  }

  boolean contains(Span other) {
    return start <= other.start && other.end <= end;
  }

  Span intersection(Span other) {
    long from = Math.max(start, other.start);
    return new Span(from, Math.max(from, Math.min(end, other.end)));
  }

  /** Rounds up to a multiple of a power of two. */
  static long alignUp(long value, long alignment) {
    return (value + alignment - 1) & -alignment;
  }
}
