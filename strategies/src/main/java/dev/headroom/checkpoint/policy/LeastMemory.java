package dev.headroom.checkpoint.policy;

/** For every segment, exactly the least memory of a nested schedule, and what one such costs. */
final class LeastMemory {
  // Each table is kept by first and by last stage, so that the inner loop reads along rows.
  private final long[][] bytesFrom;
  private final long[][] bytesTo;
  private final double[][] costFrom;
  private final double[][] costTo;

  LeastMemory(Needs needs) {
    int n = needs.length;
    bytesFrom = new long[n + 1][];
    bytesTo = new long[n + 1][];
    costFrom = new double[n + 1][];
    costTo = new double[n + 1][];
    for (int i = 1; i <= n; i++) {
      bytesFrom[i] = new long[n - i + 1];
      costFrom[i] = new double[n - i + 1];
      // One longer, for the empty segment, which needs nothing.
      bytesTo[i] = new long[i + 2];
      costTo[i] = new double[i + 2];
    }
    for (int last = 1; last <= n; last++) {
      for (int first = last; first >= 1; first--) {
        solve(needs, first, last);
      }
    }
  }

  long bytes(int first, int last) {
    return bytesTo[last][first];
  }

  double extraCost(int first, int last) {
    return costTo[last][first];
  }

  private void solve(Needs needs, int first, int last) {
    long[] before = bytesFrom[first];
    long[] after = bytesTo[last];
    long least = Math.max(needs.toRecord(first, last), needs.recorded[first] + after[first + 1]);
    double cheapest = costTo[last][first + 1];
    long passing = 0;
    for (int kept = first; kept < last && passing <= least; kept++) {
      passing = Math.max(passing, needs.toForward(first, kept, last));
      long bytes =
          Math.max(passing, Math.max(needs.output[kept] + after[kept + 1], before[kept - first]));
      if (bytes <= least) {
        double cost =
            needs.cost(first, kept) + costTo[last][kept + 1] + costFrom[first][kept - first];
        if (bytes < least || cost < cheapest) {
          least = bytes;
          cheapest = cost;
        }
      }
    }
    before[last - first] = least;
    after[first] = least;
    costFrom[first][last - first] = cheapest;
    costTo[last][first] = cheapest;
  }
}
