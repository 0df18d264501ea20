package dev.headroom.space;

import dev.headroom.order.Fence;
import java.util.ArrayList;
import java.util.BitSet;
import java.util.Collection;
import java.util.Collections;
import java.util.List;
import java.util.Map;
import java.util.NavigableMap;
import java.util.Objects;
import java.util.TreeMap;
import java.util.function.Predicate;
import org.jspecify.annotations.Nullable;

/**
 * Hands out ranges of arenas, by good fit, for the device, pinned memory and the spill file alike.
 * It knows offsets only. A range is freed at once, with the work that may still use it and the
 * owner of its data, and whoever takes it learns both. It never blocks, and its user's lock guards
 * it.
 */
public final class Space {
  /** The owner of memory that may hold anyone's data. */
  public static final long ANYONE = -1;

  /** Accepts memory whatever still uses it. */
  public static final Predicate<Fence> ANY_USE = _ -> true;

  private static final int BINS_PER_DOUBLING = 4;
  private static final int BINS = Long.SIZE * BINS_PER_DOUBLING;

  /** How many free slots are compared for the best fit. */
  private static final int PROBES = 8;

  /** The free slots by size, each bin oldest first, as their work is the likeliest to be over. */
  private final @Nullable Slot[] firstInBin = new Slot[BINS];

  private final @Nullable Slot[] lastInBin = new Slot[BINS];
  private final BitSet usedBins = new BitSet(BINS);
  private final @Nullable NavigableMap<Long, Slot> byOffset;
  private long totalBytes;
  private long freeBytes;
  private long idleArenaBytes;

  /** Where in a free slot a range can go. */
  public record Spot(Slot free, long offset) {}

  /**
   * Starts with no memory.
   *
   * @param isAddressed whether offsets are unique across arenas, so that slots can be looked up by
   *     them, and an arena can be added in parts
   */
  public Space(boolean isAddressed) {
    byOffset = isAddressed ? new TreeMap<>() : null;
  }

  public long totalBytes() {
    return totalBytes;
  }

  public long freeBytes() {
    return freeBytes;
  }

  /** The bytes of the free slots that touch no taken one. */
  public long idleArenaBytes() {
    return idleArenaBytes;
  }

  /** Adds free memory. */
  public void add(Object arena, long offset, long size, Fence earlierUse) {
    Slot slot = new Slot(arena, offset, size);
    if (byOffset != null) {
      Slot before = at(offset - 1);
      Slot after = byOffset.get(offset + size);
      join(before, slot);
      join(slot, after);
      byOffset.put(offset, slot);
    }
    totalBytes += size;
    free(slot, earlierUse, ANYONE);
  }

  private void join(@Nullable Slot left, @Nullable Slot right) {
    if (left != null && right != null && left.arena.equals(right.arena)) {
      idleArenaBytes -= idleBytes(left) + idleBytes(right);
      link(left, right);
    }
  }

  /** Gives up a taken slot's memory for good. */
  public void remove(Slot slot) {
    Slot before = slot.previous;
    Slot after = slot.next;
    link(before, null);
    link(null, after);
    idleArenaBytes += idleBytes(before) + idleBytes(after);
    unindex(slot);
    totalBytes -= slot.size;
  }

  /** The slot that holds an offset of an addressed space. */
  public @Nullable Slot at(long offset) {
    Map.Entry<Long, Slot> floor = Objects.requireNonNull(byOffset).floorEntry(offset);
    return floor != null && offset < floor.getValue().end() ? floor.getValue() : null;
  }

  /** A view of all slots of an addressed space, in order. */
  public Collection<Slot> slots() {
    return Collections.unmodifiableCollection(Objects.requireNonNull(byOffset).values());
  }

  /** The same of those that start in a span. */
  public Collection<Slot> slotsIn(Span offsets) {
    return Collections.unmodifiableCollection(
        Objects.requireNonNull(byOffset).subMap(offsets.start(), offsets.end()).values());
  }

