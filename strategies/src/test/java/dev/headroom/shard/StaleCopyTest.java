package dev.headroom.shard;

import static dev.headroom.shard.OnRank.floats;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import dev.headroom.api.ByteSize;
import dev.headroom.api.Tensor;
import dev.headroom.store.Source;
import java.util.List;
import java.util.function.Consumer;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.Timeout;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

@Timeout(value = 60, threadMode = Timeout.ThreadMode.SEPARATE_THREAD)
class StaleCopyTest {
  private static void prefetching(Consumer<OnRank> test) {
    OnRank.run(2, runtime -> runtime, store -> store.prefetch(ByteSize.ofMebibytes(1)), test);
  }

  private static void change(OnRank on, Tensor shard, String way) {
    switch (way) {
      case "device" -> on.sharded().lease(on.stream()).update(shard).acquire().close();
      case "host" -> on.headroom().store().leaseOnHost().write(shard).acquire().close();
      default -> on.headroom().store().copyIn(Source.of(new float[1]), shard, 4).join();
    }
  }

  /** The small tensors come in a bundle, and the large ones alone. */
  @ParameterizedTest
  @CsvSource({"8,device", "8,copy", "10000,device", "10000,host", "10000,copy"})
  void aShardThatChangedAfterItsPrefetchEndsTheJob(int elements, String way) {
    assertThatThrownBy(
            () ->
                prefetching(
                    on -> {
                      ShardedTensor first = on.parameter("first", new float[elements]);
                      ShardedTensor second = on.parameter("second", new float[elements]);
                      on.pass(List.of(first, second));
                      on.seen(first);
                      if (on.rank() == 1) {
                        change(on, second.shard(), way);
                      }
                      on.seen(second);
                    }))
        .isInstanceOf(IllegalStateException.class)
        .hasMessageContaining("shard of 'second' changed after it was gathered");
  }

  @Test
  void otherTilesOfAShardAndCopiesThatNobodyTakesMayChange() {
    prefetching(
        on -> {
          ShardedTensor weight = on.parameter("w", floats(40_000, i -> i));
          ShardedTensor first = weight.range(0, 10_000);
          ShardedTensor second = weight.range(10_000, 20_000);
          ShardedTensor skipped = weight.range(30_000, 10_000);
          on.pass(List.of(first, second, skipped));
          on.seen(first);
          change(on, first.shard(), "device");
          change(on, skipped.shard(), "device");

          assertThat(on.seen(second)).isEqualTo(floats(20_000, i -> 10_000 + i));
          assertThat(on.sharded().statistics().prefetchesUsed()).isPositive();
        });
  }
}
