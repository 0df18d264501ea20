package dev.headroom.store.internal;

import dev.headroom.api.BackendUnavailableException;
import dev.headroom.api.Buffer;
import dev.headroom.api.Device;
import dev.headroom.api.DeviceStream;
import dev.headroom.api.Lease;
import dev.headroom.api.Tensor;
import dev.headroom.api.Tier;
import dev.headroom.order.Timeline;
import dev.headroom.order.Timelines;
import dev.headroom.pool.internal.DevicePool;
import dev.headroom.pool.internal.Handover;
import dev.headroom.space.Ledger;
import dev.headroom.store.HostLease;
import dev.headroom.store.LeaseRequest;
import dev.headroom.store.Region;
import dev.headroom.store.Sink;
import dev.headroom.store.Source;
import dev.headroom.store.Store;
import dev.headroom.store.StoreStatistics;
import dev.headroom.store.admit.Claim;
import dev.headroom.store.admit.Core;
import dev.headroom.store.admit.DeviceGrant;
import dev.headroom.store.admit.Grant;
import dev.headroom.store.admit.HostGrant;
import dev.headroom.store.admit.Monitor;
import dev.headroom.store.admit.Reclaiming;
import dev.headroom.store.move.Machinery;
import dev.headroom.store.move.SpillChannels;
import dev.headroom.store.move.SpillFile;
import dev.headroom.store.replay.Replay;
import dev.headroom.store.table.Access;
import dev.headroom.store.table.Block;
import dev.headroom.store.table.Entry;
import dev.headroom.store.table.Marks;
import dev.headroom.telemetry.internal.Census;
import dev.headroom.telemetry.internal.Recorder;
import java.util.ArrayList;
import java.util.Collection;
import java.util.Comparator;
import java.util.LinkedHashSet;
import java.util.List;
import java.util.Objects;
import java.util.Optional;
import java.util.Set;
import java.util.concurrent.CompletableFuture;
import java.util.function.UnaryOperator;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/** The store's front: it checks arguments, takes the lock, and hands over. See {@link Table}. */
public final class TensorStore implements Store {
  final Core core;
  final DevicePool pool;
  final Recorder recorder;
  final Runnable requireOpen = this::requireOpen;

  private final Monitor monitor = new Monitor();
  private final Timelines timelines;
  private final StoreSettings settings;
  private final Set<TensorScope> scopes = new LinkedHashSet<>();

  /** Owns the scratch memory of leases that have no tensor. */
  private @Nullable TensorScope ofScratch;

  private volatile @Nullable Timeline lastLeasing;
  private volatile @Nullable String retirement;
  private volatile boolean closed;

  public TensorStore(Device device, DevicePool pool, Timelines timelines, StoreSettings settings) {
    this(device, pool, timelines, settings, SpillChannels::open);
  }

  TensorStore(
      Device device,
      DevicePool pool,
      Timelines timelines,
      StoreSettings settings,
      SpillFile.Opener opener) {
    this.pool = pool;
    this.timelines = timelines;
    this.settings = settings;
    recorder = timelines.recorder();
    Machinery with =
        new Machinery(
            device,
            pool,
            timelines,
            monitor,
            new Machinery.Settings(
                settings.hostBudgetBytes(),
                settings.diskBudgetBytes(),
                settings.spillFolder(),
                opener,
                settings.deduplication()));
    try {
      core =
          new Core(monitor, with, pool, recorder, settings.eviction(), this::entries, Replay::new);
    } catch (RuntimeException e) {
      with.close();
      throw e;
    }
    pool.setReclaimer(new Reclaiming(core, this::countScope));
  }

  private Stream<Entry> entries() {
    return scopes.stream().flatMap(scope -> scope.entries().stream());
  }

  private void countScope(Census census, long scopeId) {
    scopes.stream()
        .filter(scope -> scope.owner().id() == scopeId)
        .flatMap(scope -> scope.entries().stream())
        .forEach(
            entry -> {
              census.addTensor(entry.subject(), entry.byteSize());
              census.leasedBytes += entry.claims().isEmpty() ? 0 : entry.byteSize();
            });
  }

  /** Creates the tensor side of a scope, whose limit it shares with the scope's buffers. */
  public TensorScope newScope(String name, @Nullable Ledger limit) {
    try (var _ = enter()) {
      TensorScope scope = new TensorScope(this, name, limit);
      scopes.add(scope);
      return scope;
    }
  }

