package dev.headroom.topology.internal.assignment;

import dev.headroom.topology.internal.assignment.Problem.Flow;
import java.util.Arrays;
import java.util.Comparator;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;

/**
 * A smaller problem, in which items that send much to each other are joined in pairs. Moving one
 * item at a time cannot shift a cluster, but moving a joined item can.
 */
final class Coarsening {
  /** Joined items stay so small that several fit on a device of the mean size. */
  private static final int ITEMS_PER_BUDGET = 4;

  final Problem smaller;
  private final int[] joinedAs;

  Coarsening(Problem problem) {
    joinedAs = problem.emptyAssignment();
    double meanBudget = Arrays.stream(problem.machine.budgets()).average().orElse(0);
    List<Flow> heaviestFirst =
        problem.flows.stream()
            .sorted(Comparator.comparingDouble(problem::weight).reversed())
            .toList();
    double[] heaviest = new double[problem.items()];
    int count = 0;
    for (Flow flow : heaviestFirst) {
      int one = flow.from();
      int other = flow.to();
      double weight = problem.weight(flow);
      heaviest[one] = Math.max(heaviest[one], weight);
      heaviest[other] = Math.max(heaviest[other], weight);
      if (joinedAs[one] == Problem.NOWHERE
          && joinedAs[other] == Problem.NOWHERE
          // An item whose real partner is taken waits for the next level.
          && 2 * weight >= Math.max(heaviest[one], heaviest[other])
          && problem.sizes[one] + problem.sizes[other] <= meanBudget / ITEMS_PER_BUDGET
          && regret(problem, one, other) <= weight) {
        joinedAs[one] = count;
        joinedAs[other] = count++;
      }
    }
    for (int item = 0; item < joinedAs.length; item++) {
      if (joinedAs[item] == Problem.NOWHERE) {
        joinedAs[item] = count++;
      }
    }
    smaller = join(problem, joinedAs, count);
  }

  /** What two items lose at least by being on the same device. */
  private static double regret(Problem problem, int one, int other) {
    double together = Double.POSITIVE_INFINITY;
    for (int device = 0; device < problem.devices; device++) {
      together =
          Math.min(together, problem.ownCosts[one][device] + problem.ownCosts[other][device]);
    }
    return together - problem.leastOwnCost(one) - problem.leastOwnCost(other);
  }

  private static Problem join(Problem problem, int[] joinedAs, int count) {
    long[] sizes = new long[count];
    double[][] ownCosts = new double[count][problem.devices];
    for (int item = 0; item < joinedAs.length; item++) {
      sizes[joinedAs[item]] += problem.sizes[item];
      for (int device = 0; device < problem.devices; device++) {
        ownCosts[joinedAs[item]][device] += problem.ownCosts[item][device];
      }
    }
    Map<Long, Flow> flows = new LinkedHashMap<>();
    for (Flow flow : problem.flows) {
      int from = joinedAs[flow.from()];
      int to = joinedAs[flow.to()];
      if (from != to) {
        flows.merge(
            (long) from * count + to,
            new Flow(from, to, flow.copies(), flow.bytes()),
            (a, b) -> new Flow(from, to, a.copies() + b.copies(), a.bytes() + b.bytes()));
      }
    }
    return new Problem(problem.machine, sizes, ownCosts, List.copyOf(flows.values()));
  }

  /** Turns an assignment of the smaller problem into one of the same cost for the original. */
  int[] expand(int[] assignment) {
    return Arrays.stream(joinedAs).map(joined -> assignment[joined]).toArray();
  }
}
