package dev.headroom;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import dev.headroom.api.Backend;
import dev.headroom.api.BackendUnavailableException;
import dev.headroom.api.Budget;
import dev.headroom.api.ByteSize;
import dev.headroom.api.DeviceStream;
import dev.headroom.api.OutOfBudgetException;
import dev.headroom.backend.host.Host;
import java.util.List;
import java.util.Map;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.TimeUnit;
import org.junit.jupiter.api.Test;

class DeviceGroupTest {
  private static final int MIB = 1 << 20;

  private final Headroom.Builder builder =
      Headroom.builder().backend(Host.backend().withOptions(Map.of("devices", "3")));

  @Test
  void eachDeviceHasTheDeviceBudgetAndItsShareOfTheRest() {
    builder
        .deviceBudget(ByteSize.ofMebibytes(4))
        .hostBudget(ByteSize.ofMebibytes(6))
        .diskBudget(ByteSize.ofMebibytes(10));
    try (DeviceGroup group = builder.openGroup(List.of(2, 0))) {
      assertThat(group.runtimes()).extracting(r -> r.device().info().index()).containsExactly(2, 0);
      for (Headroom runtime : group.runtimes()) {
        assertThat(runtime.pool().statistics().budgetBytes()).isEqualTo(4 * MIB);
        assertThat(runtime.store().statistics().host().budgetBytes()).isEqualTo(3 * MIB);
        assertThat(runtime.store().statistics().disk().budgetBytes()).isEqualTo(5 * MIB);
      }
    }
  }

  @Test
  void defaultBudgetsOfCpusAddUpToNoMoreThanTheMachine() {
    try (DeviceGroup group = builder.openGroup(3)) {
      assertThat(
              group.runtimes().stream().mapToLong(r -> r.pool().statistics().budgetBytes()).sum())
          .isLessThan(group.runtime(0).device().info().totalBytes());
    }
  }

  @Test
  void defaultBudgetsOfCpusLeaveRoomForTheHostTiersAndTheHeap() {
    Backend three = Host.backend().withOptions(Map.of("devices", "3"));
    try (DeviceGroup group =
        Headroom.builder().backend(three).hostBudget(Budget.ofPercent(40)).openGroup(3)) {
      long budgets =
          group.runtimes().stream()
              .map(runtime -> runtime.store().statistics())
              .mapToLong(tiers -> tiers.device().budgetBytes() + tiers.host().budgetBytes())
              .sum();
      assertThat(budgets + Runtime.getRuntime().maxMemory())
          .isLessThan(MachineMemory.now().totalBytes());
    }
  }

  @Test
  void closesOnlyTheRuntimesThatItOpened() {
    DeviceGroup opened = builder.openGroup(2);
    DeviceGroup.of(opened.runtimes()).close();
    opened.runtime(1).newScope("still open");

    opened.close();
    opened.close();

    assertThatThrownBy(() -> opened.runtime(1).newScope("late"))
        .isInstanceOf(IllegalStateException.class);
  }

  @Test
  void refusesImpossibleGroups() {
    assertThatThrownBy(() -> builder.openGroup(4))
        .isInstanceOf(BackendUnavailableException.class)
        .hasMessageContaining("has only 3");
    assertThatThrownBy(() -> builder.openGroup(0)).hasMessageContaining("at least one");
    assertThatThrownBy(() -> builder.openGroup(List.of())).hasMessageContaining("at least one");
    assertThatThrownBy(() -> builder.openGroup(List.of(1, 1))).hasMessageContaining("twice");
    assertThatThrownBy(() -> builder.openGroup(List.of(0, 3))).hasMessageContaining("no device 3");
    try (Headroom one = builder.open()) {
      assertThatThrownBy(() -> DeviceGroup.of(List.of(one, one))).hasMessageContaining("share");
    }
    assertThatThrownBy(() -> builder.deviceIndex(1).openGroup(2))
        .isInstanceOf(IllegalStateException.class);
  }

  @Test
  void waitsOnOneDeviceOrOnAll() {
    try (DeviceGroup group = builder.openGroup(2)) {
      CompletableFuture<Void> gate = new CompletableFuture<>();
      DeviceStream stream = group.runtime(1).device().newStream();
      group.runtime(1).newScope("work").buffer(64, stream);
      Host.launch(stream, gate::join);

      group.synchronize(0);
      gate.completeOnTimeout(null, 30, TimeUnit.MILLISECONDS);
      group.synchronize();

      assertThat(gate).isDone();
    }
  }

  @Test
  void tooSmallAHostBudgetIsToldWhatAllDevicesNeed() {
    assertThatThrownBy(() -> builder.hostBudget(ByteSize.parse("100KiB")).openGroup(3))
        .isInstanceOf(OutOfBudgetException.class)
        .hasMessageContainingAll("each of 3 devices", "at least 192 KiB");

    builder.hostBudget(ByteSize.parse("192KiB")).openGroup(3).close();
  }
}
