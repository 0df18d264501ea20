package dev.headroom.topology.internal.assignment;

import org.jspecify.annotations.Nullable;

/** Tries every assignment that could beat the best one known, until its effort is spent. */
final class BranchAndBound {
  private final Problem problem;
  private final int[] order;

  /** The least that the items from each position of the order on can cost. */
  private final double[] leastRest;

  private final int[] assignment;
  private final long[] room;
  private int @Nullable [] best;
  private double lowest;
  private long effortLeft;

  BranchAndBound(Problem problem, int @Nullable [] known, long effort) {
    this.problem = problem;
    order = Greedy.descending(problem, item -> problem.sizes[item]);
    leastRest = new double[order.length + 1];
    for (int at = order.length - 1; at >= 0; at--) {
      leastRest[at] = leastRest[at + 1] + problem.leastOwnCost(order[at]);
    }
    assignment = problem.emptyAssignment();
    room = problem.machine.budgets().clone();
    best = known;
    lowest = known == null ? Double.POSITIVE_INFINITY : problem.cost(known);
    effortLeft = effort;
  }

  Search.Result run() {
    descend(0, 0);
    return new Search.Result(best, effortLeft > 0);
  }

  private void descend(int at, double cost) {
    if (cost + leastRest[at] >= lowest) {
      return;
    }
    if (at == order.length) {
      best = assignment.clone();
      lowest = cost;
      return;
    }
    int item = order[at];
    long size = problem.sizes[item];
    for (int device = 0; device < room.length && effortLeft > 0; device++) {
      effortLeft -= 1 + problem.flowsOf[item].length;
      if (room[device] >= size) {
        double added = problem.costAt(item, device, assignment);
        assignment[item] = device;
        room[device] -= size;
        descend(at + 1, cost + added);
        room[device] += size;
        assignment[item] = Problem.NOWHERE;
      }
    }
  }
}
