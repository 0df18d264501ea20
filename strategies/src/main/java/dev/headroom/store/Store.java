package dev.headroom.store;

import dev.headroom.api.Buffer;
import dev.headroom.api.DeviceStream;
import dev.headroom.api.Lease;
import dev.headroom.api.Tensor;
import dev.headroom.api.Tier;
import java.util.Collection;
import java.util.List;
import java.util.Optional;
import java.util.concurrent.CompletableFuture;

/**
 * Moves tensors between the device, the host and the disk, within their budgets. Any thread may use
 * it, and the runtime closes it.
 *
 * <p>A closed tensor or runtime throws {@link IllegalStateException}, and a tensor from another
 * runtime {@link IllegalArgumentException}, as does a view that is given a mark, a priority or a
 * group. Marking a tensor that shares its bytes with a duplicate gives it its own, which needs
 * room.
 *
 * <p>Only Headroom implements it, so it may gain methods.
 */
public interface Store {
  /**
   * Starts asking for tensors to be held on the device, for work on a stream.
   *
   * @throws dev.headroom.api.BackendUnavailableException if the runtime is retired, or its scopes
   *     are moving
   */
  LeaseRequest<Lease> lease(DeviceStream stream);

  /** Starts asking for tensors to be held in host memory. Acquiring waits for their kernels. */
  LeaseRequest<HostLease> leaseOnHost();

  /**
   * Says which leases a stream is about to repeat, in order, so that the eviction policy need not
   * learn that from a first pass. It is a hint.
   *
   * @throws IllegalArgumentException if a request is not of this store
   */
  void declareOrder(DeviceStream stream, List<? extends LeaseRequest<Lease>> leases);

  /**
   * Starts bringing tensors to the device, in the order given, and returns without waiting. It is a
   * hint: it stops where there is no room, and never displaces a recent prefetch that is still
   * unused. Call it before enqueueing the kernels that the transfer should hide behind.
   */
  void prefetch(Collection<? extends Tensor> tensors);

  /**
   * Tells when the fetching that is under way for some tensors, as after {@link #prefetch}, has
   * ended. It starts none.
   *
   * @return whether all of them were then on the device, which they may leave again. A failed read
   *     fails the future.
   */
  CompletableFuture<Boolean> whenFetched(Collection<? extends Tensor> tensors);

  /**
   * Starts copying changed tensors to the host, so that evicting them later costs nothing. It is a
   * hint, and passes over tensors that are being written or do not fit in the host budget.
   */
  void writeBack(Collection<? extends Tensor> tensors);

  /**
   * Takes a tensor off the device, without waiting for its contents to be copied.
   *
   * @return whether it is off the device now, which it is not while a lease or copy uses it there
   * @throws dev.headroom.api.OutOfBudgetException if the host and disk budgets cannot hold it
   */
  boolean evict(Tensor tensor);

  /**
   * Takes every tensor off the device that is neither in use nor marked to stay.
   *
   * @return the device bytes given back to the pool
   * @throws dev.headroom.api.OutOfBudgetException if the host and disk budgets cannot hold them
   */
  long evictAll();

  /**
   * Takes a tensor off the device as {@link #evict} does, and starts moving it on from the host to
   * the disk.
   *
   * @return whether it then held neither device nor host memory, which it still does if it is in
   *     use or the disk budget lacks room. A failed write fails the future, and loses nothing.
   */
  CompletableFuture<Boolean> spill(Tensor tensor);

  /** Marks a tensor so that, once on the device, only {@link #evict} moves it. */
  void setKeepResident(Tensor tensor, boolean keep);

  /**
   * Sets a priority, 0 by default. A tensor is evicted only when none of a lower priority can be. A
   * view's applies to its range, until the whole tensor is given one. Ranges that share device
   * memory leave together, by the highest of theirs.
   */
  void setPriority(Tensor tensor, int priority);

  /** Marks a tensor whose changes are dropped, not copied, when it is evicted. */
  void setDiscardable(Tensor tensor, boolean discardable);

  /** Whether any of a tensor's contents were dropped, and have not been written again. */
  boolean isDiscarded(Tensor tensor);

