package dev.headroom.topology.internal.assignment;

import static org.assertj.core.api.Assertions.assertThat;

import dev.headroom.topology.internal.assignment.Problem.Flow;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.SplittableRandom;
import org.junit.jupiter.api.Test;

class SearchTest {
  private static final int CASES = Integer.getInteger("headroom.seeds", 100);

  /** Links that differ tenfold, and budgets from barely enough to ample. */
  private static Problem problem(SplittableRandom random, int items, int devices) {
    long[] sizes = random.longs(items, 1, 1000).toArray();
    double share = Arrays.stream(sizes).sum() * random.nextDouble(1.02, 1.8) / devices;
    long[] budgets = random.doubles(devices, 0.8, 1.2).mapToLong(x -> (long) (x * share)).toArray();
    double[][] latency = new double[devices][devices];
    double[][] perByte = new double[devices][devices];
    for (int from = 0; from < devices; from++) {
      for (int to = 0; to < devices; to++) {
        latency[from][to] = from == to ? 0 : random.nextDouble(10, 100);
        perByte[from][to] = from == to ? 0 : random.nextDouble(1, 10);
      }
    }
    Problem.Machine machine = new Problem.Machine(budgets, latency, perByte);
    double[][] own = new double[items][devices];
    List<Flow> flows = new ArrayList<>();
    for (int item = 0; item < items; item++) {
      int user = random.nextInt(devices);
      double times = random.nextBoolean() ? 0 : random.nextDouble(10);
      for (int holder = 0; holder < devices; holder++) {
        own[item][holder] = machine.seconds(holder, user, times, times * sizes[item]);
      }
      for (int count = random.nextInt(3); count > 0; count--) {
        double copies = random.nextDouble(10);
        int to = (item + random.nextInt(1, items)) % items;
        flows.add(new Flow(item, to, copies, copies * random.nextInt(1000)));
      }
    }
    return new Problem(machine, sizes, own, flows);
  }

  private static boolean fits(Problem problem, int[] assignment) {
    for (long room : problem.roomAfter(assignment)) {
      if (room < 0) {
        return false;
      }
    }
    return true;
  }

  /** Counts through every assignment. Infinite if none fits. */
  private static double exhaustive(Problem problem) {
    int[] assignment = new int[problem.items()];
    double lowest = Double.POSITIVE_INFINITY;
    for (int carry = 0; carry < assignment.length; ) {
      lowest = fits(problem, assignment) ? Math.min(lowest, problem.cost(assignment)) : lowest;
      for (carry = 0;
          carry < assignment.length && ++assignment[carry] == problem.devices;
          carry++) {
        assignment[carry] = 0;
      }
    }
    return lowest;
  }

  @Test
  void smallCasesAreWithinFivePercentOfExhaustiveSearch() {
    int impossible = 0;
    List<Double> withoutExactSearch = new ArrayList<>();
    for (int seed = 0; seed < CASES; seed++) {
      SplittableRandom random = new SplittableRandom(seed);
      int devices = random.nextInt(2, 5);
      Problem problem = problem(random, random.nextInt(4, 9) + 2 * (4 - devices), devices);
      double best = exhaustive(problem);

      Search.Result result = Search.run(problem);

      assertThat(result.isProven()).as("seed %d", seed).isTrue();
      if (best == Double.POSITIVE_INFINITY) {
        assertThat(result.assignment()).as("seed %d", seed).isNull();
        impossible++;
        continue;
      }
      assertThat(fits(problem, result.assignment())).as("seed %d", seed).isTrue();
      assertThat(problem.cost(result.assignment()))
          .as("seed %d", seed)
          .isBetween(best, 1.05 * best);
      int[] rough = Search.approximate(problem);
      if (rough != null && best > 0) {
        withoutExactSearch.add(problem.cost(rough) / best);
      }
    }
    assertThat(impossible).isBetween(1, CASES / 4);
    // Larger problems have only this part of the search.
    assertThat(withoutExactSearch.stream().mapToDouble(ratio -> ratio).average().orElseThrow())
        .isLessThan(1.05);
  }

  @Test
  void largeCasesKeepTheBudgetsAndBeatGreedyPlacement() {
    for (int seed = 0; seed < 4; seed++) {
      Problem problem = problem(new SplittableRandom(seed), 400, 8);

      int[] found = Search.run(problem).assignment();

      assertThat(fits(problem, found)).isTrue();
      assertThat(problem.cost(found)).isLessThan(0.7 * problem.cost(Greedy.best(problem)));
    }
  }
}