  /**
   * Makes the tensor behind a lease's scratch memory, which counts as a scope's if one is given.
   */
  StoredTensor newScratch(@Nullable TensorScope scope, long byteSize) {
    try (var _ = enter()) {
      if (scope == null && ofScratch == null) {
        ofScratch = new TensorScope(this, "(scratch)", null);
        ofScratch.owner().shareAmongStrangers();
      }
      return Objects.requireNonNull(scope != null ? scope : ofScratch).newScratch(this, byteSize);
    }
  }

  public StoreSettings settings() {
    return settings;
  }

  @Override
  public LeaseRequest<Lease> lease(DeviceStream stream) {
    Objects.requireNonNull(stream, "stream");
    requireOpen();
    requireNotRetired();
    return new Request<>(this) {
      @Override
      Grant newGrant(long timeoutNanos) {
        requireNotRetired();
        return new DeviceGrant(
            core,
            timelineOf(stream),
            claimsWithScratch(),
            hasScratch(),
            timeoutNanos < Long.MAX_VALUE);
      }

      @Override
      Lease asLease(Grant grant) {
        return (DeviceGrant) grant;
      }

      @Override
      public long sufficientBudgetBytes() {
        return pool.sufficientBudget(byteSizes());
      }
    };
  }

  @Override
  public LeaseRequest<HostLease> leaseOnHost() {
    requireOpen();
    return new Request<>(this) {
      @Override
      Grant newGrant(long timeoutNanos) {
        return new HostGrant(core, claimsWithScratch(), hasScratch());
      }

      @Override
      LeaseRequest<HostLease> add(Region region, Access access) {
        throw new IllegalArgumentException(
            "The %s is at the device's addresses, so only a lease on a stream can hold it"
                .formatted(Objects.requireNonNull(region, "region")));
      }

      @Override
      HostLease asLease(Grant grant) {
        return (HostGrant) grant;
      }

      @Override
      public long sufficientBudgetBytes() {
        return Machinery.hostBudgetHolding(byteSizes());
      }
    };
  }

  @SuppressWarnings("ReferenceEquality") // A miss only costs the look-up.
  private Timeline timelineOf(DeviceStream stream) {
    Timeline last = lastLeasing;
    if (last == null || last.stream() != stream || stream.isClosed()) {
      last = timelines.of(stream);
      lastLeasing = last;
    }
    return last;
  }

  @Override
  public void declareOrder(DeviceStream stream, List<? extends LeaseRequest<Lease>> leases) {
    List<List<Claim>> order = new ArrayList<>();
    for (LeaseRequest<Lease> lease : leases) {
      if (!(lease instanceof Request<Lease> request) || request.store != this) {
        throw new IllegalArgumentException("A declared lease belongs to another runtime");
      }
      order.add(List.of(request.claims()));
    }
    try (var _ = enter()) {
      requireNotRetired();
      core.steering.declareOrder(timelines.of(stream), order);
    }
  }

  @Override
  public void prefetch(Collection<? extends Tensor> tensors) {
    try (var _ = enter()) {
      requireNotRetired();
      core.steering.prefetch(own(tensors));
    }
  }

  @Override
  public CompletableFuture<Boolean> whenFetched(Collection<? extends Tensor> tensors) {
    try (var _ = enter()) {
      return core.steering.whenFetched(own(tensors));
    }
  }

  @Override
  public void writeBack(Collection<? extends Tensor> tensors) {
    try (var _ = enter()) {
      core.steering.writeBack(own(tensors));
    }
  }

  @Override
  public boolean evict(Tensor tensor) {
    try (var _ = enter()) {
      return core.steering.evict(own(tensor));
    }
  }

  @Override
  public CompletableFuture<Boolean> spill(Tensor tensor) {
    try (var _ = enter()) {
      return core.steering.evict(own(tensor))
          ? core.steering.spill(own(tensor))
          : CompletableFuture.completedFuture(false);
    }
  }

  @Override
  public long evictAll() {
    try (var _ = enter()) {
      return core.steering.evictAll();
    }
  }

  @Override
  public void setKeepResident(Tensor tensor, boolean keep) {
    mark(tensor, marks -> new Marks(keep, marks.priority(), marks.discardable()));
  }

  @Override
  public void setPriority(Tensor tensor, int priority) {
    try (var _ = enter()) {
      core.steering.setPriority(own(tensor), priority);
    }
  }

  @Override
  public void setDiscardable(Tensor tensor, boolean discardable) {
    mark(tensor, marks -> new Marks(marks.keepResident(), marks.priority(), discardable));
  }

