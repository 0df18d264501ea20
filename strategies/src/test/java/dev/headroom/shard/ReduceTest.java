package dev.headroom.shard;

import static dev.headroom.api.ElementType.FLOAT32;
import static dev.headroom.shard.OnRank.floats;
import static dev.headroom.shard.OnRank.owned;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import dev.headroom.api.ByteSize;
import dev.headroom.api.ElementType;
import dev.headroom.api.Shape;
import dev.headroom.api.Tensor;
import dev.headroom.store.Source;
import java.lang.foreign.MemorySegment;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.function.Consumer;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.Timeout;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.ValueSource;

@Timeout(value = 60, threadMode = Timeout.ThreadMode.SEPARATE_THREAD)
class ReduceTest {
  @ParameterizedTest
  @CsvSource({"1,0,4096", "2,0,4096", "3,0,100", "4,0,4096", "3,4096,4096", "4,100,100"})
  void eachOwnerGetsTheSumEvenWhereShardsAreEmpty(int ranks, int bucketBytes, int messageBytes) {
    OnRank.run(
        ranks,
        runtime -> runtime,
        store -> store.bucket(new ByteSize(bucketBytes)).largestMessage(new ByteSize(messageBytes)),
        on -> {
          List<ShardedTensor> parameters = new ArrayList<>();
          for (int count : new int[] {0, 1, 2, 5, 6, 3, 1001}) {
            parameters.add(on.parameter("w" + count, new float[count]));
          }
          parameters.add(parameters.getLast().range(300, 150));
          List<Reduction> reductions = new ArrayList<>();
          for (ShardedTensor parameter : parameters) {
            int count = (int) parameter.shape().elementCount();
            Tensor gradient = on.computed("g" + count, floats(count, i -> i * (on.rank() + 1)));
            reductions.add(on.sharded().reduce(parameter, gradient));
          }
          for (int n = 0; n < parameters.size(); n++) {
            ShardedTensor parameter = parameters.get(n);
            float[] sum =
                floats((int) parameter.shape().elementCount(), i -> i * ranks * (ranks + 1) / 2.0);
            assertThat(on.sum(reductions.get(n))).isEqualTo(owned(parameter, sum));
          }
          assertThat(on.scope().tensors()).noneMatch(tensor -> tensor.name().startsWith("g"));
        });
  }

  @ParameterizedTest
  @CsvSource({"false,0,0", "true,0,4000", "true,16384,4000"})
  void onlyADeviceBehindALinkHasItsGradientsDownloaded(
      boolean hasLink, int bucketBytes, int downloaded) {
    OnRank.run(
        2,
        runtime -> hasLink ? OnRank.behindALink(runtime) : runtime,
        store -> store.bucket(new ByteSize(bucketBytes)),
        on -> {
          ShardedTensor weight = on.parameter("w", new float[1000]);
          Reduction reduction = on.sharded().reduce(weight, on.computed("g", floats(1000, i -> i)));
          reduction.await();
          assertThat(on.headroom().store().statistics().bytesFromDevice()).isEqualTo(downloaded);
          assertThat(on.sum(reduction)).isEqualTo(owned(weight, floats(1000, i -> 2 * i)));
        });
  }

  @Test
  void smallGradientsShareAMessage() {
    OnRank.run(
        2,
        runtime -> runtime,
        store -> store.bucket(new ByteSize(2000)),
        on -> {
          List<Reduction> reductions = new ArrayList<>();
          for (ShardedTensor layer : GatherTest.layers(on, 7)) {
            reductions.add(
                on.sharded().reduce(layer, on.computed(layer.name() + ".g", new float[100])));
          }
          assertThat(reductions.stream().filter(Reduction::isInBucket)).hasSize(2);
          reductions.forEach(on::sum);
          assertThat(on.sharded().statistics().reductions()).isEqualTo(2);
          assertThat(on.sharded().statistics().bytesReduced()).isEqualTo(7 * 200);
        });
  }

