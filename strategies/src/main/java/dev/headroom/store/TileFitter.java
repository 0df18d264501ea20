package dev.headroom.store;

import dev.headroom.api.ByteSize;
import dev.headroom.api.Shape;
import dev.headroom.pool.internal.Inspector;
import java.util.Arrays;
import java.util.function.LongPredicate;

/** Chooses the extent of the tiles of a shape that has elements. Pure. */
final class TileFitter {
  /** The tile in use, the next one arriving, and the last one leaving. */
  private static final int TILES_AT_ONCE = 3;

  /** Elements with the halo, for each inner one. Beyond this a tile is more halo than not. */
  private static final double MOST_GROWTH = 2;

  /** How many a tile's lease is taken to hold, unless an element has fewer bytes. */
  private static final int MOST_TENSORS = 16;

  private final long[] sizes;
  private final long[] halo;
  private final long haloElementBytes;
  private final long innerElementBytes;
  private final long alignment;
  private final long largestBufferBytes;

  TileFitter(
      Shape shape,
      long[] halo,
      long haloElementBytes,
      long innerElementBytes,
      long alignment,
      long largestBufferBytes) {
    sizes = shape.toArray();
    this.halo = halo;
    this.haloElementBytes = haloElementBytes;
    this.innerElementBytes = innerElementBytes;
    this.alignment = alignment;
    this.largestBufferBytes = largestBufferBytes;
  }

  /** Leaves room for the debug mode's guards if it can, so that both modes have the same tiles. */
  long[] extentWithin(long budget) {
    long guards = 2 * Inspector.guardBytes(alignment);
    long tensors = Math.min(MOST_TENSORS, saturatedSum(haloElementBytes, innerElementBytes));
    long most = Math.max(budget / TILES_AT_ONCE, budget - tensors * (guards + alignment));
    TileFitter guarded =
        new TileFitter(
            Shape.of(sizes),
            halo,
            haloElementBytes,
            innerElementBytes,
            alignment,
            largestBufferBytes - guards);
    return guarded.fits(least(), most) ? guarded.choose(budget, most) : choose(budget, budget);
  }

  private long[] least() {
    long[] least = new long[sizes.length];
    Arrays.fill(least, 1);
    return least;
  }

  private long[] choose(long budget, long most) {
    if (fits(sizes, most)) {
      return sizes.clone();
    }
    long[] least = least();
    // Transfers that are not hidden are better than a refusal.
    for (int atOnce = TILES_AT_ONCE; atOnce > 0; atOnce--) {
      long room = Math.min(most, budget / atOnce);
      if (fits(least, room)) {
        return cutFewestAxes(room);
      }
    }
    requireAllocatable(least);
    throw new IllegalArgumentException(
        "The smallest tile of %s, one element with a halo of %s, needs %s, and the budget is %s"
            .formatted(
                Arrays.toString(sizes),
                Arrays.toString(halo),
                new ByteSize(bytesOf(least)).roundedUp(),
                new ByteSize(budget)));
  }

  void requireAllocatable(long[] extent) {
    if (!fits(extent, Long.MAX_VALUE)) {
      throw new IllegalArgumentException(
          "A tile of %s with a halo of %s is too large for a device that allocates at most %s at once"
              .formatted(
                  Arrays.toString(extent),
                  Arrays.toString(halo),
                  new ByteSize(largestBufferBytes)));
    }
  }

  /** Whole inner axes make long runs of consecutive bytes, which are the cheapest to move. */
  private long[] cutFewestAxes(long room) {
    long[] best = sizes;
    double leastGrowth = Double.POSITIVE_INFINITY;
    for (int cut = 1; cut <= sizes.length && leastGrowth > MOST_GROWTH; cut++) {
      if (fits(scaled(cut, 1), room)) {
        long[] extent = largestCutting(cut, room);
        double growth = (double) elementsWithHalo(extent) / elements(extent);
        if (growth < leastGrowth) {
          best = extent;
          leastGrowth = growth;
        }
      }
    }
    return best;
  }

  private long[] largestCutting(int cut, long room) {
    long[] extent = scaled(cut, largest(1, Long.MAX_VALUE, n -> fits(scaled(cut, n), room)));
    for (int axis = cut - 1; axis >= 0; axis--) {
      int growing = axis;
      long most = largest(extent[axis], sizes[axis], n -> fits(with(extent, growing, n), room));
      // As many tiles, but without a sliver at the end.
      extent[axis] = Math.ceilDiv(sizes[axis], Math.ceilDiv(sizes[axis], most));
    }
    return extent;
  }

  /** The outer axes in proportion to their halos, which gives the least halo for the volume. */
  private long[] scaled(int cut, long longest) {
    double widest = (double) Math.max(1, Arrays.stream(halo, 0, cut).max().orElse(0));
    long[] extent = sizes.clone();
    for (int axis = 0; axis < cut; axis++) {
      extent[axis] = Math.clamp((long) (halo[axis] / widest * longest), 1, sizes[axis]);
    }
    return extent;
  }

  private boolean fits(long[] extent, long room) {
    return bytesOf(extent) <= room
        && aligned(elementsWithHalo(extent), haloElementBytes) <= largestBufferBytes
        && aligned(elements(extent), innerElementBytes) <= largestBufferBytes;
  }

  private long bytesOf(long[] extent) {
    return saturatedSum(
        aligned(elementsWithHalo(extent), haloElementBytes),
        aligned(elements(extent), innerElementBytes));
  }

  private long aligned(long elements, long elementBytes) {
    if (elementBytes > 0 && elements > Long.MAX_VALUE / elementBytes) {
      return Long.MAX_VALUE;
    }
    long bytes = elements * elementBytes;
    return saturatedSum(bytes, -bytes & (alignment - 1));
  }

  private long elementsWithHalo(long[] extent) {
    long count = 1;
    for (int axis = 0; axis < sizes.length; axis++) {
      long grown = saturatedSum(extent[axis], saturatedSum(halo[axis], halo[axis]));
      count *= Math.min(sizes[axis], grown);
    }
    return count;
  }

  private static long elements(long[] extent) {
    return Shape.of(extent).elementCount();
  }

  private static long saturatedSum(long a, long b) {
    return a + Math.min(b, Long.MAX_VALUE - a);
  }

  private static long[] with(long[] extent, int axis, long length) {
    long[] changed = extent.clone();
    changed[axis] = length;
    return changed;
  }

  /** The last of a range that passes a test, which the first does and none after a failure. */
  private static long largest(long first, long last, LongPredicate passes) {
    while (first < last) {
      long middle = last - (last - first) / 2;
      if (passes.test(middle)) {
        first = middle;
      } else {
        last = middle - 1;
      }
    }
    return first;
  }
}
