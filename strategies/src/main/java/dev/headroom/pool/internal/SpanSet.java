package dev.headroom.pool.internal;

import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;

/** A lane's free spans, in no order. */
final class SpanSet {
  private final Lane lane;
  private int[] ids = new int[8];
  private int size;

  SpanSet(Lane lane) {
    this.lane = lane;
  }

  void add(Span span) {
    if (size == ids.length) {
      ids = Arrays.copyOf(ids, 2 * size);
    }
    span.slot = size;
    ids[size++] = span.id;
  }

  void remove(Span span) {
    int last = ids[--size];
    if (last != span.id) {
      ids[span.slot] = last;
      lane.span(last).slot = span.slot;
    }
  }

  boolean isEmpty() {
    return size == 0;
  }

  List<Span> toList() {
    List<Span> spans = new ArrayList<>(size);
    for (int i = 0; i < size; i++) {
      spans.add(lane.span(ids[i]));
    }
    return spans;
  }
}
