package dev.headroom.store.internal;

import java.util.ArrayList;
import java.util.List;
import org.jspecify.annotations.Nullable;

/** A set of bytes, as sorted spans that do not touch. Nearly always none, or one. */
final class SpanSet {
  private final List<Span> spans = new ArrayList<>();

  /** Spares a lease the look into the list, which is a cache miss in a large store. */
  private boolean empty = true;

  boolean isEmpty() {
    return empty;
  }

  boolean overlaps(Span span) {
    return firstIn(span) != null;
  }

  boolean covers(Span span) {
    int index = firstEndingAfter(span.start());
    return span.isEmpty() || (index < spans.size() && spans.get(index).contains(span));
  }

  /** The first run of its bytes that lies within a span. */
  @Nullable Span firstIn(Span span) {
    int index = firstEndingAfter(span.start());
    return index < spans.size() && spans.get(index).overlaps(span)
        ? spans.get(index).intersection(span)
        : null;
  }

  /** A copy of the runs of its bytes that lie within a span. */
  List<Span> within(Span span) {
    List<Span> runs = new ArrayList<>();
    for (int i = firstEndingAfter(span.start());
        i < spans.size() && spans.get(i).overlaps(span);
        i++) {
      runs.add(spans.get(i).intersection(span));
    }
    return runs;
  }

  void add(Span span) {
    if (covers(span)) {
      return;
    }
    int index = firstEndingAfter(span.start() - 1);
    long start = span.start();
    long end = span.end();
    while (index < spans.size() && spans.get(index).start() <= end) {
      Span touching = spans.remove(index);
      start = Math.min(start, touching.start());
      end = Math.max(end, touching.end());
    }
    spans.add(index, new Span(start, end));
    empty = false;
  }

  void remove(Span span) {
    int index = firstEndingAfter(span.start());
    while (index < spans.size() && spans.get(index).overlaps(span)) {
      Span cut = spans.remove(index);
      if (cut.start() < span.start()) {
        spans.add(index++, new Span(cut.start(), span.start()));
      }
      if (span.end() < cut.end()) {
        spans.add(index++, new Span(span.end(), cut.end()));
      }
    }
    empty = spans.isEmpty();
  }

  private int firstEndingAfter(long position) {
    int low = 0;
    int high = spans.size();
    while (low < high) {
      int middle = (low + high) >>> 1;
      if (spans.get(middle).end() > position) {
        high = middle;
      } else {
        low = middle + 1;
      }
    }
    return low;
  }
}
