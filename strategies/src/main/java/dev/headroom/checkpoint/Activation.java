package dev.headroom.checkpoint;

import dev.headroom.api.Tensor;

/**
 * A hold on an activation, which keeps its tensor open and whole. Any thread may close it, once the
 * leases on the tensor are closed; their kernels need not have finished.
 *
 * <p>Only Headroom implements it, so it may gain methods.
 */
public interface Activation extends AutoCloseable {
  /** Its key. */
  ActivationKey key();

  /**
   * Its tensor, to be read. The store closes it.
   *
   * @throws IllegalStateException if this hold is closed
   */
  Tensor tensor();

  /**
   * Lets the store drop or move it. Closing twice does nothing.
   *
   * @throws IllegalStateException if that would free a tensor that is leased; the hold then stays
   */
  @Override
  void close();
}
