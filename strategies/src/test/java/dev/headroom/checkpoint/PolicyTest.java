package dev.headroom.checkpoint;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;
import static org.assertj.core.api.Assertions.catchThrowableOfType;

import dev.headroom.api.ByteSize;
import dev.headroom.api.OutOfBudgetException;
import dev.headroom.checkpoint.Step.Op;
import java.util.List;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

class PolicyTest {
  private static final List<CheckpointPolicy> POLICIES =
      Stream.concat(
              CheckpointPolicy.all().stream(),
              Stream.of("every:3", "every:100", "dynamic:1", "dynamic:.5")
                  .map(CheckpointPolicy::named))
          .toList();

  private static Schedule plan(String policy, Chain chain, long budget) {
    return Schedule.plan(CheckpointPolicy.named(policy), chain, new ByteSize(budget));
  }

  private static List<Integer> stagesOf(Schedule schedule, Op op) {
    return schedule.steps().stream().filter(step -> step.op() == op).map(Step::stage).toList();
  }

  @Test
  void anIndependentCheckerAcceptsEverySchedule() {
    for (int seed = 0; seed < 120; seed++) {
      Chain chain = Chains.random(seed, 1 + seed % 23);
      long budget = Chains.peakKeepingAll(chain) * (2 + seed % 10) / 10;
      for (CheckpointPolicy policy : POLICIES) {
        Schedule schedule = policy.schedule(chain, budget);
        assertThat(Checker.of(chain, schedule.steps()))
            .as("%s, seed %d", policy.name(), seed)
            .isEqualTo(new Checker(schedule.peakBytes(), schedule.forwardCost()));
      }
    }
  }

  @Test
  void theBudgetThatARefusalNamesIsEnoughAndAByteLessIsNot() {
    for (int seed = 0; seed < 60; seed++) {
      Chain chain = Chains.random(seed, 2 + seed % 15);
      for (CheckpointPolicy policy : POLICIES) {
        long least =
            catchThrowableOfType(OutOfBudgetException.class, () -> plan(policy.name(), chain, 0))
                .sufficientBytes()
                .orElseThrow();
        assertThat(plan(policy.name(), chain, least).peakBytes()).isEqualTo(least);
        assertThatThrownBy(
                () -> plan(policy.name(), chain, least - 1), "%s, seed %d", policy.name(), seed)
            .hasMessageContaining(least + " bytes");
      }
    }
  }

  @Test
  void aPassWorkedOutOnPaper() {
    Chain chain =
        Chain.builder().stage("a", 1, 10, 100).stage("b", 2, 20, 200).stage("c", 4, 5, 50).build();
    Schedule none = plan("none", chain, 1000);
    assertThat(none.steps().toString())
        .isEqualTo(
            "[record 1, record 2, record 3, drop 3, backward 3, drop 2, backward 2, drop 1, backward 1]");
    assertThat(none.bytesByStep()).containsExactly(110, 330, 385, 385, 405, 350, 340, 120, 110);
    Schedule basic = plan("basic", chain, 1000);
    assertThat(basic.peakBytes()).isEqualTo(250);
    assertThat(basic.forwardCost()).isEqualTo(10);
    assertThat(basic.recomputedStages()).isEqualTo(2);
    assertThat(basic.extraWork()).isEqualTo(3 / 7.0);
  }

  @ParameterizedTest
  @CsvSource({"basic,1", "standard,2", "aggressive,4", "extreme,8", "Every: 5,5"})
  void periodicPoliciesKeepEverySoManyOutputs(String name, int interval) {
    Schedule schedule = plan(name, Chains.uniform(25, 1, 1, 1), 100);
    List<Step> forward =
        schedule.steps().subList(0, schedule.steps().indexOf(new Step(Op.RECORD, 25)));
    int lastCheckpoint = 24 / interval * interval;
    for (int i = 1; i <= lastCheckpoint; i++) {
      assertThat(forward.contains(new Step(Op.DROP, i))).isEqualTo(i % interval != 0);
      assertThat(OnlinePolicy.named(name).keeps(i, 0, 0)).isEqualTo(i % interval == 0);
    }
    assertThat(schedule.recomputedStages()).isEqualTo(lastCheckpoint);
    assertThat(stagesOf(schedule, Op.SPILL_OUTPUT))
        .isEqualTo(interval == 8 ? List.of(8, 16) : List.of());
  }

