package dev.headroom;

import static org.assertj.core.api.Assertions.assertThat;

import dev.headroom.MemoryBudgets.Offer;
import dev.headroom.api.Budget;
import dev.headroom.api.ByteSize;
import dev.headroom.api.DeviceInfo;
import dev.headroom.api.DeviceInfo.Kind;
import java.util.Collections;
import java.util.List;
import java.util.OptionalLong;
import org.jspecify.annotations.Nullable;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

class MemoryBudgetsTest {
  private static final long GIB = 1L << 30;
  private static final MachineMemory MACHINE = new MachineMemory(100 * GIB, 100 * GIB, 25 * GIB);
  private static final Offer CPU = new Offer(info(Kind.CPU, 100), OptionalLong.empty());
  private static final Offer INTEGRATED =
      new Offer(info(Kind.GPU, 93).asIntegrated(), OptionalLong.of(GIB));
  private static final Offer CARD = new Offer(info(Kind.GPU, 24), OptionalLong.of(20 * GIB));

  @ParameterizedTest
  @CsvSource({
    // processes, devices, GiB of heap, device budget, host budget
    "1, 1, 25, , ",
    "1, 1, 75, , ",
    "1, 4, 25, , ",
    "2, 1, 25, , ",
    "3, 2, 25, , ",
    "8, 1, 3, , ",
    "1, 1, 25, 50%, ",
    "1, 3, 25, 15GiB, ",
    "2, 1, 25, 15GiB, ",
    "1, 1, 25, , 40%",
    "1, 3, 25, , 1GiB",
    "2, 1, 25, , 10GiB"
  })
  void budgetsAndHeapsLeaveATenthOfTheMachine(
      int processes, int devices, long heap, @Nullable String device, @Nullable String host) {
    for (Offer offer : List.of(CPU, INTEGRATED)) {
      MemoryBudgets budgets =
          new MemoryBudgets(
              new MachineMemory(100 * GIB, 100 * GIB, heap * GIB),
              processes,
              Collections.nCopies(devices, offer),
              device == null ? null : Budget.parse(device),
              host == null ? null : Budget.parse(host));
      long onDevices = devices * budgets.deviceBytes(offer);

      assertThat(processes * (onDevices + budgets.hostBytes() + heap * GIB))
          .isBetween(89 * GIB, 90 * GIB);
      if (host == null) {
        assertThat(budgets.hostBytes()).isGreaterThan(onDevices / 4);
      }
    }
  }

  @Test
  void aDiscreteCardTakesNothingFromTheHostTier() {
    MemoryBudgets alone = defaults(MACHINE, 1, CARD);
    MemoryBudgets mixed = defaults(MACHINE, 1, CARD, INTEGRATED);

    assertThat(alone.deviceBytes(CARD)).isEqualTo(18 * GIB).isEqualTo(mixed.deviceBytes(CARD));
    assertThat(alone.hostBytes()).isEqualTo(75 * GIB / 2);
    assertThat(mixed.hostBytes()).isEqualTo(defaults(MACHINE, 1, INTEGRATED).hostBytes());
  }

  @Test
  void whatOthersHoldOfTheMachineOrTheContainerIsLeftToThem() {
    Offer inContainer = new Offer(CPU.info(), OptionalLong.of(50 * GIB));
    MemoryBudgets machine = defaults(MACHINE.withAtMost(50 * GIB), 1, CPU);
    MemoryBudgets container = defaults(MACHINE, 1, inContainer);

    assertThat(machine.deviceBytes(CPU) + machine.hostBytes()).isEqualTo(45 * GIB);
    assertThat(container.deviceBytes(inContainer) + container.hostBytes()).isEqualTo(45 * GIB);
  }

  @Test
  void aBusyMachineStillHasAUsefulHostTier() {
    MachineMemory laptop = new MachineMemory(16 * GIB, 4 * GIB, 4 * GIB);
    MemoryBudgets budgets = new MemoryBudgets(laptop, 1, List.of(CPU), new ByteSize(GIB / 4), null);

    assertThat(budgets.hostBytes()).isEqualTo(2 * GIB);
  }

  @Test
  void processesDivideTheLimitOfASmallIntegratedGpu() {
    Offer small = new Offer(info(Kind.GPU, 10).asIntegrated(), OptionalLong.empty());

    assertThat(defaults(MACHINE, 2, small).deviceBytes(small)).isEqualTo(9 * GIB / 2);
  }

  @Test
  void bothTiersStayUsableWhenHeapsOrAGivenBudgetTakeEverything() {
    MemoryBudgets fourHeaps = defaults(MACHINE, 4, CPU);
    Budget all = Budget.ofPercent(100);
    Budget endless = new ByteSize(Long.MAX_VALUE);

    assertThat(4 * (fourHeaps.deviceBytes(CPU) + fourHeaps.hostBytes())).isEqualTo(10 * GIB);
    assertThat(new MemoryBudgets(MACHINE, 1, List.of(CPU), null, all).deviceBytes(CPU))
        .isEqualTo(3 * GIB);
    assertThat(new MemoryBudgets(MACHINE, 1, List.of(CPU, CPU), endless, null).hostBytes())
        .isEqualTo(3 * GIB);
  }

  private static MemoryBudgets defaults(MachineMemory machine, int processes, Offer... devices) {
    return new MemoryBudgets(machine, processes, List.of(devices), null, null);
  }

  private static DeviceInfo info(Kind kind, long gibibytes) {
    return new DeviceInfo("any", 0, "device", kind, gibibytes * GIB);
  }
}
