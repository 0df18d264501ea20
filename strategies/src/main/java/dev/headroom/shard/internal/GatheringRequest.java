package dev.headroom.shard.internal;

import dev.headroom.api.DeviceMemory;
import dev.headroom.api.DeviceStream;
import dev.headroom.api.Lease;
import dev.headroom.api.Tensor;
import dev.headroom.shard.ShardedTensor;
import dev.headroom.store.LeaseRequest;
import dev.headroom.store.Region;
import java.time.Duration;
import java.util.ArrayList;
import java.util.Collection;
import java.util.LinkedHashSet;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.Set;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.atomic.AtomicBoolean;
import java.util.function.Consumer;
import java.util.function.Function;
import java.util.stream.Collectors;

/** A request for local and sharded tensors. Acquiring turns it into one for local tensors alone. */
final class GatheringRequest implements LeaseRequest<Lease> {
  private final RankStore store;
  private final DeviceStream stream;
  private final Set<Part> parts = new LinkedHashSet<>();
  private final List<Tensor> reads = new ArrayList<>();
  private final List<Tensor> updates = new ArrayList<>();
  private final List<Tensor> writes = new ArrayList<>();

  private final List<Consumer<LeaseRequest<Lease>>> additions = new ArrayList<>();

  /** Gathered, but not in a lease yet. */
  private List<Copy> gathered = List.of();

  GatheringRequest(RankStore store, DeviceStream stream) {
    this.store = store;
    this.stream = stream;
  }

  @Override
  public LeaseRequest<Lease> read(Collection<? extends Tensor> tensors) {
    for (Tensor tensor : tensors) {
      if (!(tensor instanceof ShardedTensor sharded)) {
        reads.add(tensor);
      } else if (parts.add(store.own(sharded))) {
        abandon();
      }
    }
    return this;
  }

  @Override
  public LeaseRequest<Lease> update(Collection<? extends Tensor> tensors) {
    updates.addAll(requireLocal(tensors));
    return this;
  }

  @Override
  public LeaseRequest<Lease> write(Collection<? extends Tensor> tensors) {
    writes.addAll(requireLocal(tensors));
    return this;
  }

  @Override
  public LeaseRequest<Lease> read(Region region) {
    return add(request -> request.read(region));
  }

  @Override
  public LeaseRequest<Lease> update(Region region) {
    return add(request -> request.update(region));
  }

  @Override
  public LeaseRequest<Lease> write(Region region) {
    return add(request -> request.write(region));
  }

  @Override
  public LeaseRequest<Lease> append(Tensor tensor, long rowCount) {
    return add(request -> request.append(tensor, rowCount));
  }

  @Override
  public LeaseRequest<Lease> scratch(long byteSize) {
    return add(request -> request.scratch(byteSize));
  }

  private LeaseRequest<Lease> add(Consumer<LeaseRequest<Lease>> addition) {
    // A local request has the rules.
    addition.accept(local(List.of()));
    additions.add(addition);
    return this;
  }

  @Override
  public CompletableFuture<Lease> acquireAsync() {
    if (!parts.isEmpty()) {
      throw new UnsupportedOperationException(
          "All ranks must gather in the same order, so sharded tensors are leased with acquire()");
    }
    return local(List.of()).acquireAsync();
  }

  @Override
  public long sufficientBudgetBytes() {
    List<Tensor> standIns =
        parts.stream().map(part -> new Copy(part, store.workspace, false).tensor).toList();
    try {
      return local(standIns).sufficientBudgetBytes();
    } finally {
      standIns.forEach(Tensor::close);
    }
  }

  @Override
  public Lease acquire() {
    return acquire(request -> Optional.of(request.acquire())).orElseThrow();
  }

  @Override
  public Optional<Lease> tryAcquire(Duration timeout) {
    return acquire(request -> request.tryAcquire(timeout));
  }

  /** Frees the copies of an attempt that has failed. */
  void abandon() {
    store.copies.release(gathered);
    gathered = List.of();
  }

  private Optional<Lease> acquire(Function<LeaseRequest<Lease>, Optional<Lease>> attempt) {
    if (parts.isEmpty()) {
      return attempt.apply(local(List.of()));
    }
    store.requireSound();
    parts.forEach(RankStore::requireOpen);
    if (store.size() == 1) {
      // The only shard is the whole, so there is nothing to copy.
      Map<Part, Tensor> shards =
          parts.stream().collect(Collectors.toMap(part -> part, Part::shard));
      return attempt.apply(local(shards.values())).map(lease -> new Held(lease, shards, List.of()));
    }
    if (gathered.isEmpty()) {
      gathered = store.gather(List.copyOf(parts));
      store.unfinished.add(this);
    }
    gathered.forEach(copy -> store.courier.await(copy.filled));
    gathered.forEach(this::requireCurrent);
    List<Copy> copies = gathered;
    Optional<Lease> lease = attempt.apply(local(copies.stream().map(copy -> copy.tensor).toList()));
    if (lease.isEmpty()) {
      return lease;
    }
    gathered = List.of();
    store.unfinished.remove(this);
    Map<Part, Tensor> byPart =
        copies.stream().collect(Collectors.toMap(copy -> copy.part, copy -> copy.tensor));
    return Optional.of(new Held(lease.get(), byPart, copies));
  }

  /** Only the owner can tell, and the others' copies are as stale, so the job cannot go on. */
  private void requireCurrent(Copy copy) {
    if (copy.isStale()) {
      store.courier.abort(
          new IllegalStateException(
              "The shard of '%s' changed after it was gathered ahead. Change a shard only after its reduce, or after endPass"
                  .formatted(copy.part.label())));
    }
  }

  private LeaseRequest<Lease> local(Collection<Tensor> copies) {
    LeaseRequest<Lease> local =
        store
            .workspace
            .store()
            .lease(stream)
            .read(copies)
            .read(reads)
            .update(updates)
            .write(writes);
    additions.forEach(addition -> addition.accept(local));
    return local;
  }

  private static Collection<? extends Tensor> requireLocal(Collection<? extends Tensor> tensors) {
    for (Tensor tensor : tensors) {
      if (tensor instanceof ShardedTensor) {
        throw new IllegalArgumentException(
            "The %s can only be read; to change it, lease its shard()".formatted(tensor));
      }
    }
    return tensors;
  }

  /** The local lease, and the local tensor that stands for each part. */
  private final class Held implements Lease {
    private final Lease local;
    private final Map<Part, Tensor> byPart;
    private final List<Copy> copies;
    private final AtomicBoolean closed = new AtomicBoolean();

    Held(Lease local, Map<Part, Tensor> byPart, List<Copy> copies) {
      this.local = local;
      this.byPart = byPart;
      this.copies = copies;
      store.openLeases.incrementAndGet();
    }

    @Override
    public DeviceStream stream() {
      return stream;
    }

    @Override
    public DeviceMemory memory(Tensor tensor) {
      if (!(tensor instanceof View view)) {
        return local.memory(tensor);
      }
      Tensor copy = byPart.get(view.part);
      if (copy == null) {
        throw new IllegalArgumentException("The %s is not part of this lease".formatted(tensor));
      }
      return local.memory(copy);
    }

    @Override
    public DeviceMemory scratch() {
      return local.scratch();
    }

    @Override
    public void close() {
      if (closed.getAndSet(true)) {
        return;
      }
      try {
        local.close();
      } finally {
        release();
      }
    }

    private void release() {
      try {
        if (!copies.isEmpty()) {
          store.copies.releaseAfter(stream, copies);
        }
      } finally {
        store.openLeases.decrementAndGet();
      }
    }
  }
}
