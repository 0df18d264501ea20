package dev.headroom.topology.internal.assignment;

import java.util.Comparator;
import java.util.Objects;
import java.util.function.IntToDoubleFunction;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/** First assignments, made in one pass each. */
final class Greedy {
  private interface Score {
    double of(int item, int device, int[] assignment, long room);
  }

  private Greedy() {}

  /** The cheapest of a few, or null if none keeps the budgets. */
  static int @Nullable [] best(Problem problem) {
    int[] largestFirst = descending(problem, item -> problem.sizes[item]);
    int[] densestFirst =
        descending(problem, item -> problem.stake(item) / (problem.sizes[item] + 1));
    Score cheapest = (item, device, assignment, _) -> problem.costAt(item, device, assignment);
    return Stream.<int @Nullable []>of(
            place(problem, densestFirst, cheapest),
            place(problem, largestFirst, cheapest),
            // These two ignore cost, for budgets that leave little choice.
            place(problem, largestFirst, (_, _, _, room) -> room),
            place(problem, largestFirst, (_, _, _, _) -> 0))
        .filter(Objects::nonNull)
        .min(Comparator.comparingDouble(problem::cost))
        .orElse(null);
  }

  static int[] descending(Problem problem, IntToDoubleFunction key) {
    double[] keys = IntStream.range(0, problem.items()).mapToDouble(key).toArray();
    return IntStream.range(0, keys.length)
        .boxed()
        .sorted(Comparator.comparingDouble(item -> -keys[item]))
        .mapToInt(Integer::intValue)
        .toArray();
  }

  /** Gives each item the device with the lowest score, and of those the one with the most room. */
  private static int @Nullable [] place(Problem problem, int[] order, Score score) {
    int[] assignment = problem.emptyAssignment();
    long[] room = problem.machine.budgets().clone();
    for (int item : order) {
      int best = Problem.NOWHERE;
      double lowest = 0;
      for (int device = 0; device < problem.devices; device++) {
        if (room[device] >= problem.sizes[item]) {
          double value = score.of(item, device, assignment, room[device]);
          if (best == Problem.NOWHERE
              || value < lowest
              || (value == lowest && room[device] > room[best])) {
            best = device;
            lowest = value;
          }
        }
      }
      if (best == Problem.NOWHERE) {
        return null;
      }
      assignment[item] = best;
      room[best] -= problem.sizes[item];
    }
    return assignment;
  }
}
