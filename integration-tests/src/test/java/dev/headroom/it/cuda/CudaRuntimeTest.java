package dev.headroom.it.cuda;

import static dev.headroom.it.support.Run.TEXT;
import static dev.headroom.it.support.Run.TINY;
import static org.assertj.core.api.Assertions.assertThat;

import com.google.gson.JsonObject;
import dev.headroom.Headroom;
import dev.headroom.Scope;
import dev.headroom.api.ByteSize;
import dev.headroom.api.DeviceStream;
import dev.headroom.api.ElementType;
import dev.headroom.api.Lease;
import dev.headroom.api.Shape;
import dev.headroom.api.Tensor;
import dev.headroom.backend.cuda.Cuda;
import dev.headroom.cli.link.LinkRates;
import dev.headroom.it.support.Run;
import dev.headroom.store.Sink;
import dev.headroom.store.Source;
import dev.headroom.store.Store;
import java.nio.file.Path;
import java.util.Arrays;
import java.util.List;
import java.util.SplittableRandom;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

/** The whole runtime over the stand-in driver, which checks every call but runs no kernel. */
@Tag(StandInDriver.TAG)
class CudaRuntimeTest {
  @ParameterizedTest
  @ValueSource(strings = {"1MiB", "3MiB", "1GiB"})
  void trainingStaysWithinItsBudgetAsTheDriverCounts(String budget) {
    try (StandInDriver driver = StandInDriver.load()) {
      JsonObject result =
          Run.of("train --json --steps 3 --device-budget " + budget, TEXT, "--model", TINY).json();
      assertThat(result.get("backend").getAsString()).isEqualTo("cuda");
      assertThat(driver.calls("cuLaunchKernel")).isPositive();
      assertThat(driver.peakBytes(0))
          .isEqualTo(result.get("peak_device_bytes").getAsLong())
          .isLessThanOrEqualTo(ByteSize.parse(budget).bytes());
      assertThat(driver.peakPinnedBytes()).isEqualTo(result.get("peak_host_bytes").getAsLong());
      assertThat(driver.takeViolations()).isEmpty();
    }
  }

  @Test
  void tensorsComeBackWholeThroughEveryTier(@TempDir Path spill) {
    try (StandInDriver _ = StandInDriver.load();
        Headroom headroom =
            Headroom.builder()
                .backend("cuda")
                .deviceBudget(ByteSize.ofMebibytes(4))
                .hostBudget(ByteSize.ofMebibytes(4))
                .spillFolder(spill)
                .open()) {
      Store store = headroom.store();
      Scope scope = headroom.newScope("s");
      List<DeviceStream> streams =
          List.of(headroom.device().newStream(), headroom.device().newStream());
      int[] values = new SplittableRandom(1).ints(200_000).toArray();
      scope.tensor("start", ElementType.INT32, Shape.of(values.length), Source.of(values));
      for (int i = 0; i < 40; i++) {
        Tensor from = scope.tensors().get(i / 2);
        Tensor to = scope.tensor("t" + i, ElementType.INT32, from.shape());
        DeviceStream stream = streams.get(i % 2);
        try (Lease lease = store.lease(stream).read(from).write(to).acquire()) {
          headroom
              .device()
              .transfer()
              .copy(stream, lease.memory(from), 0, lease.memory(to), 0, from.byteSize());
        }
      }
      for (Tensor tensor : scope.tensors()) {
        int[] seen = new int[values.length];
        store.copyOut(tensor, Sink.of(seen)).join();
        assertThat(Arrays.mismatch(seen, values)).as(tensor.name()).isNegative();
      }
      assertThat(store.statistics().bytesFromDisk()).isPositive();
    }
  }

  @Test
  @Tag("long")
  void theLinkIsComparedWithJcuda() {
    try (StandInDriver driver = StandInDriver.load()) {
      assertThat(LinkRates.measure(Cuda.backend(), 0).lines().getLast())
          .endsWith("times the rate of JCuda");
      assertThat(driver.takeViolations()).isEmpty();
    }
  }
}
