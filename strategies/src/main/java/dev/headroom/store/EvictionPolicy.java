package dev.headroom.store;

import java.util.List;

/**
 * Predicts when tensors are next leased. The store evicts what is furthest ahead, and prefetches
 * what is nearest. Found by {@link java.util.ServiceLoader} or passed in, and chosen by name.
 */
public interface EvictionPolicy {
  /** The name that users choose it by, in lower case. */
  String name();

  /** Creates the state for one store. */
  Forecast newForecast();

  /**
   * One tensor's part in a lease.
   *
   * @param item stands for the tensor, and equals that of any other with the same scope name, name
   *     and range, so that a tensor which each step makes anew is recognised
   * @param byteSize its size
   * @param needsContents false if the lease overwrites it
   */
  record Use(Object item, long byteSize, boolean needsContents) {}

  /**
   * What a policy has learnt. The store calls it on one thread at a time, and may report leases
   * late, but always before it asks a question. A wrong answer costs time only.
   *
   * <p>A <i>sequence</i> is an object that stands for one stream's leases.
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

    /** Notes that a sequence is about to repeat these leases. */
    default void declared(Object sequence, List<List<Use>> leases) {}
  }
}