  /** Up to so many free slots, from the largest sizes down. */
  public List<Slot> largestFree(int most) {
    List<Slot> found = new ArrayList<>();
    for (int bin = usedBins.length() - 1; bin >= 0; bin = usedBins.previousSetBit(bin - 1)) {
      for (Slot slot = firstInBin[bin]; slot != null; slot = slot.laterInBin) {
        if (found.size() == most) {
          return found;
        }
        found.add(slot);
      }
    }
    return found;
  }

  public long largestFreeBytes() {
    return largestFree(8 * PROBES).stream().mapToLong(Slot::size).max().orElse(0);
  }

  /** Finds free bytes whose last uses suit, or returns null if the space is full. */
  public @Nullable Spot find(long length, long alignment, Predicate<Fence> suits) {
    for (int bin = usedBins.nextSetBit(binOf(length));
        bin >= 0;
        bin = usedBins.nextSetBit(bin + 1)) {
      Spot best = null;
      int probes = 0;
      for (Slot slot = firstInBin[bin]; slot != null && probes < PROBES; slot = slot.laterInBin) {
        if (best == null || slot.size < best.free.size) {
          long offset = slot.fit(length, alignment, suits);
          best = offset < 0 ? best : new Spot(slot, offset);
        }
        probes += best == null ? 0 : best.free.size == length ? PROBES : 1;
      }
      if (best != null) {
        return best;
      }
    }
    return null;
  }

  /** Finds as many whole units as one free slot has, from a least length up to a limit. */
  public @Nullable Slot takeUpTo(long limit, long least, long unit) {
    for (Slot free : largestFree(PROBES)) {
      long start = Span.alignUp(free.offset, unit);
      long length = Math.min(limit, free.end() - start) & -unit;
      if (length >= Math.max(1, least)) {
        return take(free, start, length);
      }
    }
    return null;
  }

  /** Takes a range of a free slot, whose rest stays free. */
  public Slot take(Slot free, long offset, long length) {
    if (!free.isFree() || offset < free.offset || offset + length > free.end() || length <= 0) {
      throw new IllegalArgumentException("The range is not free");
    }
    unbin(free);
    Slot taken = offset > free.offset ? cutFree(free, offset) : free;
    Slot rest = taken.size > length ? cutFree(taken, offset + length) : null;
    Fence uses = Fence.NONE;
    long owner = Objects.requireNonNull(taken.firstStain).owner;
    for (Slot.Stain stain = taken.firstStain; stain != null; stain = stain.next) {
      uses = uses.and(stain.fence.unfinished());
      owner = stain.owner == owner ? owner : ANYONE;
    }
    taken.earlierUse = uses;
    taken.earlierOwner = owner;
    taken.firstStain = null;
    taken.lastStain = null;
    if (taken != free) {
      bin(free);
    }
    if (rest != null) {
      bin(rest);
    }
    return taken;
  }

  /** Cuts a taken slot in two, and returns the second part. */
  public Slot split(Slot slot, long offset) {
    Slot tail = new Slot(slot.arena, offset, slot.end() - offset);
    tail.earlierUse = slot.earlierUse;
    tail.earlierOwner = slot.earlierOwner;
    slot.size = offset - slot.offset;
    link(tail, slot.next);
    link(slot, tail);
    if (byOffset != null) {
      byOffset.put(offset, tail);
    }
    return tail;
  }

  /** Makes a taken slot one with the next, which is taken too. */
  public void join(Slot slot) {
    Slot next = Objects.requireNonNull(slot.next);
    slot.size += next.size;
    slot.earlierUse = slot.earlierUse.and(next.earlierUse);
    link(slot, next.next);
    unindex(next);
  }

