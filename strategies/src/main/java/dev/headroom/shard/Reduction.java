package dev.headroom.shard;

import dev.headroom.api.Tensor;

/**
 * A gradient on its way to its owners. The store's thread uses it, and it needs no closing.
 *
 * <p>Only Headroom implements it, so it may gain methods.
 */
public interface Reduction {
  /** Whether it waits in a bucket that is not full yet. The answer is the same on every rank. */
  boolean isInBucket();

  /**
   * Waits for the sum over all ranks, first sending its bucket if it is still in one.
   *
   * @return a local float32 tensor, with an element for each in the parameter's {@linkplain
   *     ShardedTensor#shard shard}. The caller closes it.
   */
  Tensor await();
}
