package dev.headroom.pool.internal;

import org.jspecify.annotations.Nullable;

/**
 * A run of a segment, linked to its neighbours. It is either a lane's, and guarded by that lane's
 * lock, or a gap.
 *
 * <p>A gap, perhaps of no size, always lies between the spans of two lanes. Each lane writes only
 * the link on its own side of it, so lanes split and merge without each other's locks.
 */
final class Span {
  /** Null for a gap. */
  final @Nullable Lane lane;

  final int id;
  Segment segment;
  long offset;
  long size;

  /** At the ends of a segment, these point to the span itself. */
  Span previous = this;

  Span next = this;

  /** Whether it is in its lane's index, and so merged with its free neighbours. */
  boolean isFree;

  /** Its place in its lane's {@link SpanSet} if it is free, or else the next id in its stack. */
  int slot;

  /** While it is free, the point on its lane's timeline after which nothing uses it. */
  long point;

  /** While it is free, since when, by the pool's coarse clock. */
  long freedAt;

  /** Counts its frees, so that a handle can tell that it is stale. */
  int generation;

  /** Whether it is a buffer whose first handle is open. */
  boolean isOpen;

  /** The account that last made a buffer of it, and its place in that account's list. */
  @Nullable Account account;

  int accountSlot;

  /** While it is taken, what more there is to know: a {@link Lending} or {@link BufferUse}. */
  @Nullable Object holder;

  /** Who made it a buffer, if that was sampled. It may be of an earlier generation. */
  @Nullable Maker maker;

  /** Where no other scope's data lies. While it is a buffer, it is that buffer's to set. */
  @Nullable Territory territory;

  Span(@Nullable Lane lane, int id, Segment segment) {
    this.lane = lane;
    this.id = id;
    this.segment = segment;
  }

  static Span gap(Segment segment, long offset, long size) {
    Span gap = new Span(null, -1, segment);
    gap.offset = offset;
    gap.size = size;
    return gap;
  }

  /** Whether it is a buffer or a loan. */
  boolean isLive() {
    return isOpen || holder != null;
  }

  boolean isGap() {
    return lane == null;
  }

  long end() {
    return offset + size;
  }

  boolean isWholeSegment() {
    return size == segment.size;
  }

  /** Whether nothing but unmapped addresses lies above it. */
  boolean isAtFrontier() {
    return segment.isVirtual && next.next == next;
  }

  void insertAfter(Span before) {
    previous = before;
    if (before.next == before) {
      next = this;
    } else {
      next = before.next;
      next.previous = this;
    }
    before.next = this;
  }

  /** Leaves the chain, of which it must not be the head. */
  void unlink() {
    if (next == this) {
      previous.next = previous;
    } else {
      previous.next = next;
      next.previous = previous;
    }
  }
}