  /** Frees a taken slot, which its user must then forget. The fence includes its earlier use. */
  public void free(Slot slot, Fence lastUse, long owner) {
    if (slot.isFree()) {
      throw new IllegalStateException("The range was already freed");
    }
    slot.setTenant(null);
    slot.earlierUse = Fence.NONE;
    slot.firstStain = new Slot.Stain(slot.end(), lastUse, owner);
    slot.lastStain = slot.firstStain;
    Slot merged = slot;
    if (slot.previous != null && slot.previous.isFree()) {
      merged = slot.previous;
      unbin(merged);
      absorb(merged, slot);
    }
    Slot after = merged.next;
    if (after != null && after.isFree()) {
      unbin(after);
      absorb(merged, after);
    }
    bin(merged);
  }

  private Slot cutFree(Slot slot, long offset) {
    Slot tail = split(slot, offset);
    Slot.Stain stain = Objects.requireNonNull(slot.firstStain);
    while (stain.end < offset) {
      stain = Objects.requireNonNull(stain.next);
    }
    Slot.Stain after = stain.next;
    if (stain.end > offset) {
      after = new Slot.Stain(stain.end, stain.fence, stain.owner);
      after.next = stain.next;
      stain.end = offset;
    }
    tail.firstStain = after;
    tail.lastStain = slot.lastStain == stain ? after : slot.lastStain;
    stain.next = null;
    slot.lastStain = stain;
    return tail;
  }

  private void absorb(Slot left, Slot right) {
    Slot.Stain last = Objects.requireNonNull(left.lastStain);
    Slot.Stain first = Objects.requireNonNull(right.firstStain);
    if (last.owner == first.owner && last.fence.isKnownPassed() && first.fence.isKnownPassed()) {
      last.end = first.end;
      last.next = first.next;
      left.lastStain = first.next == null ? last : right.lastStain;
    } else {
      last.next = first;
      left.lastStain = right.lastStain;
    }
    left.size += right.size;
    link(left, right.next);
    unindex(right);
  }

  private void unindex(Slot slot) {
    if (byOffset != null) {
      byOffset.remove(slot.offset);
    }
  }

  private static void link(@Nullable Slot left, @Nullable Slot right) {
    if (left != null) {
      left.next = right;
    }
    if (right != null) {
      right.previous = left;
    }
  }

  private static long idleBytes(@Nullable Slot slot) {
    return slot != null && slot.isFree() && slot.previous == null && slot.next == null
        ? slot.size
        : 0;
  }

  private void bin(Slot slot) {
    int bin = binOf(slot.size);
    Slot last = lastInBin[bin];
    slot.earlierInBin = last;
    slot.laterInBin = null;
    lastInBin[bin] = slot;
    if (last == null) {
      firstInBin[bin] = slot;
      usedBins.set(bin);
    } else {
      last.laterInBin = slot;
    }
    freeBytes += slot.size;
    idleArenaBytes += idleBytes(slot);
  }

  private void unbin(Slot slot) {
    int bin = binOf(slot.size);
    if (slot.earlierInBin == null) {
      firstInBin[bin] = slot.laterInBin;
    } else {
      slot.earlierInBin.laterInBin = slot.laterInBin;
    }
    if (slot.laterInBin == null) {
      lastInBin[bin] = slot.earlierInBin;
    } else {
      slot.laterInBin.earlierInBin = slot.earlierInBin;
    }
    slot.earlierInBin = null;
    slot.laterInBin = null;
    if (firstInBin[bin] == null) {
      usedBins.clear(bin);
    }
    freeBytes -= slot.size;
    idleArenaBytes -= idleBytes(slot);
  }

  private static int binOf(long size) {
    int doubling = Long.SIZE - 1 - Long.numberOfLeadingZeros(size | 1);
    int quarter = doubling < 2 ? 0 : (int) (size >>> (doubling - 2)) & (BINS_PER_DOUBLING - 1);
    return doubling * BINS_PER_DOUBLING + quarter;
  }
}
