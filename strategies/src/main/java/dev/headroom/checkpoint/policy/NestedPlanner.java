package dev.headroom.checkpoint.policy;

import static dev.headroom.checkpoint.Step.Op.DROP;
import static dev.headroom.checkpoint.Step.Op.FORWARD;
import static dev.headroom.checkpoint.Step.Op.RECORD;

import dev.headroom.checkpoint.Chain;
import dev.headroom.checkpoint.Schedule;
import java.util.ArrayDeque;
import java.util.Deque;
import java.util.List;
import org.jspecify.annotations.Nullable;

/**
 * Finds the cheapest nested schedule by dynamic programming over segments. In a nested schedule, an
 * output that is kept stays until the backward pass that reads it. So a segment starts in one of
 * two ways: it records its first stage and goes on with the rest; or it runs forward to a
 * checkpoint, does the stages after that, and then those before. The class is that of Beaumont et
 * al., "Optimal checkpointing for heterogeneous chains", 2019.
 *
 * <p>The result is exact unless a {@link Frontier} has to be thinned or the chain passes {@link
 * #MOST_STAGES_IN_FULL}. The least memory is always exact.
 */
final class NestedPlanner {
  /** Beyond this, long segments are studied only if they end on a grid. */
  private static final int MOST_STAGES_IN_FULL = 128;

  private static final int GRID_LINES = 64;

  /** About how many points are looked at in all. It bounds the time, and the memory. */
  private static final long POINTS_IN_FULL = 8_000_000;

  private static final int POINTS_ON_GRID = 96;

  /** The segments that end the chain are few, and hold most of the choices. */
  private static final int FINER_AT_THE_END = 16;

  /** How far past its size a frontier may grow while it is made. */
  private static final int GROWTH = 3;

  private final Chain chain;
  private final Needs needs;
  private final LeastMemory least;
  private final long budget;
  private final int grid;
  private final int mostPoints;

  /** By last stage, then by length; a segment that is not here has its leanest schedule alone. */
  private final @Nullable Frontier[][] frontiers;

  private Frontier best = new Frontier(1);
  private Frontier spare = new Frontier(1);
  private final Frontier candidate = new Frontier(1);

  private NestedPlanner(Chain chain, long budgetBytes) {
    this.chain = chain;
    needs = new Needs(chain);
    least = new LeastMemory(needs);
    long n = chain.length();
    budget = Math.max(budgetBytes, least.bytes(1, chain.length()));
    grid = n <= MOST_STAGES_IN_FULL ? 1 : Math.ceilDiv(chain.length(), GRID_LINES);
    mostPoints = grid == 1 ? (int) (POINTS_IN_FULL / (1 + n * n * n / 6)) : POINTS_ON_GRID;
    frontiers = new Frontier[chain.length() + 1][];
  }

  /** The cheapest schedule within a budget, or within the least memory if that is more. */
  static Schedule plan(Chain chain, long budgetBytes) {
    NestedPlanner planner = new NestedPlanner(chain, Math.min(budgetBytes, Long.MAX_VALUE - 1));
    planner.tabulate();
    return planner.schedule();
  }

  private void tabulate() {
    for (int last = 1; last <= needs.length; last++) {
      int longest = longestStudied(last);
      frontiers[last] = new Frontier[longest + 1];
      frontiers[last][0] = Frontier.FREE;
      for (int first = last; first > last - longest; first--) {
        frontiers[last][last - first + 1] = study(first, last);
      }
    }
  }

  private int longestStudied(int last) {
    return last == needs.length || last % grid == 0 ? last : Math.min(last, grid);
  }

  private Frontier frontier(int first, int last) {
    int length = last - first + 1;
    Frontier studied = length < frontiers[last].length ? frontiers[last][length] : null;
    return studied != null
        ? studied
        : Frontier.of(least.bytes(first, last), least.extraCost(first, last));
  }

  private Frontier study(int first, int last) {
    int most = last == needs.length ? FINER_AT_THE_END * mostPoints : mostPoints;
    best.size = 0;
    best.add(least.bytes(first, last), least.extraCost(first, last));
    consider(
        frontier(first + 1, last),
        needs.recorded[first],
        Frontier.FREE,
        needs.toRecord(first, last),
        0);
    long passing = 0;
    for (int kept = first; kept < last && passing <= budget; kept++) {
      passing = Math.max(passing, needs.toForward(first, kept, last));
      if (kept - first < longestStudied(kept)) {
        consider(
            frontier(kept + 1, last),
            needs.output[kept],
            frontier(first, kept),
            passing,
            needs.cost(first, kept));
      }
      if (best.size > GROWTH * most) {
        best = best.thinned(most);
      }
    }
    return best.thinned(most);
  }

  private void consider(Frontier after, long held, Frontier before, long floor, double cost) {
    // Past the point where the best so far is as cheap as this way can get, it has nothing to add.
    double cheapest = cost + after.leastCost() + before.leastCost();
    int beaten = best.size;
    while (beaten > 0 && best.costs[beaten - 1] <= cheapest) {
      beaten--;
    }
    long useful = beaten == best.size ? budget : Math.min(budget, best.bytes[beaten] - 1);
    candidate.setToSequence(after, held, before, floor, cost, useful);
    if (candidate.size > 0) {
      Frontier merged = spare;
      merged.setToBestOf(best, candidate);
      spare = best;
      best = merged;
    }
  }

  /** Segments that are still to be written down, and the backward passes that wait for them. */
  private sealed interface Task {}

  private record Segment(int first, int last, long budget) implements Task {}

  private record Backward(int stage) implements Task {}

  /**
   * Chooses again from the top, with the memory that is really left, which only improves on the
   * table.
   */
  private Schedule schedule() {
    Schedule.Builder steps = Schedule.builder(chain);
    Deque<Task> tasks = new ArrayDeque<>(List.of(new Segment(1, needs.length, budget)));
    while (!tasks.isEmpty()) {
      switch (tasks.pop()) {
        case Backward(int stage) -> Choices.backward(steps, stage);
        case Segment segment -> start(segment, steps, tasks);
      }
    }
    return steps.build();
  }

  private void start(Segment segment, Schedule.Builder steps, Deque<Task> tasks) {
    int first = segment.first();
    int last = segment.last();
    int kept = bestCheckpoint(first, last, segment.budget());
    if (kept == 0) {
      steps.add(RECORD, first);
      tasks.push(new Backward(first));
      if (first == last) {
        steps.add(DROP, last);
      } else {
        tasks.push(new Segment(first + 1, last, segment.budget() - needs.recorded[first]));
      }
      return;
    }
    steps.add(FORWARD, first);
    for (int i = first + 1; i <= kept; i++) {
      steps.add(FORWARD, i).add(DROP, i - 1);
    }
    tasks.push(new Segment(first, kept, segment.budget()));
    tasks.push(new Segment(kept + 1, last, segment.budget() - needs.output[kept]));
  }

  /** The output to run forward to, or 0 if it is best to record the first stage. */
  private int bestCheckpoint(int first, int last, long bytes) {
    double cheapest =
        needs.toRecord(first, last) <= bytes
            ? frontier(first + 1, last).costWithin(bytes - needs.recorded[first])
            : Double.POSITIVE_INFINITY;
    int choice = 0;
    for (int kept = first; kept < last && needs.toForward(first, kept, last) <= bytes; kept++) {
      double cost =
          needs.cost(first, kept)
              + frontier(kept + 1, last).costWithin(bytes - needs.output[kept])
              + frontier(first, kept).costWithin(bytes);
      if (cost < cheapest) {
        cheapest = cost;
        choice = kept;
      }
    }
    return choice;
  }
}
