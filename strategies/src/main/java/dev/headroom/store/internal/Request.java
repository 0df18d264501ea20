package dev.headroom.store.internal;

import dev.headroom.api.Tensor;
import dev.headroom.store.LeaseRequest;
import java.time.Duration;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.Collection;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.Optional;
import java.util.concurrent.TimeUnit;
import org.jspecify.annotations.Nullable;

/** Collects a lease's tensors, merging those that are named twice. */
abstract class Request<L> implements LeaseRequest<L> {
  /** Up to this many tensors, repeats are found by comparing each with all the others. */
  private static final int LARGEST_SEARCHED = 8;

  private final TensorStore store;
  private Wish[] wishes = new Wish[2];
  private int size;
  private @Nullable Map<Entry, List<Integer>> positions;

  record Wish(StoredTensor tensor, Access access) {}

  /** Equal for all names and views of the same bytes. */
  record Part(Entry entry, Span span) {
    static Part of(StoredTensor tensor) {
      return new Part(tensor.entry, tensor.span);
    }
  }

  Request(TensorStore store) {
    this.store = store;
  }

  /** Acquires, or returns null after waiting so long for other leases. */
  abstract @Nullable L acquire(long timeoutNanos);

  TensorStore store() {
    return store;
  }

  int size() {
    return size;
  }

  Wish wish(int index) {
    return wishes[index];
  }

  List<Wish> wishes() {
    return Arrays.asList(wishes).subList(0, size);
  }

  long[] byteSizes() {
    return wishes().stream().mapToLong(wish -> wish.tensor().byteSize()).toArray();
  }

  @Override
  public L acquire() {
    return Objects.requireNonNull(acquire(Long.MAX_VALUE));
  }

  @Override
  public Optional<L> tryAcquire(Duration timeout) {
    return Optional.ofNullable(acquire(Math.max(0, TimeUnit.NANOSECONDS.convert(timeout))));
  }

  @Override
  public LeaseRequest<L> read(Collection<? extends Tensor> tensors) {
    return add(tensors.toArray(Tensor[]::new), Access.READ);
  }

  @Override
  public LeaseRequest<L> read(Tensor... tensors) {
    return add(tensors, Access.READ);
  }

  @Override
  public LeaseRequest<L> update(Collection<? extends Tensor> tensors) {
    return add(tensors.toArray(Tensor[]::new), Access.UPDATE);
  }

  @Override
  public LeaseRequest<L> update(Tensor... tensors) {
    return add(tensors, Access.UPDATE);
  }

  @Override
  public LeaseRequest<L> write(Collection<? extends Tensor> tensors) {
    return add(tensors.toArray(Tensor[]::new), Access.WRITE);
  }

  @Override
  public LeaseRequest<L> write(Tensor... tensors) {
    return add(tensors, Access.WRITE);
  }

  private LeaseRequest<L> add(Tensor[] tensors, Access access) {
    for (Tensor tensor : tensors) {
      StoredTensor stored = store.own(tensor);
      if (access != Access.READ && stored.entry.readOnly) {
        throw new IllegalArgumentException("The " + stored + " is read-only");
      }
      add(new Wish(stored, access));
    }
    return this;
  }

  private void add(Wish wish) {
    if (positions == null && size == LARGEST_SEARCHED) {
      positions = new HashMap<>();
      for (int i = 0; i < size; i++) {
        positionsOf(wishes[i], positions).add(i);
      }
    }
    List<Integer> candidates = positions == null ? null : positionsOf(wish, positions);
    int count = candidates == null ? size : candidates.size();
    int same = -1;
    for (int i = 0; i < count; i++) {
      int index = candidates == null ? i : candidates.get(i);
      same = isSame(wishes[index], wish) ? index : same;
    }
    if (same >= 0) {
      wishes[same] = new Wish(wish.tensor(), wish.access().and(wishes[same].access()));
      return;
    }
    if (candidates != null) {
      candidates.add(size);
    }
    if (size == wishes.length) {
      wishes = Arrays.copyOf(wishes, 4 * size);
    }
    wishes[size++] = wish;
  }

  private static List<Integer> positionsOf(Wish wish, Map<Entry, List<Integer>> positions) {
    return positions.computeIfAbsent(wish.tensor().entry, _ -> new ArrayList<>(1));
  }

  private static boolean isSame(Wish earlier, Wish later) {
    if (earlier.tensor().entry != later.tensor().entry) {
      return false;
    }
    Span span = later.tensor().span;
    boolean same = earlier.tensor().span.equals(span);
    boolean onlyRead = earlier.access() == Access.READ && later.access() == Access.READ;
    if (!same && !onlyRead && earlier.tensor().span.overlaps(span)) {
      throw new IllegalArgumentException(
          "Two ranges of the %s overlap, and one is written; lease one range that covers both"
              .formatted(later.tensor()));
    }
    return same;
  }
}
