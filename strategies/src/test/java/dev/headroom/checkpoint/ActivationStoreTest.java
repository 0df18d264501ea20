package dev.headroom.checkpoint;

import static dev.headroom.api.ElementType.UINT8;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import dev.headroom.Headroom;
import dev.headroom.api.ByteSize;
import dev.headroom.api.DeviceStream;
import dev.headroom.api.Shape;
import dev.headroom.api.Tensor;
import dev.headroom.api.Tier;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.NoSuchElementException;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.CopyOnWriteArrayList;
import java.util.concurrent.TimeUnit;
import java.util.function.Supplier;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.EnumSource;
import org.junit.jupiter.params.provider.ValueSource;

class ActivationStoreTest {
  private static final int SIZE = 64 << 10;
  private static final Shape SHAPE = Shape.of(SIZE);

  private Headroom headroom = ToyLayer.runtime(64 << 20);
  private DeviceStream stream = headroom.device().newStream();
  private ActivationStore activations;
  private final List<Integer> recomputed = new CopyOnWriteArrayList<>();
  private long nanos;

  @AfterEach
  void close() {
    activations.close();
    assertThat(headroom.store().tensors()).isEmpty();
    headroom.close();
  }

  private void shrinkDeviceTo(int activationCount) {
    headroom.close();
    headroom = ToyLayer.runtime((long) activationCount * SIZE);
    stream = headroom.device().newStream();
  }

  private ActivationStore.Builder builder(Preset preset) {
    return ActivationStore.builder(headroom)
        .preset(preset)
        .clock(() -> nanos)
        .recomputation(
            (key, previous) -> {
              recomputed.add(key.layer());
              return layer(key, List.of(previous));
            });
  }

  private Tensor layer(ActivationKey.Layer key, List<Tensor> inputs) {
    Tensor output = activations.tensor(key, UINT8, SHAPE);
    ToyLayer.mix(headroom.store(), stream, 1000 * key.microBatch() + key.layer(), inputs, output);
    return output;
  }

  /** Saves layers first to last of a rank, and returns a hold on the last. */
  private Activation forward(long microBatch, int rank, int first, int last, List<Tensor> inputs) {
    ActivationKey.Layer key = ActivationKey.of(first, microBatch, rank);
    Activation x = activations.save(key, layer(key, inputs));
    for (int layer = first + 1; layer <= last; layer++) {
      key = ActivationKey.of(layer, microBatch, rank);
      try (Activation previous = x) {
        x = activations.save(key, layer(key, List.of(previous.tensor())));
      }
    }
    return x;
  }

  private void forward(long microBatch, int layers) {
    forward(microBatch, 0, 0, layers - 1, List.of()).close();
  }

  private int hashOf(ActivationKey key) {
    try (Activation loaded = activations.load(key)) {
      return ToyLayer.hash(headroom.store(), loaded.tensor());
    }
  }

  /** Two ranks of ten layers each, one forward and then one backward, after three to warm up. */
  private List<Integer> pipeline(ActivationStore.Builder builder) {
    activations = builder.open();
    List<Integer> gradients = new ArrayList<>();
    for (int tick = 0; tick < 8 + 3; tick++) {
      if (tick < 8) {
        try (Activation sent = forward(tick, 0, 0, 9, List.of())) {
          forward(tick, 1, 10, 19, List.of(sent.tensor())).close();
        }
      }
      if (tick == 5) {
        activations.relieve();
      }
      if (tick >= 3) {
        gradients.add(backward(tick - 3));
        assertThat(activations.releaseBefore(tick - 2)).isEqualTo(20);
      }
    }
    assertThat(activations.statistics().bytes()).isZero();
    activations.close();
    return gradients;
  }

