package dev.headroom.store.internal;

import java.util.ArrayList;
import java.util.List;
import org.jspecify.annotations.Nullable;

/** One storage's windows, by position. Tiles may be many, but most storages have one. */
final class Windows {
  private final List<Window> byStart = new ArrayList<>(1);
  private long longest;

  boolean isEmpty() {
    return byStart.isEmpty();
  }

  List<Window> all() {
    return List.copyOf(byStart);
  }

  void add(Window window) {
    byStart.add(firstFrom(window.span.start()), window);
    longest = Math.max(longest, window.span.length());
  }

  boolean remove(Window window) {
    boolean removed = byStart.remove(window);
    if (byStart.isEmpty()) {
      longest = 0;
    }
    return removed;
  }

  /** Whether a window is here and no other is, the case that needs no searching. */
  boolean isOnly(Window window) {
    return byStart.size() == 1 && byStart.getFirst() == window;
  }

  /** A copy of the list of windows that overlap a span. */
  List<Window> overlapping(Span span) {
    List<Window> found = new ArrayList<>();
    for (int i = firstFrom(span.start() - longest); i < byStart.size(); i++) {
      Window window = byStart.get(i);
      if (window.span.start() >= span.end()) {
        break;
      }
      if (window.span.overlaps(span)) {
        found.add(window);
      }
    }
    return found;
  }

  /**
   * A window that can serve a lease on a span: as a whole, or as a slice.
   *
   * @param sliceAlignment where slices may start; 0 if the device has none
   */
  @Nullable Window serving(Span span, long sliceAlignment) {
    if (byStart.size() == 1 && byStart.getFirst().span.equals(span)) {
      return byStart.getFirst();
    }
    Window best = null;
    for (int i = firstFrom(span.end() - longest); i < byStart.size(); i++) {
      Window window = byStart.get(i);
      long offset = span.start() - window.span.start();
      if (offset < 0) {
        break;
      }
      boolean fits =
          window.span.equals(span)
              || (sliceAlignment > 0 && offset % sliceAlignment == 0 && window.span.contains(span));
      if (fits
          && (best == null || (best.missing.overlaps(span) && !window.missing.overlaps(span)))) {
        best = window;
      }
    }
    return best;
  }

  private int firstFrom(long position) {
    int low = 0;
    int high = byStart.size();
    while (low < high) {
      int middle = (low + high) >>> 1;
      if (byStart.get(middle).span.start() >= position) {
        high = middle;
      } else {
        low = middle + 1;
      }
    }
    return low;
  }
}
