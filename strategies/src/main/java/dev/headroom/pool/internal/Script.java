package dev.headroom.pool.internal;

import java.util.stream.IntStream;

/**
 * The requests that a step is expected to make, and how far it has got. For one thread at a time.
 */
final class Script {
  static final int NO_PLACE = -1;

  /** Bounds the cost of a request once a step has gone its own way. */
  private static final int MOST_SKIPPED = 64;

  private final long[] sizes;
  private final int[] places;
  private int next;
  private int missesInARow;

  Script(long[] sizes, int[] places) {
    this.sizes = sizes;
    this.places = places;
  }

  /** A script in which every request has the place of its own number. */
  Script(long[] sizes) {
    this(sizes, IntStream.range(0, sizes.length).toArray());
  }

  /**
   * Returns a request's place, or {@link #NO_PLACE}. A miss may have been an added, changed or
   * left-out request, so each widens the search for the point where the step carries on.
   */
  int placeOf(long byteSize) {
    int reach = Math.min(2 * missesInARow, MOST_SKIPPED);
    for (int i = next; i <= next + reach && i < sizes.length; i++) {
      if (sizes[i] == byteSize) {
        next = i + 1;
        missesInARow = 0;
        return places[i];
      }
    }
    missesInARow = Math.min(missesInARow + 1, MOST_SKIPPED);
    return NO_PLACE;
  }

  void rewind() {
    next = 0;
    missesInARow = 0;
  }
}
