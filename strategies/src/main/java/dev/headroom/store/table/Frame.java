package dev.headroom.store.table;

import dev.headroom.api.DeviceMemory;
import dev.headroom.order.Fence;
import dev.headroom.order.Timeline;
import dev.headroom.space.Box;
import dev.headroom.space.Slot;
import dev.headroom.space.Span;
import java.util.List;
import org.jspecify.annotations.Nullable;

/**
 * Device memory for a range of one body: most often all of it. It holds those blocks that name it.
 */
public final class Frame {
  final Body body;
  final Owner owner;
  Slot slot;
  Span span;
  Item item;

  long heldBytes;
  long dirtyBytes;
  int pins;
  int loads;
  boolean isKept;
  boolean isGone;
  boolean isPrefetched;

  /** Whether bytes that hold no block may still hold another scope's data. */
  boolean isSoiled;

  /** The ranges that blocks have left while it was pinned. */
  @Nullable List<Span> holes;

  /** Whether it only lives on for the leases that have it, one of them of another body by now. */
  boolean isRetired;

  /** What its blocks wait for together; null if that must be worked out again. */
  @Nullable Fence readiness;

  @Nullable Frame previousOfBody;
  @Nullable Frame nextOfBody;

  /** The leases that had been granted when it was last leased or prefetched. */
  long usedAt;

  /** Its place in the order of use while it is among the changed frames; else 0. */
  long touch;

  boolean isRanked;

  // All work on its memory. The latest stream is apart, so that its next lease allocates nothing.
  private @Nullable Timeline latestUser;
  private long latestUse;
  private Fence otherUses;

  private @Nullable DeviceMemory view;
  private long busyUntil;
  private long awaitedUntil;
  private int evictors;
  private int rankedPriority;
  private long due = -1;

  Frame(Body body, Owner owner, Slot slot, Span span, Item item) {
    this.body = body;
    this.owner = owner;
    this.slot = slot;
    this.span = span;
    this.item = item;
    otherUses = slot.earlierUse();
    isSoiled = owner.mustScrub(slot);
  }

  public Body body() {
    return body;
  }

  /** Whose device limit it counts against. */
  public Owner owner() {
    return owner;
  }

  public Slot slot() {
    return slot;
  }

  /** The range of the tensor that it has room for. */
  public Span span() {
    return span;
  }

  /** Where in its {@link #view()} the bytes of a root or a tile are. */
  public Box.Layout layoutFor(Entry entry) {
    return new Box.Layout(entry.box, -span.start());
  }

  public Item item() {
    return item;
  }

  public long usedAt() {
    return usedAt;
  }

  public int priority() {
    return body.priorityOf(span);
  }

  public boolean isKept() {
    return isKept;
  }

  public boolean isPinned() {
    return pins > 0;
  }

  /** Whether workers are filling it. */
  public boolean isLoading() {
    return loads > 0;
  }

  /** Whether it is a region's. It may leave, but no other frame can have its place. */
  public boolean isFixed() {
    return body.isFixed;
  }

  /** Whether nothing holds its address. */
  public boolean isMovable() {
    return pins == 0 && !isKept && !isGone;
  }

  public boolean isGone() {
    return isGone;
  }

  public boolean isRetired() {
    return isRetired;
  }

  public boolean isDirty() {
    return dirtyBytes > 0;
  }

  /** Whether evicting it needs no download. */
  public boolean leavesForFree() {
    return dirtyBytes == 0 || body.marks.discardable();
  }

  /** Whether it was fetched ahead, and no lease has found it yet. */
  public boolean isPrefetched() {
    return isPrefetched;
  }

  public boolean isSoiled() {
    return isSoiled;
  }

  /** Notes that all its memory is being zeroed. */
  public void noteZeroed() {
    isSoiled = false;
  }

  public boolean isEmpty() {
    return heldBytes == 0;
  }

  public boolean isExactly(Span other) {
    return span.start() == other.start() && span.end() == other.end();
  }

  /** Whether it holds all of its range. */
  public boolean isFull() {
    return heldBytes == span.length();
  }

  public boolean holdsAllBut(long byteSize) {
    return heldBytes + byteSize == span.length();
  }

  /** The blocks that it holds, in order. */
  public List<Block> blocks() {
    List<Block> all = body.blocksIn(span);
    return isFull() ? all : all.stream().filter(block -> block.frame == this).toList();
  }

  /** The work that computes and brings all its blocks. */
  public Fence readiness() {
    if (readiness == null) {
      Fence all = Fence.NONE;
      for (Block block : blocks()) {
        all = all.and(block.origin()).and(block.arrival);
      }
      readiness = all;
    }
    return readiness;
  }

  /** Notes work on its memory, up to a point of a stream. */
  public void noteUse(Timeline user, long point) {
    if (latestUser != user) {
      otherUses = lastUse();
      latestUser = user;
      latestUse = point;
    } else if (point > latestUse) {
      latestUse = point;
    }
  }

  /** All work on its memory, that of earlier tenants included. */
  public Fence lastUse() {
    return latestUser == null ? otherUses : otherUses.and(Fence.at(latestUser, latestUse));
  }

  /** Work beside its blocks' last writers that may change them: a region's readers overlap. */
  public Fence otherWrites() {
    return isFixed() ? lastUse() : Fence.NONE;
  }

  /** Holds a stream's later work until {@link #lastUse()} has ended. */
  public void holdBehindUses(Timeline writer) {
    otherUses.hold(writer);
    if (latestUser != null) {
      latestUser.hold(latestUse, writer);
    }
  }

  void resetUses(Fence uses) {
    latestUser = null;
    otherUses = uses;
  }

  /** The driver's view of its range, once one was made. */
  public @Nullable DeviceMemory view() {
    return view;
  }

  public void setView(@Nullable DeviceMemory view) {
    this.view = view;
  }

  /** When its latest work is thought to end, by {@link Frames#traffic()}. */
  public long busyUntil() {
    return busyUntil;
  }

  public void setBusyUntil(long traffic) {
    busyUntil = traffic;
  }

  /** Until so many leases have been granted, no prefetch may displace it. */
  public long awaitedUntil() {
    return awaitedUntil;
  }

  public void setAwaitedUntil(long leases) {
    awaitedUntil = leases;
  }

  /** When its next lease was expected, by {@link Frames#now()}, as of its last ranking; or -1. */
  public long due() {
    return due;
  }

  public void setDue(long due) {
    this.due = due;
  }

  /** The priority under which it was last ranked. */
  public int rankedPriority() {
    return rankedPriority;
  }

  public void setRankedPriority(int priority) {
    rankedPriority = priority;
  }

  /** Whether a thread waits for host room to finish evicting it. */
  public boolean isLeaving() {
    return evictors > 0;
  }

  public void countEvictors(int change) {
    evictors += change;
  }
}
