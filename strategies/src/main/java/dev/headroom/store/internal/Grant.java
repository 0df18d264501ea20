package dev.headroom.store.internal;

import dev.headroom.api.OutOfBudgetException;
import dev.headroom.api.Tensor;
import java.util.Arrays;
import java.util.HashMap;
import java.util.Map;
import java.util.stream.Collectors;
import org.jspecify.annotations.Nullable;

/** A lease of either kind, as {@link Admission} sees it. Guarded by the store's lock. */
abstract sealed class Grant permits DeviceGrant, HostGrant {
  /** Above this many tensors, finding one by name goes through a map. */
  private static final int LARGEST_SEARCHED = 8;

  final Claim[] claims;
  final Thread holder = Thread.currentThread();

  /** Its place in the list of open leases. */
  int position = -1;

  /** Set before it is admitted, if anything follows leases. */
  @Nullable LeaseTrace trace;

  /**
   * Written under the lock. Whoever reads it without is the lease's user, who has seen it close.
   */
  boolean closed;

  /** Whether it is still being prepared, and so in no user's hands. */
  boolean preparing;

  private final @Nullable Map<Request.Part, Integer> indexes;

  Grant(Request<?> request) {
    claims = new Claim[request.size()];
    Map<Request.Part, Integer> map = claims.length > LARGEST_SEARCHED ? new HashMap<>() : null;
    for (int i = 0; i < claims.length; i++) {
      Request.Wish wish = request.wish(i);
      claims[i] = new Claim(wish.tensor(), wish.access());
      if (map != null) {
        map.put(Request.Part.of(wish.tensor()), i);
      }
    }
    indexes = map;
  }

  /**
   * Gets the claimed tensors ready and hands them over. False if other leases hold the memory.
   *
   * @param inLine to be left once the memory is certain, so that others need not wait for its loads
   */
  abstract boolean prepare(Lines.Place inLine);

  /** Ends it, as its user does. */
  abstract void close();

  /** Lets go of whatever {@link #prepare} took. */
  abstract void letGo();

  /** Explains why {@link #prepare} cannot succeed. */
  abstract OutOfBudgetException shortage();

  /** Whether closing another lease could give this one memory. */
  abstract boolean competesWith(Grant other);

  /** The position of a tensor's claim, for a user of an open lease. Needs no lock. */
  int indexOf(Tensor tensor) {
    if (closed) {
      throw new IllegalStateException("The lease is closed");
    }
    if (indexes != null && tensor instanceof StoredTensor stored) {
      Integer index = indexes.get(Request.Part.of(stored));
      if (index != null) {
        return index;
      }
    }
    for (int i = 0; i < claims.length; i++) {
      if (claims[i].tensor == tensor || claims[i].tensor.sharesStorageWith(tensor)) {
        return i;
      }
    }
    throw new IllegalArgumentException("The %s is not part of %s".formatted(tensor, this));
  }

  long byteSize() {
    return Arrays.stream(claims).mapToLong(claim -> claim.span().length()).sum();
  }

  void requireContents() {
    for (Claim claim : claims) {
      if (claim.needsContents() && claim.storage().lost.overlaps(claim.span())) {
        throw Location.discarded(claim.storage());
      }
    }
  }

  @Override
  public String toString() {
    String names =
        Arrays.stream(claims)
            .limit(3)
            .map(claim -> "'" + claim.tensor.name() + "'")
            .collect(Collectors.joining(", "));
    return "a lease on "
        + names
        + (claims.length > 3 ? " and " + (claims.length - 3) + " more" : "");
  }
}
