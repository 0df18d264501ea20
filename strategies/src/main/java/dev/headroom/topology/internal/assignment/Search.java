package dev.headroom.topology.internal.assignment;

import java.util.Arrays;
import org.jspecify.annotations.Nullable;

/**
 * Finds a cheap assignment within the budgets. It joins items level by level, assigns the few that
 * remain, and improves the result as it parts them again. A small problem is then searched in full.
 */
public final class Search {
  /** Items and flows to look at on each level. */
  private static final long LEVEL_EFFORT = 500_000;

  private static final long EXACT_EFFORT = 5_000_000;

  /**
   * Beyond this, the exact search gets nowhere, and a greedy start seldom beats the level below.
   */
  private static final int FEW_ITEMS = 256;

  /**
   * What was found.
   *
   * @param assignment null if none keeps the budgets
   * @param isProven whether there is known to be no better one, or none at all
   */
  @SuppressWarnings("ArrayRecordComponent") // It is never compared.
  public record Result(int @Nullable [] assignment, boolean isProven) {}

  private Search() {}

  public static Result run(Problem problem) {
    int[] found = approximate(problem);
    if (problem.items() > FEW_ITEMS) {
      return new Result(found, false);
    }
    Result exact = new BranchAndBound(problem, found, EXACT_EFFORT).run();
    int[] better = exact.assignment();
    return better == null || Arrays.equals(better, found) || exact.isProven()
        ? exact
        : new Result(Annealing.improve(problem, better, LEVEL_EFFORT), false);
  }

  static int @Nullable [] approximate(Problem problem) {
    Coarsening level = new Coarsening(problem);
    // Each level is smaller by a share, so that there are few.
    int[] rough = level.smaller.items() < 0.8 * problem.items() ? approximate(level.smaller) : null;
    int[] start = rough == null ? null : level.expand(rough);
    if (start == null || problem.items() <= FEW_ITEMS) {
      int[] greedy = Greedy.best(problem);
      if (start == null || (greedy != null && problem.cost(greedy) < problem.cost(start))) {
        start = greedy;
      }
    }
    return start == null ? null : Annealing.improve(problem, start, LEVEL_EFFORT);
  }
}
