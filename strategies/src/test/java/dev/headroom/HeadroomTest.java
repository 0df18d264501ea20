package dev.headroom;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatIllegalArgumentException;
import static org.assertj.core.api.Assertions.assertThatIllegalStateException;
import static org.assertj.core.api.Assertions.assertThatThrownBy;
import static org.assertj.core.api.Assertions.catchThrowableOfType;

import dev.headroom.api.Backend;
import dev.headroom.api.BackendUnavailableException;
import dev.headroom.api.Budget;
import dev.headroom.api.ByteSize;
import dev.headroom.api.DataException;
import dev.headroom.api.Device;
import dev.headroom.api.DeviceException;
import dev.headroom.api.DeviceStream;
import dev.headroom.api.ElementType;
import dev.headroom.api.Lease;
import dev.headroom.api.OutOfBudgetException;
import dev.headroom.api.Shape;
import dev.headroom.api.Tensor;
import dev.headroom.backend.host.Host;
import dev.headroom.store.Sink;
import dev.headroom.store.StoreStatistics;
import dev.headroom.store.TensorOptions;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

class HeadroomTest {
  private static final Shape MEBIBYTE = Shape.of(1 << 20);

  private static Headroom.Builder small() {
    return Headroom.builder()
        .deviceBudget(ByteSize.ofMebibytes(1))
        .hostBudget(ByteSize.ofMebibytes(8));
  }

  @Test
  void theDefaultBudgetsFitInTheMachineTogether() {
    try (Headroom headroom = Headroom.builder().open()) {
      StoreStatistics statistics = headroom.store().statistics();
      assertThat(headroom.device().info().backend()).isEqualTo("host");
      long device = statistics.device().budgetBytes();
      long host = statistics.host().budgetBytes();
      assertThat(device + host + Runtime.getRuntime().maxMemory())
          .isLessThan(MachineMemory.now().totalBytes());
      assertThat(host).isGreaterThan(device / 4);
      assertThat(statistics.device().reservedBytes()).isZero();
    }
  }

  @Test
  void budgetsAreSharesOfTheDeviceAndLeaveWhatIsSetAside() {
    Backend card = Host.backend().withOptions(Map.of("memory", "100MiB"));
    try (Headroom headroom = Headroom.builder().backend(card).open()) {
      assertThat(headroom.pool().statistics().budgetBytes()).isEqualTo(90 << 20);
    }
    try (Headroom headroom =
        Headroom.builder()
            .backend(card)
            .deviceBudget(Budget.parse("10%"))
            .setAside(ByteSize.ofMebibytes(4))
            .open()) {
      Scope scope = headroom.newScope("s");
      DeviceStream stream = headroom.device().newStream();
      scope.buffer(6 << 20, stream);
      assertThatThrownBy(() -> scope.buffer(1, stream)).isInstanceOf(OutOfBudgetException.class);
    }
  }

  @Test
  void unknownNamesListWhatIsThere() {
    assertThatThrownBy(() -> small().backend("metal").open())
        .isInstanceOf(BackendUnavailableException.class)
        .hasMessageContainingAll("'metal'", "host");
    assertThatIllegalArgumentException()
        .isThrownBy(() -> small().eviction("fifo").open())
        .withMessageContaining("lru, schedule");
    small().backend(" HOST ").eviction("LRU").open().close();
  }

  @Test
  void unusableSettingsAreRefusedAtOpen(@TempDir Path folder) throws IOException {
    Path file = Files.createFile(folder.resolve("file"));
    assertThatThrownBy(() -> small().spillFolder(file).open())
        .isInstanceOf(DataException.class)
        .hasMessageContaining(file.toString());
    OutOfBudgetException failure =
        catchThrowableOfType(
            OutOfBudgetException.class, () -> small().hostBudget(new ByteSize(1)).open());
    small().hostBudget(new ByteSize(failure.sufficientBytes().orElseThrow())).open().close();
  }

  @Test
  void aScopesLimitCoversBuffersAndTensorsTogether() {
    try (Headroom headroom = small().open()) {
      Scope scope = headroom.newScopeWithTotalLimit("request", new ByteSize(3 << 19));
      Tensor tensor = scope.tensor("x", ElementType.UINT8, MEBIBYTE);
      scope.alias("y", tensor).close();
      DeviceStream stream = headroom.device().newStream();
      assertThatThrownBy(() -> scope.buffer(1 << 20, stream))
          .isInstanceOf(OutOfBudgetException.class)
          .hasMessageContaining("request");
      tensor.close();
      scope.buffer(1 << 20, stream);
      assertThatThrownBy(() -> scope.tensor("x", ElementType.UINT8, MEBIBYTE))
          .isInstanceOf(OutOfBudgetException.class);
      assertThat(scope.find("x")).isEmpty();
    }
  }

  @Test
  void closingAScopeFreesItsMemoryAndThenWhatIsAttached() {
    try (Headroom headroom = small().open()) {
      Scope scope = headroom.newScope("s");
      DeviceStream stream = headroom.device().newStream();
      scope.buffer(100, stream);
      Tensor tensor =
          scope
              .with(TensorOptions.defaults().withReadOnly(true))
              .tensor("x", ElementType.UINT8, Shape.of(100));
      headroom.store().lease(stream).read(tensor).acquire().close();
      List<Boolean> stillThere = new ArrayList<>();
      scope.attach(() -> stillThere.add(headroom.store().contains(tensor)));
      scope.close();
      scope.close();
      assertThat(stillThere).containsExactly(false);
      assertThat(headroom.pool().statistics().liveBytes()).isZero();
      assertThatIllegalStateException()
          .isThrownBy(() -> scope.tensor("y", ElementType.UINT8, MEBIBYTE));
    }
  }

  @Test
  void closingGivesEverythingBackToAnAdoptedDeviceEvenAfterAKernelFailed() {
    try (Device device = Host.backend().withOptions(Map.of("memory", "8MiB")).open(0)) {
      DeviceStream stream = device.newStream();
      Headroom headroom = small().device(device).open();
      Scope scope = headroom.newScope("s");
      Tensor tensor = scope.tensor("x", ElementType.UINT8, MEBIBYTE);
      try (Lease _ = headroom.store().lease(stream).update(tensor).acquire()) {
        Host.launch(stream, () -> Objects.checkIndex(1, 0));
      }
      assertThatThrownBy(() -> headroom.store().copyOut(tensor, Sink.of(new byte[1 << 20])).join())
          .hasCauseInstanceOf(DeviceException.class);
      headroom.close();
      headroom.close();
      assertThat(device.allocator().freeBytes()).hasValue(8 << 20);
      assertThatIllegalStateException().isThrownBy(() -> headroom.newScope("late"));
    }
  }
}
