package dev.headroom.checkpoint.policy;

import java.util.Arrays;

/**
 * A segment's best trades of memory for recomputation: points whose bytes rise as their costs fall.
 * Sizes are exact, never rounded to slots, so a schedule that just fits is not missed.
 */
final class Frontier {
  /** The empty segment's. */
  static final Frontier FREE = of(0, 0);

  long[] bytes;
  double[] costs;
  int size;

  Frontier(int capacity) {
    bytes = new long[capacity];
    costs = new double[capacity];
  }

  static Frontier of(long bytes, double cost) {
    Frontier point = new Frontier(1);
    point.add(bytes, cost);
    return point;
  }

  /** The least cost within so many bytes; infinite if none fits. */
  double costWithin(long budget) {
    int found = Arrays.binarySearch(bytes, 0, size, budget);
    int index = found >= 0 ? found : -found - 2;
    return index < 0 ? Double.POSITIVE_INFINITY : costs[index];
  }

  double leastCost() {
    return costs[size - 1];
  }

  /** Appends a point with no fewer bytes than the last, unless it is no cheaper. */
  void add(long byteSize, double cost) {
    if (size > 0 && cost >= costs[size - 1]) {
      return;
    }
    if (size > 0 && byteSize == bytes[size - 1]) {
      size--;
    } else if (size == bytes.length) {
      bytes = Arrays.copyOf(bytes, 2 * size);
      costs = Arrays.copyOf(costs, 2 * size);
    }
    bytes[size] = byteSize;
    costs[size++] = cost;
  }

  /**
   * Becomes the trades of running two segments one after the other.
   *
   * @param held what is held beside the first
   * @param floor what is needed in any case
   */
  void setToSequence(
      Frontier one, long held, Frontier other, long floor, double cost, long budget) {
    size = 0;
    int i = 0;
    int j = 0;
    long at = Math.max(floor, Math.max(one.bytes[0] + held, other.bytes[0]));
    while (at <= budget) {
      while (i + 1 < one.size && one.bytes[i + 1] + held <= at) {
        i++;
      }
      while (j + 1 < other.size && other.bytes[j + 1] <= at) {
        j++;
      }
      add(at, cost + one.costs[i] + other.costs[j]);
      at =
          Math.min(
              i + 1 < one.size ? one.bytes[i + 1] + held : Long.MAX_VALUE,
              j + 1 < other.size ? other.bytes[j + 1] : Long.MAX_VALUE);
    }
  }

  /** Becomes the best of two. */
  void setToBestOf(Frontier one, Frontier other) {
    size = 0;
    int i = 0;
    int j = 0;
    while (i < one.size || j < other.size) {
      if (j == other.size || (i < one.size && one.bytes[i] <= other.bytes[j])) {
        add(one.bytes[i], one.costs[i++]);
      } else {
        add(other.bytes[j], other.costs[j++]);
      }
    }
  }

  /**
   * A copy with about so many points at most. It keeps both ends, and leaves out the points that
   * save least over the one before.
   */
  Frontier thinned(int most) {
    Frontier copy = new Frontier(Math.min(size, most + 2));
    copy.add(bytes[0], costs[0]);
    double leastSaving = size <= most ? 0 : leastSavingFor(most);
    for (int i = 1; i < size; i++) {
      if (i == size - 1 || copy.leastCost() - costs[i] >= leastSaving) {
        copy.add(bytes[i], costs[i]);
      }
    }
    return copy;
  }

  /** The leanest points cost many times the rest, so an even step over all would be too coarse. */
  private double leastSavingFor(int most) {
    double step = Double.POSITIVE_INFINITY;
    for (int keptWhole = 0; keptWhole < most; keptWhole++) {
      step = Math.min(step, (costs[keptWhole] - leastCost()) / (most - keptWhole));
    }
    return step;
  }
}
