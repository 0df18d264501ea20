package dev.headroom.pool.internal;

import java.util.ArrayList;
import java.util.Comparator;
import java.util.HashSet;
import java.util.List;
import java.util.NavigableSet;
import java.util.Set;
import java.util.TreeSet;
import org.jspecify.annotations.Nullable;

/** A plan of tensors to move, in order. Making one changes nothing and calls no driver. */
final class Moves {
  /** A block cannot be copied over itself, so a short slide goes in pieces, up to this many. */
  private static final int MOST_PIECES = 256;

  record Move(Span span, Segment segment, long offset) {}

  private record Hole(long size, long offset, Segment segment) {}

  final List<Move> list = new ArrayList<>();
  long bytes;

  private final NavigableSet<Hole> holes =
      new TreeSet<>(Comparator.comparingLong(Hole::size).thenComparingLong(Hole::offset));

  /** The ends of the free spans that blocks will move into. */
  private final Set<Long> filled = new HashSet<>();

  /** Starts a plan that may move blocks into these free spans. */
  Moves(List<Span> targets) {
    targets.forEach(free -> holes.add(new Hole(free.size, free.offset, free.segment)));
  }

  static boolean isMovable(Span span) {
    return span.holder instanceof PooledBlock block && block.occupant.isMovable();
  }

  /** Plans a block's move to the tightest hole, if there is one. */
  boolean evacuate(Span span) {
    Hole hole = holes.ceiling(new Hole(span.size, -1, span.segment));
    if (hole == null) {
      return false;
    }
    holes.remove(hole);
    holes.add(new Hole(hole.size - span.size, hole.offset + span.size, hole.segment));
    filled.add(hole.offset + hole.size);
    add(new Move(span, hole.segment, hole.offset));
    return true;
  }

  private void add(Move move) {
    list.add(move);
    bytes += move.span.size;
  }

  /**
   * Plans a free run of a size, sweeping upwards from a span: each block leaves, or slides down.
   *
   * @return this, or null if something is in the way or more than a limit would move
   */
  @Nullable Moves sweep(Span first, long size, long mostBytes) {
    long runStart = first.offset;
    for (Span span = first; bytes <= mostBytes; span = span.next) {
      if (span.isFree && !filled.contains(span.end())) {
        holes.remove(new Hole(span.size, span.offset, span.segment));
      } else if (!isMovable(span)) {
        return null;
      } else if (!evacuate(span)) {
        long distance = span.offset - runStart;
        if (distance > 0 && span.size / distance >= MOST_PIECES) {
          return null;
        }
        if (distance > 0) {
          add(new Move(span, span.segment, runStart));
        }
        runStart += span.size;
      }
      if (span.end() - runStart >= size) {
        return bytes <= mostBytes ? this : null;
      }
    }
    return null;
  }
}
