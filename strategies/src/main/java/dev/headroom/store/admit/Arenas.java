package dev.headroom.store.admit;

import dev.headroom.order.Clearance;
import dev.headroom.order.Timeline;
import dev.headroom.pool.internal.Lending;
import dev.headroom.space.Slot;
import dev.headroom.space.Space;
import dev.headroom.space.Span;
import dev.headroom.store.table.Table;
import java.util.ArrayList;
import java.util.List;
import java.util.Objects;
import java.util.function.Predicate;
import java.util.function.Supplier;
import org.jspecify.annotations.Nullable;

/**
 * Borrows device memory from the pool, and gives it back. The pool may map, free and wait, so the
 * lock is given up for each call.
 */
final class Arenas {
  /** The least that is borrowed at once, unless the budget is small. */
  private static final long STEP_BYTES = 8 << 20;

  /**
   * While all fits, the store grows by this part of itself, which bounds calls and the unused tail.
   */
  private static final int GROWTH_DIVISOR = 48;

  /** Once this part of the budget is in use and not all can fit, the rest is taken in one piece. */
  private static final int PRESSURE_DIVISOR = 8;

  /** For how many leases a refusal is remembered, if the pool's figures stay the same. */
  private static final int REFUSAL_LEASES = 256;

  /** After so many leases, room is no longer left for buffers that were not taken meanwhile. */
  private static final int REVIEW_LEASES = 1024;

  private static final int IDLE_RANGES_TRIED = 16;

  private final Monitor monitor;
  private final Lending lending;
  private final Table table;
  private final Space space;
  private final Space fixed;
  private long version;
  private int returns;
  private long refusedSize = Long.MAX_VALUE;
  private long refusedLendable;
  private long refusedAt;
  private long reviewedAt;

  Arenas(Monitor monitor, Lending lending, Table table) {
    this.monitor = monitor;
    this.lending = lending;
    this.table = table;
    space = table.frames().space();
    fixed = table.frames().fixedSpace();
  }

  /** Changes whenever memory comes or goes. */
  long version() {
    return version;
  }

  /** Whether the pool may have a size, if need be in exchange for arenas that hold nothing. */
  boolean mayBorrow(long size) {
    long now = table.frames().now();
    var _ = lending.capacityBytes(false);
    if (now - reviewedAt > REVIEW_LEASES) {
      reviewedAt = now;
      lending.reviewRoom();
    }
    long lendable = lending.lendableBytes() + space.idleArenaBytes() + fixed.freeBytes();
    return size <= lendable
        && !(size >= refusedSize
            && lendable <= refusedLendable
            && now - refusedAt < REFUSAL_LEASES);
  }

  /** Borrows a size and more, and tells whether it could. */
  boolean borrow(long size, Timeline user, boolean mayBlock) {
    if (lending.lendableBytes() < size) {
      giveBack(free -> free.previous() == null && free.next() == null);
    } else if (lending.lendableBytes() < size + lending.granuleBytes()) {
      giveBack(_ -> false);
    }
    long lendable = lending.lendableBytes();
    long wanted = wanted(size, lendable);
    Lending.Loan loan = monitor.unlockedGet(() -> lending.lend(size, wanted, user, mayBlock));
    if (loan == null) {
      List<Lending.Loan> gaps = monitor.unlockedGet(() -> lending.lendGaps(size));
      gaps.forEach(this::add);
      refusedSize = size;
      refusedLendable =
          lendable - gaps.stream().mapToLong(Lending.Loan::size).sum() + space.idleArenaBytes();
      refusedAt = table.frames().now();
    } else {
      add(loan);
    }
    return loan != null;
  }

  /**
   * Borrows the last of the budget, if that is too little for a size, but lets all tensors fit.
   *
   * @return whether it has given up the lock to try
   */
  boolean borrowRest(long size, Timeline user) {
    long rest = lending.lendableBytes() & -lending.unit();
    long lacking = Span.alignUp(table.usedBytes() + size - space.totalBytes(), lending.unit());
    boolean tries = lending.canSlice() && lacking > 0 && lacking <= rest && mayBorrow(lacking);
    var _ = tries && borrow(lacking, user, false);
    return tries;
  }