  private void mark(Tensor tensor, UnaryOperator<Marks> change) {
    try (var _ = enter()) {
      core.steering.mark(own(tensor), change);
    }
  }

  @Override
  public boolean isDiscarded(Tensor tensor) {
    try (var _ = enter()) {
      return blocksOf(own(tensor)).anyMatch(Block::isDiscarded);
    }
  }

  @Override
  public boolean isResident(Tensor tensor) {
    try (var _ = enter()) {
      return core.steering.isResident(own(tensor));
    }
  }

  @Override
  public Optional<Tier> tierOf(Tensor tensor) {
    try (var _ = enter()) {
      StoredTensor stored = own(tensor);
      return core.steering.isResident(stored)
          ? Optional.of(Tier.DEVICE)
          : slowestOffDevice(blocksOf(stored));
    }
  }

  static Optional<Tier> slowestOffDevice(Stream<Block> blocks) {
    return blocks
        .filter(block -> block.frame() == null)
        .flatMap(block -> Stream.ofNullable(block.page()))
        .map(page -> page.host() == null ? Tier.DISK : Tier.HOST)
        .max(Comparator.naturalOrder());
  }

  private Stream<Block> blocksOf(StoredTensor tensor) {
    return core.steering.valuesOf(tensor).stream();
  }

  @Override
  public void group(Collection<? extends Tensor> tensors) {
    try (var _ = enter()) {
      core.steering.group(own(tensors));
    }
  }

  @Override
  public List<Tensor> tensors() {
    try (var _ = enter()) {
      return scopes.stream().flatMap(scope -> scope.tensors().stream()).toList();
    }
  }

  @Override
  public boolean contains(Tensor tensor) {
    Objects.requireNonNull(tensor, "tensor");
    return tensor instanceof StoredTensor stored
        && stored.scope.store == this
        && !stored.isClosed();
  }

  @Override
  public void closeAllTensors() {
    try (var _ = enter()) {
      flushAll("close all tensors");
      closeTensors();
      core.with.awaitQuiet();
      core.with.hostMemory.trim();
      core.with.hostMemory.awaitGrowth();
    }
  }

  @Override
  public CompletableFuture<Void> copyIn(Source source, Tensor target, long targetOffset) {
    StoredTensor part = own(target).bytes(targetOffset, source.byteSize());
    if (part.entry().description().readOnly() && !part.isWhole()) {
      throw new IllegalArgumentException(
          "The %s is read-only, and can only be replaced whole".formatted(part.whole()));
    }
    return core.copies.in(source, part);
  }

  @Override
  public CompletableFuture<Void> copyOut(Tensor source, long sourceOffset, Sink target) {
    StoredTensor part = own(source).bytes(sourceOffset, target.byteSize());
    return core.copies.out(part, part.whole(), target);
  }

  @Override
  public CompletableFuture<Void> flush(Tensor tensor) {
    StoredTensor whole = own(tensor).whole();
    if (whole.entry().sink() == null) {
      throw new IllegalArgumentException(
          "The %s has no source that takes its changes; create it with writableTensor, or use copyOut"
              .formatted(whole));
    }
    return core.copies.flush(whole);
  }

  @Override
  public void discard(Tensor tensor) {
    try (var _ = enter()) {
      core.edits.discard(own(tensor).requireChangeable());
    }
  }

  @Override
  public void truncate(Tensor tensor, long rowCount) {
    try (var _ = enter()) {
      StoredTensor stored = own(tensor).requireChangeable();
      stored.scope.truncate(stored, rowCount);
    }
  }

  @Override
  public void readBack(Lease lease, Tensor source, long sourceOffset, Sink target) {
    Objects.requireNonNull(lease, "lease");
    Objects.checkFromIndexSize(sourceOffset, target.byteSize(), source.byteSize());
    ReadBack.run(lease.stream(), lease.memory(source), sourceOffset, target);
  }

  @Override
  public void readBack(DeviceStream stream, Buffer source, long sourceOffset, Sink target) {
    Objects.requireNonNull(stream, "stream");
    Objects.checkFromIndexSize(sourceOffset, target.byteSize(), source.byteSize());
    ReadBack.run(stream, source.memory(stream), sourceOffset, target);
  }

  @Override
  public StoreStatistics statistics() {
    // Apart, since the pool may be waiting for the driver.
    StoreSnapshot.Reserved ofPool =
        new StoreSnapshot.Reserved(
            pool.budgetBytes(), pool.reservedBytes(), pool.peakReservedBytes());
    try (var _ = monitor.enter()) {
      return StoreSnapshot.of(core.with, ofPool);
    }
  }

