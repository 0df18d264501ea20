package dev.headroom.pool.internal.layout;

import java.util.Arrays;
import java.util.stream.IntStream;

/**
 * The buffers that have no place yet, in a k-d tree over their first and end sections. Each node
 * knows enough about those below it for a search to pass most of them by.
 */
final class Waiting {
  static final int NONE = -1;

  private final Problem problem;
  private final int leaves;
  private final int[] bufferAt;
  private final int[] leafOf;

  private final double[] topPriority;
  private final int[] leastFirst;
  private final int[] greatestFirst;
  private final int[] leastEnd;
  private final int[] greatestEnd;
  private final long[] leastSize;
  private double edgeBonus;

  // The search under way.
  private int firstLimit;
  private int endLimit;
  private long sizeLimit;
  private int found;
  private double foundPriority;

  Waiting(Problem problem) {
    this.problem = problem;
    leaves = Integer.highestOneBit(2 * problem.count - 1);
    bufferAt = IntStream.range(0, problem.count).toArray();
    arrange(0, leaves, new long[problem.count]);
    leafOf = new int[problem.count];
    for (int i = 0; i < problem.count; i++) {
      leafOf[bufferAt[i]] = leaves + i;
    }
    topPriority = new double[2 * leaves];
    leastFirst = new int[2 * leaves];
    greatestFirst = new int[2 * leaves];
    leastEnd = new int[2 * leaves];
    greatestEnd = new int[2 * leaves];
    leastSize = new long[2 * leaves];
    IntStream.range(leaves, 2 * leaves).forEach(this::clear);
  }

  /** Sorts a node's buffers by the coordinate that varies more, and then those of its halves. */
  private void arrange(int from, int width, long[] keys) {
    int to = Math.min(from + width, problem.count);
    if (to - from <= 2) {
      return;
    }
    boolean byFirst = spread(problem.first, from, to) >= spread(problem.end, from, to);
    int[] coordinate = byFirst ? problem.first : problem.end;
    for (int i = from; i < to; i++) {
      keys[i] = ((long) coordinate[bufferAt[i]] << Integer.SIZE) | bufferAt[i];
    }
    Arrays.sort(keys, from, to);
    for (int i = from; i < to; i++) {
      bufferAt[i] = (int) keys[i];
    }
    arrange(from, width / 2, keys);
    arrange(from + width / 2, width / 2, keys);
  }

  private int spread(int[] coordinate, int from, int to) {
    int least = Integer.MAX_VALUE;
    int greatest = 0;
    for (int i = from; i < to; i++) {
      least = Math.min(least, coordinate[bufferAt[i]]);
      greatest = Math.max(greatest, coordinate[bufferAt[i]]);
    }
    return greatest - least;
  }

  /**
   * Makes every buffer wait again.
   *
   * @param priorities positive
   * @param bonus at least 1: multiplies a priority for each end of a query that the buffer touches
   */
  void refill(double[] priorities, double bonus) {
    edgeBonus = bonus;
    for (int buffer = 0; buffer < problem.count; buffer++) {
      int leaf = leafOf[buffer];
      topPriority[leaf] = priorities[buffer];
      leastFirst[leaf] = problem.first[buffer];
      greatestFirst[leaf] = problem.first[buffer];
      leastEnd[leaf] = problem.end[buffer];
      greatestEnd[leaf] = problem.end[buffer];
      leastSize[leaf] = problem.size[buffer];
    }
    for (int node = leaves - 1; node > 0; node--) {
      summarize(node);
    }
  }

  void remove(int buffer) {
    clear(leafOf[buffer]);
    for (int node = leafOf[buffer] / 2; node > 0; node /= 2) {
      summarize(node);
    }
  }

  private void clear(int leaf) {
    topPriority[leaf] = 0;
    leastFirst[leaf] = Integer.MAX_VALUE;
    greatestFirst[leaf] = -1;
    leastEnd[leaf] = Integer.MAX_VALUE;
    greatestEnd[leaf] = -1;
    leastSize[leaf] = Long.MAX_VALUE;
  }

  private void summarize(int node) {
    int left = 2 * node;
    topPriority[node] = Math.max(topPriority[left], topPriority[left + 1]);
    leastFirst[node] = Math.min(leastFirst[left], leastFirst[left + 1]);
    greatestFirst[node] = Math.max(greatestFirst[left], greatestFirst[left + 1]);
    leastEnd[node] = Math.min(leastEnd[left], leastEnd[left + 1]);
    greatestEnd[node] = Math.max(greatestEnd[left], greatestEnd[left + 1]);
    leastSize[node] = Math.min(leastSize[left], leastSize[left + 1]);
  }

  /** The buffer of highest priority that lives within some sections and is within a size. */
  int best(int firstSection, int endSection, long mostBytes) {
    firstLimit = firstSection;
    endLimit = endSection;
    sizeLimit = mostBytes;
    found = NONE;
    foundPriority = 0;
    search(1, promise(1));
    return found;
  }

  /** No buffer below a node that suits the search has a higher priority. Exact for a leaf. */
  private double promise(int node) {
    if (greatestFirst[node] < firstLimit
        || leastEnd[node] > endLimit
        || leastSize[node] > sizeLimit) {
      return 0;
    }
    return topPriority[node]
        * (leastFirst[node] <= firstLimit ? edgeBonus : 1)
        * (greatestEnd[node] >= endLimit ? edgeBonus : 1);
  }

  private void search(int node, double promise) {
    if (promise <= foundPriority) {
      return;
    }
    if (node >= leaves) {
      found = bufferAt[node - leaves];
      foundPriority = promise;
      return;
    }
    double left = promise(2 * node);
    double right = promise(2 * node + 1);
    int likelier = left >= right ? 2 * node : 2 * node + 1;
    search(likelier, Math.max(left, right));
    search(likelier ^ 1, Math.min(left, right));
  }
}
