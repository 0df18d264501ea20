package dev.headroom.checkpoint;

import static org.assertj.core.api.Assertions.assertThat;

import dev.headroom.checkpoint.Step.Op;
import java.util.ArrayList;
import java.util.Collections;
import java.util.List;
import java.util.SplittableRandom;
import java.util.TreeMap;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

class OptimalTest {
  private static final CheckpointPolicy OPTIMAL = CheckpointPolicy.named("optimal");

  /** Every nested schedule of a segment whose input is held, written out. */
  private static List<List<Step>> nested(int first, int last) {
    List<List<Step>> all = new ArrayList<>();
    List<List<Step>> rests = first == last ? List.of(List.of()) : nested(first + 1, last);
    for (List<Step> rest : rests) {
      List<Step> steps = new ArrayList<>(List.of(new Step(Op.RECORD, first)));
      steps.addAll(rest);
      steps.addAll(List.of(new Step(Op.DROP, first), new Step(Op.BACKWARD, first)));
      all.add(steps);
    }
    List<Step> run = new ArrayList<>();
    for (int kept = first; kept < last; kept++) {
      run.add(new Step(Op.FORWARD, kept));
      if (kept > first) {
        run.add(new Step(Op.DROP, kept - 1));
      }
      for (List<Step> after : nested(kept + 1, last)) {
        for (List<Step> before : nested(first, kept)) {
          all.add(
              Stream.of(run, after, List.of(new Step(Op.DROP, kept)), before)
                  .flatMap(List::stream)
                  .toList());
        }
      }
    }
    return all;
  }

  @Test
  void equalsAnExhaustiveSearchAtEveryBudgetThatMatters() {
    for (int seed = 0; seed < 42; seed++) {
      Chain chain = Chains.random(seed, 1 + seed % 7);
      TreeMap<Long, Double> cheapest = new TreeMap<>();
      for (List<Step> steps : nested(1, chain.length())) {
        Checker checked = Checker.of(chain, steps);
        cheapest.merge(checked.peakBytes(), checked.forwardCost(), Math::min);
      }
      assertThat(OPTIMAL.schedule(chain, 0).peakBytes()).isEqualTo(cheapest.firstKey());
      for (long peak : cheapest.keySet()) {
        for (long budget : List.of(peak, Math.max(peak - 1, cheapest.firstKey()))) {
          Schedule schedule = OPTIMAL.schedule(chain, budget);
          assertThat(schedule.peakBytes()).isLessThanOrEqualTo(budget);
          assertThat(schedule.forwardCost())
              .as("seed %d, budget %d", seed, budget)
              .isEqualTo(Collections.min(cheapest.headMap(budget, true).values()));
        }
      }
    }
  }

  @ParameterizedTest
  @ValueSource(ints = {9, 30, 70, 150})
  void neverCostsMoreThanAnotherPolicyInThatPolicysOwnMemory(int length) {
    for (int seed = 0; seed < Math.max(1, 100 / length); seed++) {
      Chain chain = Chains.random(seed, length);
      long half = Chains.peakKeepingAll(chain) / 2;
      for (String name : List.of("none", "basic", "aggressive", "every:7", "sqrt", "dynamic")) {
        Schedule other = CheckpointPolicy.named(name).schedule(chain, half);
        Schedule schedule = OPTIMAL.schedule(chain, other.peakBytes());
        assertThat(Checker.of(chain, schedule.steps()).peakBytes())
            .isLessThanOrEqualTo(other.peakBytes());
        assertThat(schedule.forwardCost())
            .as("%s, seed %d", name, seed)
            .isLessThanOrEqualTo(other.forwardCost());
      }
    }
  }

  /** With outputs of no size, the best schedule solves a knapsack: which records to keep. */
  @ParameterizedTest
  @ValueSource(ints = {100, 200})
  void aLongChainIsPlannedAlmostExactly(int length) {
    SplittableRandom random = new SplittableRandom(length);
    Chain.Builder builder = Chain.builder();
    int room = 150 * length;
    double[] mostCostKept = new double[room + 1];
    for (int i = 1; i < length; i++) {
      int saved = random.nextInt(1, 1000);
      int cost = random.nextInt(1, 1000);
      builder.stage("s" + i, cost, 0, saved);
      for (int bytes = room; bytes >= saved; bytes--) {
        mostCostKept[bytes] = Math.max(mostCostKept[bytes], mostCostKept[bytes - saved] + cost);
      }
    }
    Chain chain = builder.stage("last", 0, 0, 1000).build();
    double least = 2 * chain.totalCost() - mostCostKept[room];
    assertThat(OPTIMAL.schedule(chain, room + 1000).forwardCost())
        .isBetween(least, least + chain.totalCost() / 200);
  }

  @Test
  void aLongChainIsPlannedInItsLeastMemory() {
    Chain chain = Chains.uniform(300, 1, 10, 100);
    Schedule schedule = OPTIMAL.schedule(chain, 0);
    assertThat(schedule.peakBytes()).isEqualTo(130);
    assertThat(schedule.recomputedStages()).isEqualTo(300 * 299 / 2);
  }
}
