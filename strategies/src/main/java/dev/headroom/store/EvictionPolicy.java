package dev.headroom.store;

import dev.headroom.internal.Providers;
import java.util.List;
import java.util.Objects;
import org.jspecify.annotations.Nullable;

/**
 * Predicts when tensors are next leased. The store evicts what is furthest ahead, and prefetches
 * what is nearest. Found by {@link java.util.ServiceLoader} or passed in, and chosen by name. Any
 * thread may call it, and nobody closes it.
 */
public interface EvictionPolicy {
  /** The policies that {@link java.util.ServiceLoader} finds, sorted by name. */
  static List<EvictionPolicy> all() {
    return Providers.load(EvictionPolicy.class, "eviction policy", EvictionPolicy::name, List.of())
        .all();
  }

  /** The name that users choose it by, in lower case. */
  String name();

  /** Creates the state for one store. */
  Forecast newForecast();

  /** One tensor's part in a lease. Immutable, and equal to another with the same parts. */
  final class Use {
    private final Object item;
    private final long byteSize;
    private final boolean needsContents;

    private Use(Object item, long byteSize, boolean needsContents) {
      this.item = Objects.requireNonNull(item, "item");
      this.byteSize = byteSize;
      this.needsContents = needsContents;
    }

    /** Makes one, as a policy's tests do. A policy itself hands back those that it was given. */
    public static Use of(Object item, long byteSize, boolean needsContents) {
      return new Use(item, byteSize, needsContents);
    }

    /**
     * Stands for the tensor, whatever its size. It equals that of any other with the same scope
     * name, name and range, so that a tensor which each step makes anew is recognised.
     */
    public Object item() {
      return item;
    }

    /** The tensor's size. */
    public long byteSize() {
      return byteSize;
    }

    /** False if the lease overwrites the tensor. */
    public boolean needsContents() {
      return needsContents;
    }

    @Override
    public boolean equals(@Nullable Object other) {
      return other instanceof Use use
          && byteSize == use.byteSize
          && needsContents == use.needsContents
          && item.equals(use.item);
    }

    @Override
    public int hashCode() {
      return 31 * (31 * item.hashCode() + Long.hashCode(byteSize))
          + Boolean.hashCode(needsContents);
    }

    @Override
    public String toString() {
      return "Use[item=%s, byteSize=%d, needsContents=%b]".formatted(item, byteSize, needsContents);
    }
  }

  /**
   * What a policy has learnt. The store calls it on one thread at a time, and may report leases
   * late, but always before it asks a question. A wrong answer costs time only.
   *
   * <p>A <i>sequence</i> is an object that stands for one stream's leases.
   *
   * <p>Calls come under the store's lock, so they must be quick, and must neither block nor call
   * Headroom. A forecast is not told when a sequence or an item is gone, so it must bound what it
   * remembers.
   */
  interface Forecast {
    /**
     * The distance of an item that is not expected. The store then goes by how long it was idle.
     */
    long UNKNOWN = -1;

    /** Notes a lease. */
    void leased(Object sequence, List<Use> uses);

    /** How many leases, of all sequences, come before an item's next one, or {@link #UNKNOWN}. */
    long distance(Object item);

    /** The lease that is expected after {@code skip} others in a sequence; empty if none is. */
    default List<Use> upcoming(Object sequence, int skip) {
      return List.of();
    }

    /**
     * After how many leases a sequence is expected to repeat itself, or 0 if it is not. The store
     * then plans that step once, and while it follows the plan it may leave whole steps unreported.
     */
    default int period(Object sequence) {
      return 0;
    }

    /** Notes that a sequence is about to repeat these leases. */
    default void declared(Object sequence, List<List<Use>> leases) {}
  }
}
