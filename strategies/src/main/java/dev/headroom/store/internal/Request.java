package dev.headroom.store.internal;

import dev.headroom.api.Tensor;
import dev.headroom.store.LeaseRequest;
import java.time.Duration;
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
  private @Nullable Index index;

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

  Wish wish(int position) {
    return wishes[position];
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
    if (index == null && size == LARGEST_SEARCHED) {
      index = new Index();
      for (int i = 0; i < size; i++) {
        index.add(wishes[i], i);
      }
    }
    int position = index == null ? -1 : index.positionOf(wish);
    if (index == null || index.mayClash(wish, position < 0 ? null : wishes[position])) {
      for (int i = 0; i < size; i++) {
        position = isSame(wishes[i], wish) ? i : position;
      }
    }
    if (position >= 0) {
      wishes[position] = new Wish(wish.tensor(), wish.access().and(wishes[position].access()));
    } else {
      wishes = size < wishes.length ? wishes : Arrays.copyOf(wishes, 4 * size);
      position = size++;
      wishes[position] = wish;
    }
    if (index != null) {
      index.add(wishes[position], position);
    }
  }

  /** Finds repeats and overlaps in a long request without comparing each pair. */
  private static final class Index {
    private final Map<Part, Integer> positions = new HashMap<>();
    private final Map<Entry, SpanSet> ranges = new HashMap<>();
    private final Map<Entry, SpanSet> written = new HashMap<>();

    void add(Wish wish, int position) {
      StoredTensor tensor = wish.tensor();
      positions.put(Part.of(tensor), position);
      ranges.computeIfAbsent(tensor.entry, _ -> new SpanSet()).add(tensor.span);
      if (wish.access() != Access.READ) {
        written.computeIfAbsent(tensor.entry, _ -> new SpanSet()).add(tensor.span);
      }
    }

    int positionOf(Wish wish) {
      return positions.getOrDefault(Part.of(wish.tensor()), -1);
    }

    boolean mayClash(Wish wish, @Nullable Wish same) {
      if (same != null) {
        return same.access() == Access.READ && wish.access() != Access.READ;
      }
      SpanSet taken = (wish.access() == Access.READ ? written : ranges).get(wish.tensor().entry);
      return taken != null && taken.overlaps(wish.tensor().span);
    }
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
