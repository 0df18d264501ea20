package dev.headroom.store.admit;

import dev.headroom.api.DeviceMemory;
import dev.headroom.order.Fence;
import dev.headroom.space.Box;
import dev.headroom.space.Footprint;
import dev.headroom.space.Span;
import dev.headroom.store.table.Access;
import dev.headroom.store.table.Entry;
import dev.headroom.store.table.Frame;
import dev.headroom.store.table.Tiles;
import dev.headroom.telemetry.log.LogEvent;
import java.util.List;
import org.jspecify.annotations.Nullable;

/** One range's part in a lease or a copy, from asking for it until the end. */
public final class Claim {
  /** It has no place in a plan. */
  static final long UNPLANNED = -1;

  final View view;

  /** The tensor, and what it keeps others from. */
  final Entry root;

  final Footprint footprint;

  /** What has its bytes, which for a box is a tile from when it is {@linkplain #locate located}. */
  Entry entry;

  /** For a tensor that can grow, as of when it was last located, with any new rows. */
  Span span;

  /** The bytes that it appends, and whether its tensor has them now. */
  final long appendedBytes;

  boolean hasGrown;

  /** For an append, the readiness of a frame that had all old rows. */
  @Nullable Fence oldRows;

  final Access access;

  /** The frame that it has pinned. */
  @Nullable Frame frame;

  /** Its view of a frame that is larger than its range, or may become so. */
  @Nullable DeviceMemory slice;

  /** Whether its frame has, or is sure to get, all that it needs. */
  boolean isFilled;

  /** Whether patches overruled what its frame was filled from. */
  boolean isStale;

  boolean missed;

  /** Whether the program has asked for its memory, without which a write changes nothing. */
  boolean isAskedFor;

  /** Whether a kernel may write it at an address that the program has kept. */
  boolean mayBeWrittenUnasked;

  /** For a claim on a region, from the start of an attempt. */
  @Nullable RegionLease onRegion;

  long plannedOffset = UNPLANNED;
  @Nullable Span plannedSpan;

  public Claim(View view, Access access) {
    this(view, access, 0);
  }

  public Claim(View view, Access access, long appendedBytes) {
    this.appendedBytes = appendedBytes;
    this.view = view;
    root = view.entry();
    footprint = view.footprint();
    entry = root;
    span = view.span();
    // No bytes can change, and such a claim excludes no one.
    this.access = footprint.hull().isEmpty() ? Access.READ : access;
  }

  public View view() {
    return view;
  }

  public Access access() {
    return access;
  }

  /** Says where a range that covers it belongs, should it need a frame. */
  public void plan(long offset, Span covering) {
    plannedOffset = offset;
    plannedSpan = covering;
  }

  boolean isExclusive() {
    return access != Access.READ;
  }

  boolean needsContents() {
    return access != Access.WRITE;
  }

  /** Whether closing its lease changes the tensor. */
  boolean changes() {
    return overwrites() ? isAskedFor || mayBeWrittenUnasked : access == Access.UPDATE;
  }

  /** Whether it writes bytes whose old contents it does not get. */
  boolean overwrites() {
    return access == Access.WRITE || appendedBytes > 0;
  }

  /** The bytes that it may change. */
  Span written() {
    return appendedBytes > 0 ? new Span(span.end() - appendedBytes, span.end()) : span;
  }

  /** The bytes that its tensor had before it. */
  Span old() {
    return appendedBytes > 0 ? new Span(0, span.end() - appendedBytes) : span;
  }

  boolean isCutShort() {
    return !followsSize() && view.region == null && footprint.hull().end() > root.byteSize();
  }

  /** Whether it is on all of a tensor that can grow. */
  boolean followsSize() {
    return view.isWhole() && root.canGrow() && view.region == null;
  }

  /** The bytes that it holds of its tier. */
  long byteSize() {
    return view.region == null ? span.length() : view.region.neededBytes();
  }

  /** Whether its frame may grow while it is leased, which ends the frame's own view. */
  boolean mayBeOutgrown() {
    return root.canGrow() && entry == root && !followsSize();
  }

  /** Whether it is all of its footprint. */
  boolean isTotal() {
    Box box = footprint.box();
    return box == null || span.length() == box.byteSize();
  }

  /** The patches that overrule some of a range. None for a box, whose tile takes them in. */
  List<Entry> patches() {
    return footprint.box() == null ? Tiles.patchesOver(root, span) : List.of();
  }

  boolean isBlocked() {
    return root.claims().conflictWith(footprint, isExclusive());
  }

  boolean conflictsWith(Claim other) {
    return root == other.root
        && (isExclusive() || other.isExclusive())
        && footprint.overlaps(other.footprint);
  }

  /** Refuses to go on if its tensor has been closed, or cut short since it was made. */
  void requireOpen() {
    view.requireOpen();
    if (isCutShort()) {
      throw new IllegalStateException("The " + view + " was truncated while this request waited");
    }
  }

  void locate(Tiles tiles) {
    Box box = footprint.box();
    if (box != null && (entry == root || entry.isClosed())) {
      entry = tiles.open(root, box);
    } else if (followsSize() && !hasGrown) {
      span = new Span(0, root.byteSize() + appendedBytes);
    }
  }

  void hold(Tiles tiles) {
    locate(tiles);
    root.claims().add(footprint, view.isWhole(), isExclusive());
    if (entry != root) {
      // Only so that the tile is not dropped.
      entry.claims().add(footprint, true, false);
      if (isExclusive()) {
        Tiles.noteChanging(entry);
      }
    }
  }

  void letGo() {
    root.claims().remove(footprint, view.isWhole(), isExclusive());
    if (entry != root) {
      entry.claims().remove(footprint, true, false);
    }
  }

  LogEvent.Range range() {
    return entry.subject().range(span.start(), byteSize());
  }

  LogEvent.Use logged(boolean hit) {
    return new LogEvent.Use(
        range(),
        switch (access) {
          case READ -> LogEvent.Access.READ;
          case UPDATE -> LogEvent.Access.UPDATE;
          case WRITE -> LogEvent.Access.WRITE;
        },
        hit);
  }
}
