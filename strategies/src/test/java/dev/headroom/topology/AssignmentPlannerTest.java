package dev.headroom.topology;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;
import static org.assertj.core.api.Assertions.entry;
import static org.assertj.core.api.Assertions.within;

import dev.headroom.api.ByteSize;
import dev.headroom.api.LinkKind;
import dev.headroom.api.OutOfBudgetException;
import java.time.Duration;
import java.util.ArrayList;
import java.util.Collections;
import java.util.List;
import java.util.Random;
import java.util.stream.IntStream;
import java.util.stream.LongStream;
import org.junit.jupiter.api.Test;

class AssignmentPlannerTest {
  /** Towards a higher number 100 bytes a second, and back 10. A copy takes half a second more. */
  private static <K> AssignmentPlanner<K> planner(long... budgets) {
    Topology topology =
        Topology.of(
            budgets.length,
            (from, to) ->
                PeerLink.of(true, LinkKind.PCIE)
                    .measuredAt(from < to ? 100 : 10, Duration.ofMillis(500)));
    return new AssignmentPlanner<>(
        topology, LongStream.of(budgets).mapToObj(ByteSize::new).toList());
  }

  @Test
  void matchesACaseWorkedOutOnPaper() {
    // Only one fits on device 0. Fetching cold from 1 is 2 x (0.5 + 10), and hot 3 x that link.
    Assignment<String> plan =
        AssignmentPlannerTest.<String>planner(100, 200)
            .allocation("hot", 100, 0, 3)
            .allocation("cold", 100, 0, 2)
            .allocation("sink", 100)
            .transfer("hot", "sink", 50, 4)
            .plan();

    assertThat(plan.devices()).containsExactly(entry("hot", 0), entry("cold", 1), entry("sink", 1));
    assertThat(plan.transferSeconds()).isCloseTo(2 * 10.5 + 4 * (0.5 + 0.5), within(1e-9));
    assertThat(plan.bytesOn(1)).isEqualTo(200);
    assertThat(plan.isOptimal()).isTrue();
  }

  @Test
  void preferenceWithoutAccessesOnlyBreaksTies() {
    Assignment<String> plan =
        AssignmentPlannerTest.<String>planner(10, 10, 10)
            .allocation("free", 1, 2, 0)
            .allocation("anchor", 1, 1, 100)
            .allocation("pulled", 1, 2, 0)
            .transfer("anchor", "pulled", 1, 1)
            .plan();

    assertThat(plan.devices().values()).containsExactly(2, 1, 1);
    assertThat(plan.transferSeconds()).isZero();
  }

  @Test
  void findsAPackingThatNoGreedyPassDoes() {
    AssignmentPlanner<Integer> planner = planner(16, 16);
    long[] sizes = {7, 6, 6, 5, 4, 4};
    for (int item = 0; item < sizes.length; item++) {
      planner.allocation(item, sizes[item]);
    }

    assertThat(planner.plan().bytesOn(0)).isEqualTo(16);
  }

  @Test
  void saysWhyNothingFits() {
    assertThatThrownBy(() -> planner(10, 20).allocation("big", 21).plan())
        .isInstanceOf(OutOfBudgetException.class)
        .hasMessageContainingAll("'big' has 21 B", "largest budget is 20 B");
    assertThatThrownBy(
            () -> planner(10, 10).allocation(1, 9).allocation(2, 9).allocation(3, 9).plan())
        .hasMessageContaining("by at least 7 B");
    assertThatThrownBy(
            () -> planner(10, 10).allocation(1, 6).allocation(2, 6).allocation(3, 6).plan())
        .hasMessageStartingWith("There is no way to pack the 3 allocations");
  }

  @Test
  void refusesBadInput() {
    Topology unmeasured = Topology.of(2, (_, _) -> PeerLink.of(false, LinkKind.UNKNOWN));
    ByteSize some = new ByteSize(1);

    assertThatThrownBy(() -> new AssignmentPlanner<>(unmeasured, List.of(some, some)))
        .hasMessageContaining("measure");
    assertThatThrownBy(() -> new AssignmentPlanner<>(unmeasured, List.of(some)))
        .hasMessageContaining("budgets");
    assertThatThrownBy(() -> planner(1).allocation("a", 1).allocation("a", 1))
        .hasMessageContaining("twice");
    assertThatThrownBy(() -> planner(1).allocation("a", -1)).hasMessageContaining("-1");
    assertThatThrownBy(() -> planner(1).allocation("a", 1, 0, Double.NaN))
        .hasMessageContaining("frequency");
    assertThatThrownBy(() -> planner(1).allocation("a", 1, 1, 1))
        .isInstanceOf(IndexOutOfBoundsException.class);
    assertThatThrownBy(() -> planner(1).allocation("a", 1).transfer("a", "b", 1, 1))
        .hasMessageContaining("no allocation 'b'");
    assertThat(planner(0, Long.MAX_VALUE, Long.MAX_VALUE).plan().devices()).isEmpty();
  }

  @Test
  void keepsHiddenClustersTogetherAmongThousands() {
    int clusters = 64;
    int members = 32;
    Random random = new Random(1);
    AssignmentPlanner<Integer> planner =
        planner(LongStream.generate(() -> 3000).limit(8).toArray());
    List<Integer> names = new ArrayList<>(IntStream.range(0, clusters * members).boxed().toList());
    Collections.shuffle(names, random);
    names.forEach(name -> planner.allocation(name, 10));
    for (int name : names) {
      int first = name / members * members;
      planner.transfer(name, first + (name + 1) % members, 1000, 1);
      planner.transfer(name, first + random.nextInt(members), 1000, 1);
    }

    Assignment<Integer> plan = planner.plan();

    assertThat(IntStream.range(0, 8).mapToLong(plan::bytesOn)).allMatch(bytes -> bytes <= 3000);
    assertThat(plan.transferSeconds()).isZero();
    assertThat(planner.plan().devices()).isEqualTo(plan.devices());
  }

  @Test
  void plansAndTopologiesPrintWhatTheyHold() {
    assertThat(planner(10, 10).allocation("a", 7, 1, 0).plan().toString())
        .contains("allocations=1", "[0 B, 7 B]");
    assertThat(Topology.of(2, (from, _) -> PeerLink.of(from == 0, LinkKind.PCIE)).toString())
        .contains("0 to 1: PeerLink[peerAccess=true", "1 to 0: PeerLink[peerAccess=false");
  }
}