  @Test
  void sqrtHoldsAboutTheRootOfTheChain() {
    Schedule schedule = plan("sqrt", Chains.uniform(400, 1, 1, 0), 400);
    assertThat(schedule.peakBytes()).isBetween(40L, 42L);
    OnlinePolicy online = OnlinePolicy.named("sqrt");
    assertThat(IntStream.rangeClosed(1, 400).filter(i -> online.keeps(i, 0, 0))).hasSize(20);
  }

  @Test
  void dynamicGivesUpWhatIsCheapestForItsSizeOnceThePressureIsHigh() {
    Chain chain =
        Chain.builder()
            .stage("dear", 50, 0, 100)
            .stage("cheap for its size", 20, 0, 200)
            .stage("cheap but small", 10, 0, 50)
            .stage("last", 1, 0, 450)
            .build();
    assertThat(plan("dynamic", chain, 1000).recomputedStages()).isZero();
    assertThat(stagesOf(plan("dynamic", chain, 999), Op.FORWARD)).containsExactly(2);
    assertThat(stagesOf(plan("dynamic:0.55", chain, 1000), Op.FORWARD)).containsExactly(2, 3);
    assertThat(OnlinePolicy.named("dynamic").keeps(7, 800, 1000)).isTrue();
    assertThat(OnlinePolicy.named("dynamic").keeps(7, 801, 1000)).isFalse();
  }

  @Test
  void autoOffloadsOverAFastLinkRecomputesOverASlowOneAndMixesBetween() {
    Chain chain = Chains.uniform(40, 1, 10, 100);
    Schedule fast = plan("auto", chain.withLinkRates(1000, 1000), 1000);
    assertThat(fast.recomputedStages()).isZero();
    Schedule slow = plan("auto", chain.withLinkRates(0.1, 0.1), 1000);
    assertThat(slow.offloadedBytes()).isZero();
    Schedule mixed = plan("auto", chain.withLinkRates(50, 50), 1000);
    assertThat(mixed.recomputedStages()).isBetween(1L, slow.recomputedStages() - 10);
    assertThat(mixed.offloadedBytes()).isBetween(1L, fast.offloadedBytes() - 500);
    assertThat(plan("auto", chain.withLinkRates(50, 50), 5000).steps())
        .isEqualTo(plan("none", chain, 5000).steps());
  }

  @Test
  void fetchesStartEarlyWhereThereIsRoom() {
    List<Step> steps = plan("offload", Chains.uniform(8, 1, 10, 100), 1000).steps();
    assertThat(steps.indexOf(new Step(Op.FETCH_RECORD, 3)))
        .isBetween(
            steps.indexOf(new Step(Op.BACKWARD, 6)), steps.indexOf(new Step(Op.BACKWARD, 5)));
  }

  @ParameterizedTest
  @CsvSource(
      delimiter = '|',
      value = {
        "best|choose from aggressive, auto, basic, dynamic, every, extreme, none, offload, optimal, sqrt, standard",
        "every:0|from 1 up",
        "every:|from 1 up",
        "every:99999999999|from 1 up",
        "dynamic:80|up to 1",
        "dynamic:NaN|up to 1",
        "sqrt:2|takes no argument"
      })
  void aBadNameSaysWhatWouldDo(String name, String message) {
    assertThatThrownBy(() -> CheckpointPolicy.named(name))
        .isInstanceOf(IllegalArgumentException.class)
        .hasMessageContaining(message);
  }

  @Test
  void anImpossibleOrUnfinishedScheduleIsRefused() {
    Chain chain = Chains.uniform(2, 1, 1, 1);
    assertThatThrownBy(() -> Schedule.builder(chain).add(Op.RECORD, 2))
        .hasMessageContaining("'record 2'")
        .hasMessageContaining("input");
    Schedule.Builder builder =
        Schedule.builder(chain).add(Op.FORWARD, 1).add(Op.RECORD, 2).add(Op.BACKWARD, 2);
    assertThatThrownBy(() -> builder.add(Op.BACKWARD, 1)).hasMessageContaining("record is not");
    assertThatThrownBy(builder::build).hasMessageContaining("'backward 1'");
    assertThatThrownBy(() -> OnlinePolicy.named("optimal")).hasMessageContaining("whole chain");
  }
}
