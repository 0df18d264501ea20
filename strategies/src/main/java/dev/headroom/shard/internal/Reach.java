package dev.headroom.shard.internal;

import dev.headroom.Headroom;
import dev.headroom.api.DeviceStream;
import dev.headroom.api.Lease;
import dev.headroom.api.OutOfBudgetException;
import dev.headroom.api.Tensor;
import dev.headroom.store.HostLease;
import dev.headroom.store.LeaseRequest;
import dev.headroom.store.Store;
import dev.headroom.store.StoreStatistics;
import java.lang.foreign.MemorySegment;
import java.time.Duration;
import java.util.List;
import java.util.Optional;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/**
 * Brings a message's tensors within reach of the transport, which reads and writes host memory.
 * That is the host tier, or the device's own memory if the host can address it. The choice is this
 * rank's alone, since it changes no message.
 */
final class Reach implements AutoCloseable {
  /**
   * How long a lease may block an errand that the user's thread waits for. It is likely its own.
   */
  private static final Duration PATIENCE = Duration.ofSeconds(3);

  /** How a message uses its tensors. */
  record Uses(List<Tensor> read, List<Tensor> updated, List<Tensor> written) {
    <L> LeaseRequest<L> addTo(LeaseRequest<L> request) {
      return request.read(read).update(updated).write(written);
    }
  }

  private record OnDevice(Lease lease) implements HostLease {
    @Override
    public MemorySegment segment(Tensor tensor) {
      return lease.memory(tensor).hostSegment();
    }

    @Override
    public void close() {
      lease.close();
    }
  }

  private final Store store;
  private final Courier courier;

  /** Runs nothing. Waiting for it is waiting for the kernels that a lease is ordered after. */
  private final @Nullable DeviceStream stream;

  Reach(Headroom headroom, Courier courier) {
    this.courier = courier;
    store = headroom.store();
    boolean direct = headroom.device().allocator().capabilities().hostAddressable();
    stream = direct ? headroom.device().newStream() : null;
  }

  /** Starts the download of a tensor that a message will read, if that may take one. */
  void prepare(Tensor tensor) {
    if (stream == null) {
      store.writeBack(List.of(tensor));
    }
  }

  /** Waits for the tensors' kernels. The caller closes the lease. */
  HostLease acquire(Uses uses, String purpose) {
    return inPlace(uses).orElseGet(() -> onHost(uses, purpose));
  }

  @Override
  public void close() {
    if (stream != null) {
      stream.close();
    }
  }

  /** Only while all tensors fit, as a message holds its memory for as long as others take. */
  private Optional<HostLease> inPlace(Uses uses) {
    if (stream == null
        || !Stream.concat(uses.read().stream(), uses.updated().stream())
            .allMatch(tensor -> tensor.byteSize() == 0 || store.isResident(tensor))) {
      return Optional.empty();
    }
    StoreStatistics held = store.statistics();
    if (held.tensorBytes() > held.device().budgetBytes()) {
      return Optional.empty();
    }
    Optional<Lease> lease;
    try {
      lease = uses.addTo(store.lease(stream)).tryAcquire();
    } catch (OutOfBudgetException _) {
      // Buffers have the room, and the host tier is still there.
      return Optional.empty();
    }
    try {
      stream.synchronize();
    } catch (RuntimeException e) {
      lease.ifPresent(Lease::close);
      throw e;
    }
    return lease.map(OnDevice::new);
  }

  /** The local store cannot see who waits for the courier, and so cannot refuse a cycle itself. */
  private HostLease onHost(Uses uses, String purpose) {
    LeaseRequest<HostLease> request = uses.addTo(store.leaseOnHost());
    while (true) {
      boolean wasAwaited = courier.isAwaited();
      Optional<HostLease> lease = request.tryAcquire(PATIENCE);
      if (lease.isPresent()) {
        return lease.get();
      }
      if (wasAwaited && courier.isAwaited()) {
        throw new IllegalStateException(
            "An open lease has held up %s for %d s; close the lease first"
                .formatted(purpose, PATIENCE.toSeconds()));
      }
    }
  }
}