  private int backward(int microBatch) {
    Tensor gradient = activations.tensor(ActivationKey.of("gradient"), UINT8, SHAPE);
    for (int layer = 19; layer >= 0; layer--) {
      try (Activation x = activations.load(ActivationKey.of(layer, microBatch, layer / 10));
          Tensor later = gradient) {
        gradient = activations.tensor(ActivationKey.of("gradient"), UINT8, SHAPE);
        ToyLayer.mix(headroom.store(), stream, 0, List.of(x.tensor(), later), gradient);
      }
    }
    try (Tensor result = gradient) {
      return ToyLayer.hash(headroom.store(), result);
    }
  }

  @ParameterizedTest
  @ValueSource(ints = {1000, 8})
  void eightInterleavedMicroBatchesGiveTheSameGradientsUnderEveryPreset(int room) {
    shrinkDeviceTo(room);
    List<Integer> expected = pipeline(ActivationStore.builder(headroom).preset(Preset.BASIC));
    assertThat(expected).hasSize(8).doesNotHaveDuplicates();
    List<Long> recomputations = new ArrayList<>();
    for (Preset preset : Preset.values()) {
      assertThat(pipeline(builder(preset))).as(preset.name()).isEqualTo(expected);
      recomputations.add(activations.statistics().recomputations());
    }
    assertThat(recomputations).startsWith(0L).isSorted().doesNotHaveDuplicates();
  }

  @Test
  void countersMatchACaseWorkedOutOnPaper() {
    activations = builder(Preset.AGGRESSIVE).open();
    forward(0, 8);
    assertThat(activations.count()).isEqualTo(8);
    assertThat(activations.statistics().bytes()).as("layers 0 and 4").isEqualTo(2 * SIZE);
    assertThat(activations.statistics().peakBytes())
        .as("those, a layer and its input")
        .isEqualTo(4 * SIZE);
    Stream.of(7, 6, 5, 4, 1).forEach(layer -> hashOf(ActivationKey.of(layer, 0)));
    assertThat(recomputed).containsExactly(5, 6, 7, 1);
    ActivationStatistics counted = activations.statistics();
    assertThat(List.of(counted.hits(), counted.misses(), counted.recomputations()))
        .containsExactly(3L, 2L, 4L);
    assertThat(counted.bytes()).isEqualTo(6 * SIZE);
  }

  @Test
  void aLoadFindsItsActivationOnEachTier() {
    activations = builder(Preset.BASIC).open();
    forward(0, 1);
    int expected = hashOf(ActivationKey.of(0, 0));
    activations.relieve(Preset.STANDARD);
    assertThat(hashOf(ActivationKey.of(0, 0))).isEqualTo(expected);
    activations.relieve(Preset.AGGRESSIVE);
    assertThat(hashOf(ActivationKey.of(0, 0))).isEqualTo(expected);
    assertThat(Stream.of(Tier.values()).map(activations.statistics()::hits))
        .containsExactly(1L, 1L, 1L);
  }

  @Test
  void recomputedActivationsStayForThirtySecondsAfterTheirLastUse() {
    activations = builder(Preset.STANDARD).open();
    forward(0, 2);
    for (long seconds : new long[] {0, 29, 58}) {
      nanos = TimeUnit.SECONDS.toNanos(seconds);
      hashOf(ActivationKey.of(1, 0));
    }
    assertThat(recomputed).hasSize(1);
    nanos = TimeUnit.SECONDS.toNanos(88);
    assertThat(activations.statistics().bytes()).isEqualTo(SIZE);
    hashOf(ActivationKey.of(1, 0));
    assertThat(recomputed).hasSize(2);
  }

  @Test
  void aRecomputedActivationIsDiscardedAndNotCopiedWhenItsMemoryIsWanted() {
    activations = builder(Preset.STANDARD).open();
    forward(0, 2);
    int expected = hashOf(ActivationKey.of(1, 0));
    headroom.store().evictAll();
    assertThat(headroom.store().statistics().host().plainBytes()).isEqualTo(SIZE);
    try (Activation held = activations.load(ActivationKey.of(1, 0))) {
      headroom.store().evictAll();
      assertThat(ToyLayer.hash(headroom.store(), held.tensor())).isEqualTo(expected);
    }
    assertThat(recomputed).hasSize(2);
  }

