package dev.headroom.store.forecast;

import dev.headroom.space.Box;
import dev.headroom.space.BoxMap;
import dev.headroom.space.Footprint;
import dev.headroom.space.Span;
import dev.headroom.store.table.Frame;
import dev.headroom.store.table.Item;
import java.util.ArrayList;
import java.util.Iterator;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.NavigableMap;
import java.util.SequencedMap;
import java.util.TreeMap;
import org.jspecify.annotations.Nullable;

/**
 * The views that have been fetched or declared, by what they overlap. A policy knows items alone,
 * yet a halo needs the frame of the view before it.
 */
final class Overlaps {
  /** As many as a pass that can be learnt has leases. The tensor idle longest makes way. */
  private static final int MOST_VIEWS = History.CAPACITY;

  /** About 1.5 MiB of heap. Views that overlap are seldom leased so many tensors apart. */
  private static final int MOST_TENSORS = 4096;

  /** The neighbours of a cube. */
  private static final int MOST_ASKED = 27;

  private final SequencedMap<Long, OfTensor> byName = new LinkedHashMap<>(16, 0.75f, true);
  private int count;

  private static final class OfTensor {
    /** The latest from each start, so that a view that grows is one. */
    final NavigableMap<Long, Item> ranges = new TreeMap<>();

    final BoxMap<Item> boxes = new BoxMap<>();
    @Nullable Box anyBox;
    long longest;
    int count;

    /** Until then, no one need ask. */
    boolean overlaps;

    List<Item> around(Item item, Span span) {
      Box box = item.box();
      if (box != null) {
        return anyBox != null && anyBox.isOfSameArray(box)
            ? boxes.overlapping(Footprint.of(box))
            : List.of();
      }
      List<Item> found = new ArrayList<>();
      // Not a stream, which would first count all of the submap.
      Iterator<Item> nearest =
          ranges
              .subMap(span.start() - longest, false, span.end(), false)
              .reversed()
              .values()
              .iterator();
      for (int asked = 0; asked < MOST_ASKED && nearest.hasNext(); asked++) {
        Item other = nearest.next();
        if (other.end() > span.start()) {
          found.add(other);
        }
      }
      return found;
    }
  }

  void add(Item item) {
    Box box = item.box();
    if (box == null && item.isToTheEnd()) {
      return;
    }
    while (count >= MOST_VIEWS || byName.size() > MOST_TENSORS) {
      count -= byName.pollFirstEntry().getValue().count;
    }
    OfTensor views = byName.computeIfAbsent(item.name(), _ -> new OfTensor());
    if (box == null) {
      views.longest = Math.max(views.longest, item.end() - item.start());
      if (views.ranges.put(item.start(), item) != null) {
        return;
      }
    } else if ((views.anyBox == null || views.anyBox.isOfSameArray(box))
        && views.boxes.get(box) == null) {
      views.anyBox = box;
      views.boxes.put(box, item);
    } else {
      return;
    }
    count++;
    views.count++;
    views.overlaps =
        views.overlaps || views.around(item, new Span(item.start(), item.end())).size() > 1;
  }

  /** Some of the views that would take bytes from a frame, or none if its own is the only one. */
  List<Item> over(Frame frame) {
    OfTensor views = byName.isEmpty() ? null : byName.get(frame.item().name());
    List<Item> all =
        views == null || !views.overlaps ? List.of() : views.around(frame.item(), frame.span());
    return all.subList(0, Math.min(all.size(), MOST_ASKED));
  }
}