  @ParameterizedTest
  @CsvSource({"float16,26624,15360,2049", "bfloat16,17280,16256,257"})
  void halfPrecisionGradientsAreAddedInFloat32(String type, short large, short one, float sum) {
    OnRank.run(
        2,
        on -> {
          short[] halves = new short[10];
          Arrays.fill(halves, on.rank() == 0 ? large : one);
          Source source = Source.of(MemorySegment.ofArray(halves));
          Tensor gradient =
              on.scope().tensor("g", new ElementType(type, 1, 2), Shape.of(10), source);
          Reduction reduction = on.sharded().reduce(on.parameter("w", new float[10]), gradient);
          assertThat(on.sum(reduction)).hasSize(5).containsOnly(sum);
        });
  }

  @ParameterizedTest
  @CsvSource({"1,0", "3,0", "3,4096"})
  void microBatchesAddUpAtTheOwner(int ranks, int bucketBytes) {
    OnRank.run(
        ranks,
        runtime -> runtime,
        store -> store.bucket(new ByteSize(bucketBytes)),
        on -> {
          ShardedTensor weight = on.parameter("w", new float[50]);
          Tensor total = on.sharded().tensor(on.scope(), "total", FLOAT32, weight.shape()).shard();
          for (int batch = 0; batch < 4; batch++) {
            on.sharded().accumulate(weight, on.computed("g" + batch, floats(50, i -> i)), total);
          }
          on.sharded().endPass();
          assertThat(on.contents(total)).isEqualTo(owned(weight, floats(50, i -> 4 * ranks * i)));
        });
  }

  @Test
  void onOneRankTooTheSumIsATensorOfItsOwn() {
    OnRank.run(
        1,
        on -> {
          Tensor gradient = on.computed("g", new float[] {1, 2});
          Reduction reduction =
              on.sharded().reduce(on.parameter("w", new float[2]), gradient.range(0, 2));
          reduction.await();
          on.headroom().store().copyIn(Source.of(new float[2]), gradient).join();
          assertThat(on.sum(reduction)).containsExactly(1, 2);
        });
  }

  @Test
  void closingWithATotalIncompleteSaysSo() {
    Consumer<OnRank> test =
        on -> {
          ShardedTensor weight = on.parameter("w", new float[4]);
          on.sharded()
              .accumulate(
                  weight, on.computed("g", new float[4]), on.computed("total", new float[2]));
          on.sharded().close();
        };
    assertThatThrownBy(() -> OnRank.run(2, test)).hasMessageContaining("'total' lacks a gradient");
  }

  @ParameterizedTest
  @ValueSource(ints = {64, 91, 128})
  void theSmallestHostBudgetsCanAccumulate(int kibibytes) {
    OnRank.run(
        2,
        runtime -> OnRank.behindALink(runtime).hostBudget(new ByteSize(kibibytes * 1024L)),
        store -> store,
        on -> {
          ShardedTensor weight = on.parameter("w", new float[20_000]);
          Tensor total = on.computed("total", new float[10_000]);
          on.sharded().accumulate(weight, on.computed("g", floats(20_000, _ -> 1)), total).await();
          assertThat(on.contents(total)).containsOnly(2f);
        });
  }

  @Test
  void aGradientThatDoesNotSuitIsRefusedAndNothingIsLost() {
    OnRank.run(
        2,
        on -> {
          ShardedTensor weight = on.parameter("w", floats(4, i -> i));
          Tensor tooLong = on.computed("long", new float[5]);
          Tensor integers = on.scope().tensor("integers", ElementType.INT32, Shape.of(4));
          ShardedStore sharded = on.sharded();
          assertThatThrownBy(() -> sharded.reduce(weight, tooLong))
              .hasMessageContaining("5 elements");
          assertThatThrownBy(() -> sharded.reduce(weight, integers)).hasMessageContaining("int32");
          assertThatThrownBy(() -> sharded.reduce(weight, weight))
              .hasMessageContaining("local store");
          assertThatThrownBy(() -> sharded.accumulate(weight, tooLong.range(0, 4), tooLong))
              .hasMessageContaining("the 2 elements");
          assertThat(on.seen(weight)).containsExactly(0, 1, 2, 3);
        });
  }
}
