package dev.headroom.shard;

import static dev.headroom.api.ElementType.FLOAT32;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import dev.headroom.api.ByteSize;
import dev.headroom.api.DataException;
import dev.headroom.api.Shape;
import dev.headroom.api.Tensor;
import dev.headroom.store.HostLease;
import dev.headroom.store.Source;
import java.io.IOException;
import java.lang.foreign.MemorySegment;
import java.util.Collections;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.TimeUnit;
import java.util.function.Consumer;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.Timeout;

@Timeout(value = 60, threadMode = Timeout.ThreadMode.SEPARATE_THREAD)
class ShardFailureTest {
  @Test
  void ranksThatDisagreeOnAShapeAreToldBoth() {
    assertDisagreement(
        on ->
            on.sharded()
                .tensor(on.scope(), "w", FLOAT32, on.rank() == 1 ? Shape.of(2, 3) : Shape.of(3, 2)),
        "w, float32 [3, 2]",
        "w, float32 [2, 3]");
  }

  @Test
  void ranksThatDisagreeOnANameAreToldBoth() {
    assertDisagreement(
        on -> on.parameter(on.rank() == 2 ? "bias" : "gain", new float[3]), "bias", "gain");
  }

  @Test
  void ranksThatLeaseInAnotherOrderGetAnError() {
    assertDisagreement(
        on -> on.seen(GatherTest.layers(on, 2).get(on.rank() % 2)), "layer0", "layer1");
  }

  @Test
  void anotherOrderIsNoticedThoughEverythingWasPrefetched() {
    assertDisagreement(
        on -> {
          List<ShardedTensor> layers = GatherTest.layers(on, 4);
          on.pass(layers);
          on.pass(on.rank() == 0 ? layers : layers.subList(0, 3));
        },
        "the end of a pass");
  }

  @Test
  void ranksThatFillABucketInAnotherOrderGetAnError() {
    assertDisagreement(
        on -> {
          List<ShardedTensor> layers = GatherTest.layers(on, 2);
          Collections.rotate(layers, on.rank());
          layers.forEach(
              each -> on.sharded().reduce(each, on.computed("g" + each.name(), new float[100])));
        },
        "layer0 #0, layer1 #1",
        "layer1 #1, layer0 #0");
  }

  @Test
  void aSettingThatDiffersIsNamedOnEveryRank() {
    OnRank.run(
        3,
        on ->
            assertThatThrownBy(
                    () -> on.sharded().agree("the rate", on.rank() == 2 ? "0.1" : "0.25"))
                .isInstanceOf(IllegalArgumentException.class)
                .hasMessageContaining("the rate: rank 0 has 0.25, and rank 2 has 0.1"));
  }

  @Test
  void aShardThatCannotBeReadFailsEveryRank() {
    Source failsAtTheEnd =
        new Source() {
          @Override
          public long byteSize() {
            return 24;
          }

          @Override
          public void read(long offset, MemorySegment target) throws IOException {
            if (offset >= 16) {
              throw new IOException("bad sector");
            }
          }
        };
    Consumer<OnRank> test =
        on -> {
          Tensor weight = on.sharded().tensor(on.scope(), "w", FLOAT32, Shape.of(6), failsAtTheEnd);
          assertThatThrownBy(() -> on.seen(weight)).hasMessageContaining("bad sector");
        };
    assertThatThrownBy(() -> OnRank.run(3, test)).isInstanceOf(DataException.class);
  }

  @Test
  void anExceptionInTheMiddleOfAPassEndsTheOtherRanks() {
    Consumer<OnRank> test =
        on -> {
          List<ShardedTensor> layers = GatherTest.layers(on, 4);
          on.pass(layers);
          on.seen(layers.getFirst());
          assertThat(on.rank()).as("the planted fault").isNotEqualTo(1);
          on.pass(layers.subList(1, 4));
        };
    assertThatThrownBy(() -> OnRank.run(3, test)).hasMessageContaining("the planted fault");
  }

  @Test
  void waitingForAGradientUnderOnesOwnLeaseFailsAndLosesNothing() {
    OnRank.run(
        2,
        on -> {
          ShardedTensor weight = on.parameter("w", new float[4]);
          Tensor gradient = on.computed("g", new float[] {1, 1, 1, 1});
          Reduction reduction;
          try (var _ = on.sharded().lease(on.stream()).update(gradient).acquire()) {
            reduction = on.sharded().reduce(weight, gradient);
            assertThatThrownBy(reduction::await).hasMessageContaining("its own lease");
          }
          assertThat(on.sum(reduction)).containsExactly(2, 2);
        });
  }

  @Test
  void anotherThreadsLeaseIsWaitedForHoweverLongItTakes() {
    OnRank.run(
        2,
        on -> {
          ShardedTensor weight = on.parameter("w", new float[] {1, 2});
          HostLease lease =
              CompletableFuture.supplyAsync(
                      on.headroom().store().leaseOnHost().update(weight.shard())::acquire,
                      Thread::startVirtualThread)
                  .join();
          CompletableFuture.delayedExecutor(1200, TimeUnit.MILLISECONDS).execute(lease::close);
          assertThat(on.seen(weight)).containsExactly(1, 2);
        });
  }

  private static void assertDisagreement(Consumer<OnRank> test, String... named) {
    assertThatThrownBy(
            () ->
                OnRank.run(
                    3, runtime -> runtime, store -> store.prefetch(ByteSize.parse("1MiB")), test))
        .isInstanceOf(CollectiveException.class)
        .hasMessageContainingAll(named);
  }
}