  /** Layers 0, 2 and 4 are checkpoints, and 5 was recomputed. */
  @ParameterizedTest
  @CsvSource({"BASIC,1,0,1", "STANDARD,4,0,1", "AGGRESSIVE,4,3,1", "EXTREME,4,1,3"})
  void reliefGoesFurtherWithEachPresetAndTellsWhatItCosts(
      Preset level, int freed, int onDisk, int cost) {
    activations = builder(Preset.STANDARD).open();
    forward(0, 6);
    int expected = hashOf(ActivationKey.of(5, 0));
    long before = headroom.store().statistics().device().plainBytes();
    Relief relief = activations.relieve(level);
    assertThat(relief.freedBytes())
        .isEqualTo((long) freed * SIZE)
        .isEqualTo(before - headroom.store().statistics().device().plainBytes());
    assertThat(relief.movedToDisk()).hasSize(onDisk);
    assertThat(headroom.store().statistics().disk().count()).isEqualTo(onDisk);
    assertThat(relief.recomputations()).isEqualTo(cost);
    recomputed.clear();
    assertThat(hashOf(ActivationKey.of(5, 0))).isEqualTo(expected);
    IntStream.of(4, 3, 2, 1, 0).forEach(layer -> hashOf(ActivationKey.of(layer, 0)));
    assertThat(recomputed).as("besides layers 1 and 3").hasSize(2 + cost);
  }

  @ParameterizedTest
  @EnumSource(Preset.class)
  void whatCannotBeRecomputedIsNeverDropped(Preset preset) {
    activations = builder(preset).open();
    activations.save(ActivationKey.of("logits"), layer(ActivationKey.of(99, 0), List.of())).close();
    forward(0, 9);
    int logits = hashOf(ActivationKey.of("logits"));
    int last = hashOf(ActivationKey.of(8, 0));
    activations.release(ActivationKey.of(7, 0));
    activations.relieve(Preset.EXTREME);
    assertThat(List.of(hashOf(ActivationKey.of("logits")), hashOf(ActivationKey.of(8, 0))))
        .containsExactly(logits, last);
    assertThatThrownBy(() -> activations.release(ActivationKey.of(0, 0)))
        .hasMessageContaining("later layers first");
  }

  @Test
  void aLayerIsNeverRecomputedFromOneThatDoesNotPrecedeIt() {
    activations = builder(Preset.AGGRESSIVE).open();
    int expected;
    try (Activation second = forward(0, 0, 0, 2, List.of())) {
      activations.release(second.key());
      try (Activation third = forward(0, 0, 3, 3, List.of(second.tensor()))) {
        expected = hashOf(third.key());
      }
    }
    activations.relieve(Preset.EXTREME);
    assertThat(hashOf(ActivationKey.of(3, 0))).isEqualTo(expected);
  }

  @Test
  void aCheckpointIsNotDiscardedThoughItsTensorWasMarkedSo() {
    activations = builder(Preset.STANDARD).open();
    Tensor tensor = layer(ActivationKey.of(0, 0), List.of());
    headroom.store().setDiscardable(tensor, true);
    activations.save(ActivationKey.of(0, 0), tensor).close();
    int expected = hashOf(ActivationKey.of(0, 0));
    activations.relieve();
    assertThat(hashOf(ActivationKey.of(0, 0))).isEqualTo(expected);
  }

  @Test
  void aHoldThatALeaseKeptOpenCanBeClosedAfterwards() {
    activations = builder(Preset.STANDARD).open();
    Activation dropped = forward(0, 0, 0, 1, List.of());
    try (var _ = headroom.store().lease(stream).read(dropped.tensor()).acquire()) {
      assertThatThrownBy(dropped::close).isInstanceOf(IllegalStateException.class);
    }
    dropped.close();
    assertThat(activations.statistics().bytes()).isEqualTo(SIZE);
  }

