package dev.headroom.store.internal;

import dev.headroom.api.Tensor;
import dev.headroom.store.LeaseRequest;
import dev.headroom.store.Region;
import dev.headroom.store.admit.Claim;
import dev.headroom.store.admit.Grant;
import dev.headroom.store.admit.View;
import dev.headroom.store.table.Access;
import dev.headroom.store.table.Claims;
import dev.headroom.store.table.Entry;
import java.time.Duration;
import java.util.Arrays;
import java.util.Collection;
import java.util.HashMap;
import java.util.Map;
import java.util.Objects;
import java.util.Optional;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.TimeUnit;
import java.util.stream.IntStream;
import java.util.stream.LongStream;
import org.jspecify.annotations.Nullable;

/** Collects a lease's tensors, merging those that are named twice. */
abstract class Request<L> implements LeaseRequest<L> {
  /** Up to this many tensors, repeats are found by comparing each with all the others. */
  private static final int LARGEST_SEARCHED = 8;

  private static final long NO_SCRATCH = -1;

  final TensorStore store;
  private StoredTensor[] tensors = new StoredTensor[4];
  private Access[] accesses = new Access[4];

  /** The bytes that are appended to each; null unless there are any. */
  private long @Nullable [] appended;

  private int size;
  private long scratchBytes = NO_SCRATCH;
  private @Nullable Index index;

  Request(TensorStore store) {
    this.store = store;
  }

  /** Makes a lease that has yet to be admitted. */
  abstract Grant newGrant(long timeoutNanos);

  /** The lease, as its user sees it. */
  abstract L asLease(Grant grant);

  /** New claims on its tensors. */
  Claim[] claims() {
    Claim[] claims = new Claim[size];
    for (int i = 0; i < size; i++) {
      claims[i] = new Claim(tensors[i], accesses[i], appendedTo(i));
    }
    return claims;
  }

  /** The same, and last one on a new tensor if there is to be scratch memory. */
  Claim[] claimsWithScratch() {
    if (!hasScratch()) {
      return claims();
    }
    Claim[] claims = Arrays.copyOf(claims(), size + 1);
    claims[size] =
        new Claim(
            store.newScratch(size == 0 ? null : tensors[size - 1].scope, scratchBytes),
            Access.WRITE);
    return claims;
  }

  private long appendedTo(int position) {
    return appended == null || position >= appended.length ? 0 : appended[position];
  }

  boolean hasScratch() {
    return scratchBytes != NO_SCRATCH;
  }

  long[] byteSizes() {
    return LongStream.concat(
            IntStream.range(0, size).mapToLong(i -> tensors[i].neededBytes() + appendedTo(i)),
            hasScratch() ? LongStream.of(scratchBytes) : LongStream.empty())
        .toArray();
  }

  @Override
  public L acquire() {
    Grant grant = newGrant(Long.MAX_VALUE);
    store.core.acquire(grant, Long.MAX_VALUE, store.requireOpen);
    return asLease(grant);
  }

  @Override
  public Optional<L> tryAcquire(Duration timeout) {
    long nanos = Math.max(0, TimeUnit.NANOSECONDS.convert(timeout));
    Grant grant = newGrant(nanos);
    return store.core.acquire(grant, nanos, store.requireOpen)
        ? Optional.of(asLease(grant))
        : Optional.empty();
  }

  @Override
  public CompletableFuture<L> acquireAsync() {
    Grant grant = newGrant(Long.MAX_VALUE);
    return store.core.acquireAsync(grant, asLease(grant), store.requireOpen);
  }

  @Override
  public LeaseRequest<L> scratch(long byteSize) {
    if (byteSize < 0) {
      throw new IllegalArgumentException("A size cannot be negative: " + byteSize);
    }
    if (hasScratch()) {
      throw new IllegalStateException("The request has scratch memory already; ask for the sum");
    }
    scratchBytes = byteSize;
    return this;
  }

  @Override
  public LeaseRequest<L> read(Collection<? extends Tensor> added) {
    return add(added, Access.READ);
  }

  @Override
  public LeaseRequest<L> read(Tensor... added) {
    return add(added, Access.READ);
  }

  @Override
  public LeaseRequest<L> update(Collection<? extends Tensor> added) {
    return add(added, Access.UPDATE);
  }

  @Override
  public LeaseRequest<L> update(Tensor... added) {
    return add(added, Access.UPDATE);
  }

  @Override
  public LeaseRequest<L> write(Collection<? extends Tensor> added) {
    return add(added, Access.WRITE);
  }

  @Override
  public LeaseRequest<L> write(Tensor... added) {
    return add(added, Access.WRITE);
  }

