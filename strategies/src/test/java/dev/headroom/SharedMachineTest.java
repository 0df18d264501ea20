package dev.headroom;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.withinPercentage;

import dev.headroom.api.ByteSize;
import dev.headroom.store.StoreStatistics;
import org.junit.jupiter.api.Test;

class SharedMachineTest {
  @Test
  void processesShareOutTheDefaultBudgets() {
    StoreStatistics alone = budgets(Headroom.builder());
    StoreStatistics quarter = budgets(Headroom.builder().processesOnMachine(4));
    // What is free changes from one moment to the next.
    assertThat(quarter.device().budgetBytes()).isLessThan(alone.device().budgetBytes() / 2);
    assertThat(4 * quarter.disk().budgetBytes())
        .isCloseTo(alone.disk().budgetBytes(), withinPercentage(30));
    assertThat(4 * (quarter.host().budgetBytes() + quarter.device().budgetBytes()))
        .isLessThan(MachineMemory.now().totalBytes());
  }

  @Test
  void aBudgetThatIsGivenIsNotDivided() {
    ByteSize size = ByteSize.parse("8MiB");
    StoreStatistics given =
        budgets(
            Headroom.builder()
                .processesOnMachine(4)
                .deviceBudget(size)
                .hostBudget(size)
                .diskBudget(size));
    assertThat(
            new long[] {
              given.device().budgetBytes(), given.host().budgetBytes(), given.disk().budgetBytes()
            })
        .containsOnly(size.bytes());
  }

  private static StoreStatistics budgets(Headroom.Builder builder) {
    try (Headroom headroom = builder.backend("host").open()) {
      return headroom.store().statistics();
    }
  }
}
