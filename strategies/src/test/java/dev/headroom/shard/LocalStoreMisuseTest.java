package dev.headroom.shard;

import static org.assertj.core.api.Assertions.assertThatThrownBy;

import org.junit.jupiter.api.Test;

class LocalStoreMisuseTest {
  @Test
  void theLocalStoreSaysWhereAShardedTensorIsLeased() {
    OnRank.run(
        1,
        on -> {
          ShardedTensor weight = on.parameter("w", new float[4]);
          assertThatThrownBy(() -> on.headroom().store().lease(on.stream()).read(weight).acquire())
              .isInstanceOf(IllegalArgumentException.class)
              .hasMessageContainingAll("'w'", "sharded store", "shard()");
        });
  }
}
