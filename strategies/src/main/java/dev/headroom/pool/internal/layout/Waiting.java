package dev.headroom.pool.internal.layout;

import java.util.Arrays;

/**
 * The buffers that have no place yet, in a tree by first section. Each node knows enough about
 * those below it for a search to pass most of them by.
 */
final class Waiting {
  static final int NONE = -1;

  private final Problem problem;
  private final int leaves;

  /** For each section, the first buffer that starts in it or later. */
  private final int[] firstFrom;

  private final double[] topPriority;
  private final int[] leastEnd;
  private final int[] greatestEnd;
  private final long[] leastSize;
  private double edgeBonus;

  private int from;
  private int pastEdge;
  private int to;
  private int endLimit;
  private long sizeLimit;
  private int found;
  private double foundPriority;

  Waiting(Problem problem) {
    this.problem = problem;
    leaves = Integer.highestOneBit(Math.max(1, 2 * problem.count - 1));
    topPriority = new double[2 * leaves];
    leastEnd = new int[2 * leaves];
    greatestEnd = new int[2 * leaves];
    leastSize = new long[2 * leaves];
    Arrays.fill(leastEnd, Integer.MAX_VALUE);
    Arrays.fill(leastSize, Long.MAX_VALUE);
    firstFrom = new int[problem.sections + 1];
    firstFrom[problem.sections] = problem.count;
    for (int i = problem.count - 1; i >= 0; i--) {
      firstFrom[problem.first[i]] = i;
    }
  }

  /**
   * Makes every buffer wait again.
   *
   * @param priorities positive
   * @param bonus at least 1: multiplies a priority for each end of a query that the buffer touches
   */
  void refill(double[] priorities, double bonus) {
    edgeBonus = bonus;
    System.arraycopy(problem.end, 0, greatestEnd, leaves, problem.count);
    System.arraycopy(priorities, 0, topPriority, leaves, problem.count);
    System.arraycopy(problem.end, 0, leastEnd, leaves, problem.count);
    System.arraycopy(problem.size, 0, leastSize, leaves, problem.count);
    for (int node = leaves - 1; node > 0; node--) {
      summarize(node);
    }
  }

  void remove(int buffer) {
    int leaf = leaves + buffer;
    topPriority[leaf] = 0;
    leastEnd[leaf] = Integer.MAX_VALUE;
    greatestEnd[leaf] = 0;
    leastSize[leaf] = Long.MAX_VALUE;
    for (int node = leaf / 2; node > 0; node /= 2) {
      summarize(node);
    }
  }

  private void summarize(int node) {
    int left = 2 * node;
    topPriority[node] = Math.max(topPriority[left], topPriority[left + 1]);
    leastEnd[node] = Math.min(leastEnd[left], leastEnd[left + 1]);
    greatestEnd[node] = Math.max(greatestEnd[left], greatestEnd[left + 1]);
    leastSize[node] = Math.min(leastSize[left], leastSize[left + 1]);
  }

  /**
   * The buffer of highest priority that lives within some sections and is no larger than a size.
   */
  int best(int firstSection, int endSection, long mostBytes) {
    from = firstFrom[firstSection];
    pastEdge = firstFrom[firstSection + 1];
    to = firstFrom[endSection];
    endLimit = endSection;
    sizeLimit = mostBytes;
    found = NONE;
    foundPriority = 0;
    int height = Integer.SIZE - Integer.numberOfLeadingZeros(from ^ (to - 1));
    search((leaves + from) >> height, from >> height << height, 1 << height);
    return found;
  }

  private void search(int node, int start, int width) {
    double mostPriority =
        topPriority[node]
            * (start < pastEdge ? edgeBonus : 1)
            * (greatestEnd[node] >= endLimit ? edgeBonus : 1);
    if (mostPriority <= foundPriority
        || leastEnd[node] > endLimit
        || leastSize[node] > sizeLimit
        || start >= to
        || start + width <= from) {
      return;
    }
    if (width == 1) {
      found = start;
      foundPriority = mostPriority;
      return;
    }
    int half = width / 2;
    int likelier = topPriority[2 * node] >= topPriority[2 * node + 1] ? 0 : 1;
    search(2 * node + likelier, start + likelier * half, half);
    search(2 * node + 1 - likelier, start + (1 - likelier) * half, half);
  }
}