  /**
   * Makes tensors, such as a weight and its bias, move together: fetching one prefetches the
   * others, and evicting one evicts them. Each leaves the group that it was in. A group that the
   * device cannot hold has no effect.
   */
  void group(Collection<? extends Tensor> tensors);

  /** The open tensors of all scopes. */
  List<Tensor> tensors();

  /** Whether a tensor is open, and of this store. */
  boolean contains(Tensor tensor);

  /**
   * Closes every tensor of every scope, and gives back the host memory that they held. Scopes stay
   * open. To free device memory and keep the tensors, use {@link #evictAll}.
   *
   * @throws IllegalStateException if a lease is open; nothing is closed then
   */
  void closeAllTensors();

  /** Whether a tensor has device memory now. Its upload may still be under way. */
  boolean isResident(Tensor tensor);

  /**
   * The slowest tier that leasing a tensor now would read; empty if no tier holds any of it, as for
   * zeros, an unread source or discarded contents.
   */
  Optional<Tier> tierOf(Tensor tensor);

  /**
   * Starts replacing part of a tensor with all of a source. It is ordered like an {@code update}
   * lease taken now: it waits for conflicting leases, and later ones see its result. The source
   * must stay unchanged until the future completes. If reading it fails, so does the future, and
   * the tensor keeps its old contents. A failure that nobody has looked at is thrown by the next
   * read of that part.
   *
   * @throws dev.headroom.api.OutOfBudgetException through the future, if no tier has room
   * @throws IndexOutOfBoundsException if the part is not within the tensor
   * @throws IllegalArgumentException if it is only a part of a read-only tensor
   * @throws IllegalStateException if it would wait for the thread's own lease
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
   * like a {@code read} lease taken now. If the tensor cannot be read or the sink written, the
   * future fails. A failure that nobody has looked at is thrown by closing the scope or the
   * runtime.
   *
   * @throws IndexOutOfBoundsException if the part is not within the tensor
   * @throws IllegalStateException if it would wait for the thread's own lease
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

  /**
   * Starts writing the changes of a {@linkplain dev.headroom.Scope#writableTensor writable tensor}
   * to its source, and makes them durable. It is ordered like a {@code read} lease taken now, on
   * all of the tensor even if given a view. If it fails, so does the future, and the changes stay
   * in the tensor.
   *
   * @throws IllegalArgumentException if the tensor has no source that takes its changes
   * @throws IllegalStateException if it would wait for the thread's own lease
   */
  CompletableFuture<Void> flush(Tensor tensor);

  /**
   * Drops the contents of a tensor or view, and frees their memory on every tier. Reading them
   * throws {@link DiscardedException} until they are written again. A writable tensor's source
   * keeps what it has. It waits like a {@code write} lease.
   *
   * @throws IllegalArgumentException if the tensor is read-only
   * @throws IllegalStateException if it would wait for the thread's own lease
   */
  void discard(Tensor tensor);

  /**
   * Shortens a tensor to its first rows, under all its names, and frees the rest. Views that reach
   * beyond them count as closed. It waits like a {@code write} lease.
   *
   * @throws IndexOutOfBoundsException if it has fewer rows
   * @throws IllegalArgumentException if it is a view or a scalar, is read-only, or writes its
   *     changes to a source
   * @throws IllegalStateException if it would wait for the thread's own lease
   */
  void truncate(Tensor tensor, long rowCount);

  /**
   * Fills a sink from a leased tensor, such as with a count that a kernel has computed. It returns
   * once that is done, and so waits for the work enqueued on the lease's stream. It is for a few
   * values; {@link #copyOut} is faster for many.
   *
   * @throws IndexOutOfBoundsException if the part is not within the tensor
   * @throws IllegalArgumentException if the tensor is not part of the lease
   */
  void readBack(Lease lease, Tensor source, long sourceOffset, Sink target);

  /** The same from a buffer, after the work enqueued on a stream and on the buffer's own. */
  void readBack(DeviceStream stream, Buffer source, long sourceOffset, Sink target);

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
