package dev.headroom.store.admit;

import dev.headroom.order.Fence;
import dev.headroom.space.Heap;
import dev.headroom.space.Span;
import dev.headroom.store.move.HostRoom;
import dev.headroom.store.move.Machinery;
import dev.headroom.store.table.Entry;
import dev.headroom.store.table.Extent;
import dev.headroom.store.table.Owner;
import dev.headroom.telemetry.internal.Subject;
import java.lang.foreign.MemorySegment;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.concurrent.CancellationException;
import org.jspecify.annotations.Nullable;

/** Pinned memory of the host tier, lent to a library that asked a region for too much. */
final class Overflow {
  /** The host tier aligns extents of this size to it. */
  private static final long PAGE_BYTES = 4096;

  private final Machinery with;
  private final Shortages shortages;
  private final Owner owner;
  private final Subject subject;
  private final Map<Long, Loan> byAddress = new HashMap<>();
  private long liveBytes;

  /**
   * @param shadow the place that it would have had in its region, which shows what budget would do
   */
  record Loan(Extent extent, long byteSize, Heap.@Nullable Allocation<Piece> shadow) {}

  Overflow(Core core, Entry entry) {
    with = core.with;
    shortages = core.shortages;
    owner = entry.owner();
    subject = entry.subject();
  }

  long liveBytes() {
    return liveBytes;
  }

  /** Waits for memory that the host may use at once. Null if the host budget has none. */
  @Nullable Extent take(long byteSize) {
    long length = Span.alignUp(byteSize, PAGE_BYTES);
    Extent extent = length > with.hostMemory.capacityBytes() ? null : await(length);
    if (extent != null) {
      Fence earlierUse = extent.earlierUse();
      boolean isSoiled = owner.mustScrub(extent.slot());
      MemorySegment bytes = extent.segment();
      with.hostMemory.countHolders(1);
      try {
        with.guard.unlocked(
            () -> {
              earlierUse.awaitQuietly();
              if (isSoiled) {
                bytes.fill((byte) 0);
              }
            });
      } finally {
        with.hostMemory.countHolders(-1);
      }
    }
    return extent;
  }

  private @Nullable Extent await(long length) {
    boolean wasInterrupted = false;
    try {
      while (true) {
        try {
          return with.hostRoom.await(length, length, length, true, null);
        } catch (CancellationException _) {
          wasInterrupted |= Thread.interrupted();
        } catch (HostRoom.Full _) {
          return null;
        }
      }
    } finally {
      if (wasInterrupted) {
        Thread.currentThread().interrupt();
      }
    }
  }

  /** Returns its address. */
  long add(Loan loan) {
    long address = loan.extent.segment().address();
    byAddress.put(address, loan);
    liveBytes += loan.byteSize;
    shortages.countOverflow(subject, loan.extent.length());
    return address;
  }

  boolean isLent(long address) {
    return byAddress.containsKey(address);
  }

  /** Frees the loan at an address, if there is one. */
  @Nullable Loan free(long address, Fence lastUse) {
    Loan loan = byAddress.remove(address);
    if (loan != null) {
      liveBytes -= loan.byteSize;
      shortages.countOverflow(subject, -loan.extent.length());
      loan.extent.free(lastUse, owner.id());
      with.guard.signal();
    }
    return loan;
  }

  void freeAll(Fence lastUse) {
    List.copyOf(byAddress.keySet()).forEach(address -> free(address, lastUse));
  }
}