  @Override
  public LeaseRequest<L> read(Region region) {
    return add(region, Access.READ);
  }

  @Override
  public LeaseRequest<L> update(Region region) {
    return add(region, Access.UPDATE);
  }

  @Override
  public LeaseRequest<L> write(Region region) {
    return add(region, Access.WRITE);
  }

  LeaseRequest<L> add(Region region, Access access) {
    if (!(Objects.requireNonNull(region, "region") instanceof StoredRegion stored)
        || stored.handle.scope.store != store) {
      throw new IllegalArgumentException("The %s belongs to another runtime".formatted(region));
    }
    stored.handle.requireOpen();
    add(stored.handle, access);
    return this;
  }

  @Override
  public LeaseRequest<L> append(Tensor tensor, long rowCount) {
    StoredTensor stored = store.own(tensor);
    long bytes = stored.bytesToAppend(rowCount);
    if (bytes == 0) {
      add(stored, Access.READ);
      return this;
    }
    int position = positionOf(stored, Access.UPDATE);
    if (position >= 0 && accesses[position] != Access.READ) {
      throw changedTwice(stored);
    }
    position = add(stored, Access.UPDATE);
    if (appended == null || position >= appended.length) {
      appended =
          appended == null ? new long[tensors.length] : Arrays.copyOf(appended, tensors.length);
    }
    appended[position] = bytes;
    return this;
  }

  private static IllegalArgumentException changedTwice(StoredTensor tensor) {
    return new IllegalArgumentException(
        "A lease that appends to the %s can change it in no other way".formatted(tensor));
  }

  private LeaseRequest<L> add(Collection<? extends Tensor> added, Access access) {
    for (Tensor tensor : added) {
      add(store.own(tensor), access);
    }
    return this;
  }

  private LeaseRequest<L> add(Tensor[] added, Access access) {
    for (Tensor tensor : added) {
      add(store.own(tensor), access);
    }
    return this;
  }

  /** Where the same bytes are already, or -1. It refuses those that clash with others. */
  private int positionOf(StoredTensor tensor, Access access) {
    if (index == null && size == LARGEST_SEARCHED) {
      index = new Index();
      for (int i = 0; i < size; i++) {
        index.add(tensors[i], accesses[i], i);
      }
    }
    int position = index == null ? -1 : index.positions.getOrDefault(tensor.part(), -1);
    if (index == null || index.mayClash(tensor, access, position < 0 ? null : accesses[position])) {
      for (int i = 0; i < size; i++) {
        position = isSame(i, tensor, access) ? i : position;
      }
    }
    return position;
  }

  private int add(StoredTensor tensor, Access access) {
    if (access != Access.READ) {
      tensor.requireChangeable();
    }
    int position = positionOf(tensor, access);
    if (position >= 0 && access != Access.READ && appendedTo(position) > 0) {
      throw changedTwice(tensor);
    }
    if (position >= 0) {
      accesses[position] = access.and(accesses[position]);
    } else {
      if (size == tensors.length) {
        tensors = Arrays.copyOf(tensors, 4 * size);
        accesses = Arrays.copyOf(accesses, 4 * size);
      }
      position = size++;
      accesses[position] = access;
    }
    tensors[position] = tensor;
    if (index != null) {
      index.add(tensor, accesses[position], position);
    }
    return position;
  }

  private boolean isSame(int position, StoredTensor later, Access access) {
    StoredTensor earlier = tensors[position];
    if (earlier.entry() != later.entry()) {
      return false;
    }
    boolean same = earlier.part().equals(later.part());
    boolean onlyRead = accesses[position] == Access.READ && access == Access.READ;
    if (!same && !onlyRead && earlier.footprint().overlaps(later.footprint())) {
      throw new IllegalArgumentException(
          "The %s and the %s overlap, and one is written; lease one range that covers both"
              .formatted(earlier, later));
    }
    return same;
  }

  /** Finds repeats and overlaps in a long request without comparing each pair. */
  private static final class Index {
    final Map<View.Part, Integer> positions = new HashMap<>();
    private final Map<Entry, Claims> ranges = new HashMap<>();

    void add(StoredTensor tensor, Access access, int position) {
      positions.put(tensor.part(), position);
      ranges
          .computeIfAbsent(tensor.entry(), _ -> new Claims())
          .add(tensor.footprint(), tensor.isWhole(), access != Access.READ);
    }

    boolean mayClash(StoredTensor tensor, Access access, @Nullable Access same) {
      if (same != null) {
        return same == Access.READ && access != Access.READ;
      }
      Claims taken = ranges.get(tensor.entry());
      return taken != null && taken.conflictWith(tensor.footprint(), access != Access.READ);
    }
  }
}