  @Test
  void checkpointsThatTheDiskCannotTakeStayOnTheDevice() {
    headroom.close();
    headroom =
        Headroom.builder()
            .backend("host")
            .hostBudget(new ByteSize(SIZE))
            .diskBudget(new ByteSize(0))
            .open();
    stream = headroom.device().newStream();
    activations = builder(Preset.EXTREME).open();
    forward(0, 18);
    hashOf(ActivationKey.of(17, 0));
    assertThat(recomputed).containsExactly(17);
  }

  @Test
  void aRecomputationThatThrowsLeavesNothingBehind() {
    activations =
        builder(Preset.STANDARD)
            .recomputation(
                (key, previous) -> {
                  layer(key, List.of(previous));
                  throw new ArithmeticException("its own");
                })
            .open();
    forward(0, 2);
    assertThatThrownBy(() -> activations.load(ActivationKey.of(1, 0))).hasMessage("its own");
    activations.clear();
    assertThat(headroom.store().tensors()).isEmpty();
  }

  @Test
  void aHeldActivationOutlivesItsKey() {
    activations = builder(Preset.BASIC).open();
    Activation held = forward(0, 0, 0, 2, List.of());
    int expected = hashOf(held.key());
    activations.clear();
    assertThat(activations.count()).isZero();
    assertThat(ToyLayer.hash(headroom.store(), held.tensor())).isEqualTo(expected);
    held.close();
    held.close();
    assertThat(headroom.store().tensors()).isEmpty();
    assertThatThrownBy(() -> activations.load(held.key()))
        .isInstanceOf(NoSuchElementException.class);
  }

  @Test
  void dynamicKeepsUntilThePressureIsHigh() {
    activations =
        builder(Preset.BASIC)
            .policy(OnlinePolicy.named("dynamic"))
            .budget(new ByteSize(5 * SIZE))
            .open();
    forward(0, 10);
    hashOf(ActivationKey.of(9, 0));
    assertThat(recomputed).containsExactly(4, 5, 6, 7, 8, 9);
  }

  @Test
  void threadsThatLoadTheSameActivationsAgree() {
    activations = builder(Preset.EXTREME).retention(Duration.ZERO).open();
    forward(0, 12);
    Supplier<List<Integer>> sweep =
        () -> IntStream.range(0, 12).mapToObj(layer -> hashOf(ActivationKey.of(layer, 0))).toList();
    List<CompletableFuture<List<Integer>>> sweeps =
        Stream.generate(() -> CompletableFuture.supplyAsync(sweep, Thread.ofPlatform()::start))
            .limit(4)
            .toList();
    assertThat(sweeps.stream().map(CompletableFuture::join)).containsOnly(sweep.get());
    assertThat(activations.statistics().bytes()).isEqualTo(2 * SIZE);
  }

  @Test
  void misuseIsRefusedAndLosesNothing() {
    activations =
        builder(Preset.STANDARD)
            .recomputation((key, _) -> activations.tensor(key, UINT8, Shape.of(1)))
            .open();
    try (Activation last = forward(0, 0, 2, 3, List.of());
        Tensor spare = activations.tensor(ActivationKey.of("spare"), UINT8, SHAPE)) {
      assertThatThrownBy(() -> activations.save(last.key(), spare))
          .hasMessageContaining("saved already");
      assertThatThrownBy(() -> activations.save(ActivationKey.of(1, 0), spare))
          .hasMessageContaining("in order");
      assertThatThrownBy(() -> activations.save(ActivationKey.of(4, 0), last.tensor()))
          .hasMessageContaining("another key's");
    }
    assertThatThrownBy(() -> activations.load(ActivationKey.of(3, 0)))
        .hasMessageContaining("recomputed as uint8 [1]");
    assertThat(activations.count()).isEqualTo(2);
    assertThat(headroom.store().tensors()).hasSize(1);
  }
}
