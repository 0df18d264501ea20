package dev.headroom.store;

import dev.headroom.api.DeviceStream;
import dev.headroom.api.Tensor;
import java.util.Collection;
import java.util.concurrent.CompletableFuture;

/**
 * Moves tensors between the device and the host, within both budgets. Any thread may use it.
 *
 * <p>A closed tensor throws {@link IllegalStateException}, and one from another runtime {@link
 * IllegalArgumentException}.
 */
public interface Store {
  /** Starts asking for tensors to be held on the device, for work on a stream. */
  LeaseRequest lease(DeviceStream stream);

  /**
   * Starts bringing tensors to the device, in the order given, and returns without waiting. It is a
   * hint: it stops where there is no room, and never displaces an earlier prefetch that is still
   * unused. Call it before enqueueing the kernels that the transfer should hide behind.
   */
  void prefetch(Collection<? extends Tensor> tensors);

  /**
   * Starts copying changed tensors to the host, so that evicting them later costs nothing. It is a
   * hint, and passes over tensors that are being written or do not fit in the host budget.
   */
  void writeBack(Collection<? extends Tensor> tensors);

  /**
   * Takes a tensor off the device, without waiting for its contents to be copied.
   *
   * @return whether it is off the device now, which it is not while a lease or copy uses it there
   * @throws dev.headroom.api.OutOfBudgetException if the host budget cannot hold it
   */
  boolean evict(Tensor tensor);

  /** Whether a tensor has device memory now. Its upload may still be under way. */
  boolean isResident(Tensor tensor);

  /**
   * Starts replacing part of a tensor with all of a source. It is ordered like an {@code update}
   * lease taken now: it waits for conflicting leases, and later ones see its result. The source
   * must stay unchanged until the future completes. If reading it fails, so does the future, and
   * the tensor keeps its old contents.
   *
   * @throws dev.headroom.api.OutOfBudgetException if neither tier can hold the tensor
   */
  CompletableFuture<Void> copyIn(Source source, Tensor target, long targetOffset);

  /**
   * Starts replacing a whole tensor.
   *
   * @throws IllegalArgumentException if the sizes differ
   */
  default CompletableFuture<Void> copyIn(Source source, Tensor target) {
    requireSameSize(source.byteSize(), target);
    return copyIn(source, target, 0);
  }

  /**
   * Starts filling a sink from part of a tensor, wherever that is, without moving it. It is ordered
   * like a {@code read} lease taken now.
   */
  CompletableFuture<Void> copyOut(Tensor source, long sourceOffset, Sink target);

  /**
   * Starts copying out a whole tensor.
   *
   * @throws IllegalArgumentException if the sizes differ
   */
  default CompletableFuture<Void> copyOut(Tensor source, Sink target) {
    requireSameSize(target.byteSize(), source);
    return copyOut(source, 0, target);
  }

  /** A snapshot of its counters. */
  StoreStatistics statistics();

  private static void requireSameSize(long byteSize, Tensor tensor) {
    if (byteSize != tensor.byteSize()) {
      throw new IllegalArgumentException(
          "Tensor '%s' has %d bytes, not %d; give an offset to copy a part"
              .formatted(tensor.name(), tensor.byteSize(), byteSize));
    }
  }
}
