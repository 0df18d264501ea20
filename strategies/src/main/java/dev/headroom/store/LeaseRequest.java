package dev.headroom.store;

import dev.headroom.api.Tensor;
import java.time.Duration;
import java.util.Collection;
import java.util.List;
import java.util.Optional;
import java.util.concurrent.CompletableFuture;

/**
 * The tensors that a lease will hold, all or none. One thread builds it, and may acquire it any
 * number of times.
 *
 * <p>Reads share a tensor; updates and writes exclude every lease that overlaps them. A tensor that
 * is named twice is held once, and its old contents are fetched unless it is only written.
 *
 * <p>Only Headroom implements it, so it may gain methods.
 *
 * <p>Adding a closed tensor throws {@link IllegalStateException}. Adding one of another runtime, or
 * a read-only one to be changed, throws {@link IllegalArgumentException}. The caller closes each
 * lease; the request needs no closing.
 *
 * @param <L> the kind of lease: on the device, or on the host
 */
public interface LeaseRequest<L> {
  /** Adds tensors that the work only reads. */
  LeaseRequest<L> read(Collection<? extends Tensor> tensors);

  /** Adds tensors that the work only reads. */
  default LeaseRequest<L> read(Tensor... tensors) {
    return read(List.of(tensors));
  }

  /** Adds tensors that the work reads and changes. */
  LeaseRequest<L> update(Collection<? extends Tensor> tensors);

  /** Adds tensors that the work reads and changes. */
  default LeaseRequest<L> update(Tensor... tensors) {
    return update(List.of(tensors));
  }

  /** Adds tensors that the work overwrites in full, once it asks the lease for their memory. */
  LeaseRequest<L> write(Collection<? extends Tensor> tensors);

  /** Adds tensors that the work overwrites in full, once it asks the lease for their memory. */
  default LeaseRequest<L> write(Tensor... tensors) {
    return write(List.of(tensors));
  }

  /**
   * Adds a region in which the work changes only working memory. Such leases share it.
   *
   * <p>A lease on a region is ordered after all that have closed before it. Acquiring it throws
   * {@link IllegalStateException} while its stream captures a graph, and closing it throws the
   * refusal of anything that {@linkplain Region#allocateOrOverflow overflowed}.
   *
   * @throws IllegalArgumentException if the lease is on the host
   */
  LeaseRequest<L> read(Region region);

  /** Adds a region in which the work may change anything. It excludes every other lease of it. */
  LeaseRequest<L> update(Region region);

  /** Like {@link #update(Region)}, but the contents of its allocations are undefined. */
  LeaseRequest<L> write(Region region);

  /**
   * Adds a {@linkplain dev.headroom.Scope#growable growable tensor}, whose old rows the work only
   * reads, and to which it writes so many new ones in full. It excludes every other lease of that
   * tensor. Once it is granted, the tensor's shape and memory include the new rows. They go again
   * if the lease closes without having been asked for that memory.
   *
   * <p>Acquiring throws {@link IndexOutOfBoundsException} if the tensor would pass its most rows,
   * and {@link dev.headroom.api.OutOfBudgetException} if its scope would pass its limit.
   *
   * @throws IllegalArgumentException if the tensor cannot grow or is a view, the count is negative,
   *     or the request changes that tensor already
   */
  LeaseRequest<L> append(Tensor tensor, long rowCount);

  /**
   * Adds working memory with undefined contents, which lasts as long as the lease. Unlike a buffer
   * taken inside the lease, it is placed with the tensors, so they cannot be in its way.
   *
   * @throws IllegalArgumentException if the size is negative
   * @throws IllegalStateException if the request has scratch memory already
   */
  LeaseRequest<L> scratch(long byteSize);

  /**
   * A budget, for the tier that it is on, that is enough for this lease when nothing else is held.
   */
  long sufficientBudgetBytes();

  /**
   * Returns once every upload is enqueued and the stream is ordered after it. It waits for sources
   * to be read, for other threads' leases that conflict or hold the memory, and for earlier
   * requests that it would delay.
   *
   * @throws dev.headroom.api.OutOfBudgetException if the tensors cannot fit
   * @throws dev.headroom.api.DataException if a tensor's source cannot be read, or a copy into a
   *     range that it reads has failed unseen
   * @throws dev.headroom.api.DeviceException if it needs contents that were lost to failed work
   * @throws DiscardedException if it needs contents that were discarded
   * @throws IllegalStateException if it would wait for ever, as for the thread's own lease
   * @throws java.util.concurrent.CancellationException if the thread is interrupted while it waits;
   *     the interrupt stays set
   */
  L acquire();

  /**
   * Takes its place in line now, and returns at once. The future completes when the tensors have
   * arrived, so that work enqueued under the lease does not hold up its stream, or fails as {@link
   * #acquire()} would. Cancelling it gives up the place. The lease belongs to no thread.
   *
   * <p>The action of a stage that is chained to the future takes the lease over. If each such stage
   * times out or is cancelled before its action starts, the place or the lease is given up.
   */
  CompletableFuture<L> acquireAsync();

  /**
   * Like {@link #acquire()}, but empty if other leases or earlier requests are still in the way
   * after a time.
   */
  Optional<L> tryAcquire(Duration timeout);

  /** Like {@link #acquire()}, but empty if other leases or earlier requests are in the way. */
  default Optional<L> tryAcquire() {
    return tryAcquire(Duration.ZERO);
  }
}