  /** Free memory of a size at the start of an address range with room for more. Null if none. */
  @Nullable Slot rangeFor(long size, long mostBytes, Timeline user) {
    for (Slot free : space.largestFree(IDLE_RANGES_TRIED)) {
      if (lending.startsRange(free, mostBytes)
          && free.fit(size, 1, Clearance.of(user)) == free.offset()) {
        return free;
      }
    }
    Lending.Loan loan = borrowGranules(size, () -> lending.lendRange(size, mostBytes, user));
    return loan == null ? null : space.at(loan.offset());
  }

  /** Borrows memory at an offset of a slot's address range, and tells whether it could. */
  boolean borrowAt(Slot slot, long offset, long size, Timeline user) {
    return borrowGranules(size, () -> lending.lendAt(slot, offset, size, user)) != null;
  }

  private Lending.@Nullable Loan borrowGranules(long size, Supplier<Lending.@Nullable Loan> lend) {
    var _ = lending.capacityBytes(false);
    if (lending.lendableBytes() < size && lending.lendableBytes() + freeBytes() >= 2 * size) {
      giveBack(free -> free.size() >= lending.granuleBytes());
    }
    Lending.Loan loan = lending.lendableBytes() < size ? null : monitor.unlockedGet(lend);
    if (loan != null) {
      add(loan);
    }
    return loan;
  }

  private long wanted(long size, long lendable) {
    long held = space.totalBytes();
    long capacity = held + lendable;
    if (table.tensorBytes() > capacity && held + size >= capacity / PRESSURE_DIVISOR) {
      return lendable;
    }
    long step = Math.max(Math.min(STEP_BYTES, capacity / 4), held / GROWTH_DIVISOR);
    // Programs repeat their sizes, so a multiple of this one is likely to be used up.
    long wanted = Math.max(1, step / size) * size;
    return lendable < wanted + step / 2 ? lendable : wanted;
  }

  void add(Lending.Loan loan) {
    space.add(loan.arena(), loan.offset(), loan.size(), loan.earlierUse());
    version++;
  }

  /** What is borrowed, and holds nothing. */
  long freeBytes() {
    return space.freeBytes() + fixed.freeBytes();
  }

  /** Gives back the free slots that a test picks, and all that regions have vacated. */
  void giveBack(Predicate<Slot> picked) {
    List<Slot> taken = new ArrayList<>();
    for (Slot free : space.largestFree(Integer.MAX_VALUE).stream().filter(picked).toList()) {
      taken.add(remove(space, free, free.offset(), free.size()));
    }
    for (Slot free : fixed.largestFree(Integer.MAX_VALUE)) {
      taken.add(remove(fixed, free, free.offset(), free.size()));
    }
    giveBack(taken);
  }

  private static Slot remove(Space from, Slot free, long offset, long size) {
    Slot taken = from.take(free, offset, size);
    from.remove(taken);
    return taken;
  }

  /** Gives back a range of free memory. */
  void giveBack(long offset, long size) {
    giveBack(List.of(remove(space, Objects.requireNonNull(space.at(offset)), offset, size)));
  }

  private void giveBack(List<Slot> taken) {
    if (!taken.isEmpty()) {
      version++;
      refusedSize = Long.MAX_VALUE;
      returns++;
      try {
        monitor.unlocked(
            () ->
                taken.forEach(
                    slot -> lending.takeBack(slot.offset(), slot.size(), slot.earlierUse())));
      } finally {
        returns--;
        monitor.signal();
      }
    }
  }

  /** Whether some memory is on its way back, and so neither the store's nor free in the pool. */
  boolean isReturning() {
    return returns > 0;
  }
}
