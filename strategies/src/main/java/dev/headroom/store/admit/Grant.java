package dev.headroom.store.admit;

import dev.headroom.api.Tensor;
import dev.headroom.space.Span;
import dev.headroom.store.table.Block;
import dev.headroom.store.table.Body;
import dev.headroom.store.table.Entry;
import dev.headroom.store.table.Frame;
import dev.headroom.store.table.Tiles;
import java.util.Arrays;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.stream.Collectors;
import org.jspecify.annotations.Nullable;

/** A lease of either kind. */
public abstract sealed class Grant extends Ticket permits DeviceGrant, HostGrant {
  /** Above this many tensors, finding one by name goes through a map. */
  private static final int LARGEST_SEARCHED = 8;

  /** The thread that asked for it, for messages. */
  final Thread asker = Thread.currentThread();

  final Core core;

  /** Its place among the open leases. */
  int position = -1;

  /** Set before it is admitted, if anything follows leases. */
  @Nullable LeaseTrace trace;

  /**
   * Written under the lock. Whoever reads it without is the lease's user, who has seen it close.
   */
  boolean isClosed;

  private final boolean hasScratch;
  private final @Nullable Map<View.Part, Integer> indexes;

  /** Takes claims of which the last, if it has scratch memory, is on a tensor that ends with it. */
  Grant(Core core, Claim[] claims, boolean hasScratch) {
    super(claims);
    this.core = core;
    this.hasScratch = hasScratch;
    indexes = claims.length > LARGEST_SEARCHED ? indexesOf(claims) : null;
  }

  private static Map<View.Part, Integer> indexesOf(Claim[] claims) {
    Map<View.Part, Integer> indexes = new HashMap<>();
    for (int i = 0; i < claims.length; i++) {
      indexes.put(claims[i].view.part(), i);
    }
    return indexes;
  }

  /** Ends it, as its user does. It takes the lock. */
  public abstract void close();

  /** Serves it at once, if no one waits and that takes no decision. */
  boolean tryAtOnce() {
    return false;
  }

  /** Starts what can run beside its work, once it is served. */
  void lookAhead() {}

  /** Shows the rows that it appends, once it is served. */
  final void showNewRows() {
    for (Claim claim : claims) {
      if (claim.hasGrown) {
        claim.view.resized();
      }
    }
  }

  @Override
  final void endAttempt() {
    for (Claim claim : claims) {
      if (claim.hasGrown) {
        core.growth.settle(claim, isClosed && claim.changes());
      }
      if (claim.onRegion != null) {
        claim.onRegion.end();
        claim.onRegion = null;
      }
    }
  }

  /** Closes the tensor behind its scratch memory, once it has ended or was not served. */
  final void endScratch() {
    if (hasScratch && !claims[claims.length - 1].entry.isClosed()) {
      core.close(claims[claims.length - 1].entry);
    }
  }

  final boolean isScratch(Claim claim) {
    return hasScratch && claim == claims[claims.length - 1];
  }

  final int indexOfScratch() {
    requireOpen();
    if (!hasScratch) {
      throw new IllegalStateException("The lease's request asked for no scratch memory");
    }
    return claims.length - 1;
  }

  /** The position of a tensor's claim, for a user of an open lease. Needs no lock. */
  final int indexOf(Tensor tensor) {
    requireOpen();
    if (tensor instanceof View view) {
      if (indexes != null) {
        Integer index = indexes.get(view.part());
        if (index != null) {
          return index;
        }
      }
      for (int i = 0; indexes == null && i < claims.length; i++) {
        if (claims[i].view.equals(view) || claims[i].view.part().equals(view.part())) {
          return i;
        }
      }
    }
    throw new IllegalArgumentException("The %s is not part of %s".formatted(tensor, this));
  }

  private void requireOpen() {
    if (isClosed) {
      throw new IllegalStateException("The lease is closed");
    }
  }

  final long byteSize() {
    return Arrays.stream(claims)
        .mapToLong(Claim::byteSize)
        .reduce(0, (a, b) -> a + b < 0 ? Long.MAX_VALUE : a + b);
  }

  /**
   * Refuses what cannot be read before anything is evicted for it, and unshares what will change.
   */
  final void prepareContents() {
    for (Claim claim : claims) {
      if (claim.view.region != null) {
        claim.view.region.contents.prepare(claim);
        continue;
      }
      if (claim.needsContents() && !claim.old().isEmpty()) {
        core.failures.throwUnseen(claim);
        requireValue(claim);
      }
      if (claim.appendedBytes > 0) {
        core.growth.grow(claim);
      } else if (claim.isExclusive()) {
        core.prepareToChange(claim);
      }
    }
  }

  private void requireValue(Claim claim) {
    Body body = claim.entry.body();
    List<Entry> patches = claim.patches();
    Span span = claim.old();
    if (!patches.isEmpty()) {
      Tiles.valuesOf(claim.entry, span).forEach(block -> block.requireValue(claim.entry.name()));
      if (body.blocksIn(span).stream().anyMatch(Block::isLost)) {
        core.fold(patches);
      }
      return;
    }
    Frame holder = body.blockAt(span.start()).frame();
    if (holder == null || !holder.isFull() || !holder.isExactly(span)) {
      for (Block block : body.blocksIn(span)) {
        block.requireValue(claim.entry.name());
      }
    }
  }

  @Override
  public final String toString() {
    return "a lease on "
        + Arrays.stream(claims)
            .limit(3)
            .map(claim -> claim.view.label())
            .collect(Collectors.joining(", "))
        + (claims.length > 3 ? " and " + (claims.length - 3) + " more" : "");
  }
}
