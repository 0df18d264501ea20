package dev.headroom.store;

import dev.headroom.api.Lease;
import dev.headroom.api.Tensor;
import java.time.Duration;
import java.util.Collection;
import java.util.List;
import java.util.Optional;

/**
 * The tensors that a lease will hold, all or none. One thread builds it, and may acquire it any
 * number of times.
 *
 * <p>Reads share a tensor; updates and writes exclude every other lease on it. A tensor that is
 * named twice is held once, and its old contents are fetched unless it is only written.
 */
public interface LeaseRequest {
  /** Adds tensors that the work only reads. */
  LeaseRequest read(Collection<? extends Tensor> tensors);

  /** Adds tensors that the work only reads. */
  default LeaseRequest read(Tensor... tensors) {
    return read(List.of(tensors));
  }

  /** Adds tensors that the work reads and changes. */
  LeaseRequest update(Collection<? extends Tensor> tensors);

  /** Adds tensors that the work reads and changes. */
  default LeaseRequest update(Tensor... tensors) {
    return update(List.of(tensors));
  }

  /** Adds tensors that the work overwrites in full. Their old contents are not fetched. */
  LeaseRequest write(Collection<? extends Tensor> tensors);

  /** Adds tensors that the work overwrites in full. Their old contents are not fetched. */
  default LeaseRequest write(Tensor... tensors) {
    return write(List.of(tensors));
  }

  /** A device budget that is enough for this lease when nothing else is held. */
  long sufficientBudgetBytes();

  /**
   * Returns once every upload is enqueued and the stream is ordered after it. It waits for sources
   * to be read, and for other threads' leases that conflict or hold the memory.
   *
   * @throws dev.headroom.api.OutOfBudgetException if the tensors cannot fit
   * @throws dev.headroom.api.DataException if a tensor's source cannot be read
   * @throws IllegalStateException if it would wait for ever, as for the thread's own lease
   * @throws java.util.concurrent.CancellationException if the thread is interrupted while it waits;
   *     the interrupt stays set
   */
  Lease acquire();

  /** Like {@link #acquire()}, but empty if other leases are still in the way after a time. */
  Optional<Lease> tryAcquire(Duration timeout);

  /** Like {@link #acquire()}, but empty if other leases are in the way. */
  default Optional<Lease> tryAcquire() {
    return tryAcquire(Duration.ZERO);
  }
}