  /** Copies the start of a buffer into a new tensor, even a read-only one. */
  void fill(StoredTensor tensor, Handover buffer) {
    Timeline user = buffer.lastUser();
    if (user.stream().isClosed()) {
      try (DeviceStream own = user.stream().device().newStream()) {
        fill(tensor, buffer, own);
      }
    } else {
      fill(tensor, buffer, user.stream());
    }
  }

  private void fill(StoredTensor tensor, Handover buffer, DeviceStream stream) {
    Claim[] claims = {new Claim(tensor, Access.WRITE)};
    DeviceGrant lease = new DeviceGrant(core, timelineOf(stream), claims, false, false);
    core.acquire(lease, Long.MAX_VALUE, requireOpen);
    try (lease) {
      stream
          .device()
          .transfer()
          .copy(stream, buffer.memory(stream), 0, lease.memory(tensor), 0, tensor.byteSize());
    }
  }

  /** Waits for the workers, and checks the table. No lease or copy may be open. */
  void validate() {
    try (var _ = monitor.enter()) {
      while (core.with.filler.isLoading()
          || scopes.stream()
              .anyMatch(scope -> scope.owner().unsettledTensors() > scope.entries().size())) {
        monitor.awaitUninterruptibly();
      }
      core.with.awaitQuiet();
      core.table.validate(entries().toList());
    }
  }

  /** Closes the libraries that are attached to any region, unless a lease is open. */
  public void closeLibraries() {
    List<StoredRegion> regions;
    try (var _ = monitor.enter()) {
      regions = scopes.stream().flatMap(scope -> scope.regions().stream()).toList();
      if (!regions.isEmpty()) {
        core.open.requireNone(_ -> true, "close the runtime");
      }
    }
    regions.forEach(StoredRegion::closeLibraries);
  }

  /** Closes every tensor and refuses new work, unless a lease is open. */
  public void stop() {
    try (var _ = monitor.enter()) {
      flushAll("close the runtime");
      core.admission.close();
      closed = true;
      scopes.forEach(TensorScope::markClosed);
      closeTensors();
    }
  }

  /** Frees the host and disk tiers, after {@link #stop()}. */
  public void close() {
    core.with.close();
  }

  private void flushAll(String action) {
    core.flushes.beforeClosing(this::entries, () -> core.open.requireNone(_ -> true, action));
  }

  private void closeTensors() {
    List<TensorScope> all = List.copyOf(scopes);
    all.forEach(TensorScope::removeAll);
    all.forEach(TensorScope::awaitSettled);
  }

  void adopt(TensorScope scope) {
    scopes.add(scope);
  }

  void forget(TensorScope scope) {
    scopes.remove(scope);
  }

  StoredTensor own(Tensor tensor) {
    if (!(tensor instanceof StoredTensor stored) || stored.scope.store != this) {
      Objects.requireNonNull(tensor, "A tensor is null; if it came from a map, check the name");
      requireStaying();
      if (tensor instanceof StoredTensor foreign) {
        foreign.scope.store.requireDevice();
      }
      throw new IllegalArgumentException(
          tensor instanceof StoredTensor
              ? "Tensor '%s' belongs to another runtime".formatted(tensor.name())
              : "Tensor '%s' is not a local one; if it is sharded, lease it through its sharded store, or use its shard()"
                  .formatted(tensor.name()));
    }
    stored.requireOpen();
    return stored;
  }

  private List<StoredTensor> own(Collection<? extends Tensor> tensors) {
    return tensors.stream().map(this::own).toList();
  }

  private Monitor enter() {
    Monitor entered = monitor.enter();
    if (closed || core.admission.isRefusing()) {
      try (entered) {
        requireOpen();
      }
    }
    return entered;
  }

  /**
   * Refuses new work on the device from now on, with this message. Copies and host leases go on.
   */
  public void retire(String reason) {
    retirement = reason;
  }

  /** Refuses to go on once its device takes no new work. */
  public void requireDevice() {
    requireStaying();
    requireNotRetired();
  }

  private void requireNotRetired() {
    String reason = retirement;
    if (reason != null) {
      throw new BackendUnavailableException(reason);
    }
  }

  /** Refuses to go on once its scopes are moving to another store. */
  void requireStaying() {
    core.admission.requireNoRefusal();
  }

  void requireOpen() {
    requireStaying();
    if (closed) {
      throw new IllegalStateException("The runtime is closed");
    }
  }
}
