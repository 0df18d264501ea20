package dev.headroom.store.move;

import dev.headroom.space.Slot;
import dev.headroom.store.table.Page;
import java.lang.foreign.MemorySegment;
import java.util.IdentityHashMap;
import java.util.List;
import java.util.function.Supplier;
import org.jspecify.annotations.Nullable;

/**
 * The units of the spill file that small pages share, since padding each would fill the disk with
 * nothing. The newest unit stays in memory until it is full. So each is written once, and a write
 * that fails cannot damage a page that was already there.
 */
final class SharedUnits {
  private final IdentityHashMap<Slot, Integer> holders = new IdentityHashMap<>();
  private final MemorySegment unwritten = MemorySegment.ofArray(new byte[SpillFile.UNIT]);
  private @Nullable Slot open;
  private int filled;

  static boolean takes(long byteSize) {
    return byteSize <= SpillFile.UNIT / 2;
  }

  /** If the open unit has no room for so many bytes, copies it out, and holds it for the caller. */
  synchronized @Nullable Slot holdIfFull(long byteSize, MemorySegment target) {
    if (open == null || filled + byteSize <= SpillFile.UNIT) {
      return null;
    }
    target.copyFrom(unwritten);
    holders.merge(open, 1, Integer::sum);
    return open;
  }

  /** Notes that the file has the open unit. */
  synchronized void seal() {
    open = null;
  }

  synchronized Page.Spilled add(MemorySegment bytes, int checksum, Supplier<Slot> newUnit) {
    if (open == null) {
      open = newUnit.get();
      filled = 0;
      unwritten.fill((byte) 0);
    }
    Page.Spilled spilled = new Page.Spilled(List.of(open), filled, bytes.byteSize(), checksum);
    unwritten.asSlice(filled).copyFrom(bytes);
    filled += (int) bytes.byteSize();
    holders.merge(open, 1, Integer::sum);
    return spilled;
  }

  /** Copies a unit out if the file does not have it yet, and tells whether it did. */
  synchronized boolean readUnwritten(Slot unit, MemorySegment target) {
    if (unit == open) {
      target.copyFrom(unwritten);
    }
    return unit == open;
  }

  /** Tells whether no one holds a place any more, as is true of any that is not shared. */
  synchronized boolean release(Slot place) {
    if (holders.computeIfPresent(place, (_, count) -> count > 1 ? count - 1 : null) != null) {
      return false;
    }
    open = open == place ? null : open;
    return true;
  }
}
