package dev.headroom.store.replay;

import static org.assertj.core.api.Assertions.assertThat;

import dev.headroom.Headroom;
import dev.headroom.Scope;
import dev.headroom.api.ByteSize;
import dev.headroom.api.DeviceStream;
import dev.headroom.api.ElementType;
import dev.headroom.api.Lease;
import dev.headroom.api.Shape;
import dev.headroom.api.Tensor;
import dev.headroom.simulated.Counts;
import dev.headroom.simulated.SimulatedDevice;
import dev.headroom.store.LeaseRequest;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.Random;
import java.util.stream.LongStream;
import java.util.stream.Stream;
import org.junit.jupiter.api.Timeout;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.ValueSource;

/** What the driver sees of a step that repeats under pressure, through the exported API. */
@Timeout(value = 30, threadMode = Timeout.ThreadMode.SEPARATE_THREAD)
class SteadyStateTest {
  private static final int KIB = 1 << 10;

  /** Few enough that the step is planned at once, and so after the same lease in every run. */
  private static final int LAYERS = 12;

  private static final int SETTLING_STEPS = 16;

  /** Training: the activations are made anew in every step, and closed on the way back. */
  private static final class Training implements AutoCloseable {
    final SimulatedDevice device;
    final Headroom headroom;
    private final Scope scope;
    private final DeviceStream stream;
    private final List<Tensor> weights = new ArrayList<>();
    private final long[] activationBytes;

    Training(int seed, int percent, boolean virtualMemory) {
      Random random = new Random(seed);
      long[] weightBytes = random.longs(LAYERS, 200 * KIB, 3000 * KIB).toArray();
      activationBytes = random.longs(LAYERS, 100 * KIB, 2000 * KIB).toArray();
      long all = Arrays.stream(weightBytes).sum() + Arrays.stream(activationBytes).sum();
      device = SimulatedDevice.builder().virtualMemory(virtualMemory).build();
      headroom =
          Headroom.builder()
              .device(device)
              .deviceBudget(new ByteSize(all * percent / 100))
              .hostBudget(ByteSize.ofMebibytes(256))
              .open();
      scope = headroom.newScope("model");
      stream = device.newStream();
      for (long size : weightBytes) {
        weights.add(scope.tensor("w" + weights.size(), ElementType.UINT8, Shape.of(size)));
        launch(lease().write(weights.getLast()), weights.getLast());
      }
    }

    private LeaseRequest<Lease> lease() {
      return headroom.store().lease(stream);
    }

    private static void launch(LeaseRequest<Lease> request, Tensor changed) {
      try (Lease lease = request.acquire()) {
        lease.memory(changed);
      }
    }

    /** Returns the bytes that it moved, both ways. */
    long step() {
      Counts before = device.counts();
      List<Tensor> saved = new ArrayList<>();
      for (int layer = 0; layer < LAYERS; layer++) {
        Tensor output =
            scope.tensor("a" + layer, ElementType.UINT8, Shape.of(activationBytes[layer]));
        launch(
            lease()
                .read(weights.get(layer))
                .read(saved.subList(Math.max(0, layer - 1), layer))
                .write(output),
            output);
        saved.add(output);
      }
      for (Tensor weight : weights.reversed()) {
        try (Tensor activation = saved.removeLast()) {
          launch(lease().read(activation).update(weight), weight);
        }
      }
      Counts after = device.counts();
      return after.uploadedBytes()
          + after.downloadedBytes()
          - before.uploadedBytes()
          - before.downloadedBytes();
    }

    void settle() {
      for (int step = 0; step < SETTLING_STEPS; step++) {
        var _ = step();
      }
    }

    void assertSteady(long mostBytes) {
      Counts before = device.counts();
      List<Long> traffic = Stream.generate(this::step).limit(8).toList();

      assertThat(device.counts().memoryCalls())
          .as("calls for memory")
          .isEqualTo(before.memoryCalls());
      assertThat(device.counts().copiedBytes())
          .as("bytes copied on the device")
          .isEqualTo(before.copiedBytes());
      assertThat(traffic).as("each step's traffic").containsOnly(traffic.getFirst());
      assertThat(traffic.getFirst()).isBetween(1L, mostBytes);
    }

    @Override
    public void close() {
      try (device) {
        headroom.close();
        assertThat(device.counts().heldBytes()).isZero();
      }
    }
  }

  @ParameterizedTest
  @CsvSource({
    "1, 30, true",
    "2, 50, true",
    "3, 75, true",
    "4, 30, false",
    "5, 50, false",
    "6, 75, false"
  })
  void aRepeatedStepComesToDoNothingButItsTransfers(int seed, int percent, boolean virtualMemory) {
    try (Training training = new Training(seed, percent, virtualMemory)) {
      long atFirst = LongStream.generate(training::step).limit(2).max().orElseThrow();
      training.settle();

      // A plan may move a little more, where that lets transfers run beside kernels.
      training.assertSteady(atFirst + atFirst / 4);
    }
  }

  @ParameterizedTest
  @ValueSource(ints = {1, 2, 3})
  void aDepartureCostsTimeOnlyForAWhile(int seed) {
    try (Training training = new Training(seed, 50, true)) {
      training.settle();
      long planned = training.step();

      training.weights.forEach(weight -> Training.launch(training.lease().update(weight), weight));
      // If the departure has borrowed memory, the step is learnt and planned anew.
      training.settle();
      training.settle();

      training.assertSteady(planned + planned / 4);
    }
  }
}
