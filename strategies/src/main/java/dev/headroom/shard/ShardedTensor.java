package dev.headroom.shard;

import dev.headroom.api.Tensor;

/**
 * A tensor of which each rank keeps one piece, or a view of one. Its shape and size are those of
 * the whole. It is leased through its {@link ShardedStore}, and not through the local store.
 *
 * <p>Any thread may ask about it. The store's thread, or its scope, closes it, which closes its
 * shard on this rank alone.
 *
 * <p>Only Headroom implements it, so it may gain methods.
 */
public interface ShardedTensor extends Tensor {
  /** How the whole tensor is split, also if this is a view. */
  Split split();

  /**
   * Those of its elements that this rank owns: an ordinary tensor of the local store, in one
   * dimension, and perhaps empty. An optimizer updates it; see {@link ShardedStore} for when.
   */
  Tensor shard();

  /** Where the {@linkplain #shard shard} lies in this tensor or view. */
  Range shardRange();

  @Override
  ShardedTensor range(long firstElement, long elementCount);

  @Override
  ShardedTensor rows(long firstRow, long rowCount);
}
