package dev.headroom.pool.internal.layout;

import java.util.PriorityQueue;
import org.jspecify.annotations.Nullable;

/**
 * One attempt at a layout. With time across and offsets upwards, it fills the lowest ledge of what
 * is placed so far with the buffer of highest priority that fits on it. A ledge on which nothing
 * fits is raised to its lower neighbour.
 */
final class Skyline {
  private static final class Ledge implements Comparable<Ledge> {
    final long height;
    final int first;
    int end;
    boolean merged;
    @Nullable Ledge before;
    @Nullable Ledge after;

    Ledge(long height, int first, int end) {
      this.height = height;
      this.first = first;
      this.end = end;
    }

    @Override
    public int compareTo(Ledge other) {
      return height != other.height
          ? Long.compare(height, other.height)
          : Integer.compare(first, other.first);
    }
  }

  private final Problem problem;
  private final Waiting waiting;
  private final PriorityQueue<Ledge> ledges = new PriorityQueue<>();

  Skyline(Problem problem) {
    this.problem = problem;
    waiting = new Waiting(problem);
  }

  /** Returns the offsets. No buffer crosses a multiple of the stride, or is larger than that. */
  long[] pack(double[] priorities, double edgeBonus, long stride) {
    long[] offsets = new long[problem.count];
    waiting.refill(priorities, edgeBonus);
    ledges.clear();
    ledges.add(new Ledge(0, 0, problem.sections));
    for (int placed = 0; placed < problem.count; ) {
      Ledge lowest = ledges.remove();
      if (lowest.merged) {
        continue;
      }
      while (lowest.after != null && lowest.after.height == lowest.height) {
        lowest.after.merged = true;
        lowest.end = lowest.after.end;
        link(lowest, lowest.after.after);
      }
      long room = stride - lowest.height % stride;
      int buffer = waiting.best(lowest.first, lowest.end, room);
      if (buffer == Waiting.NONE) {
        cover(lowest, lowest.first, lowest.end, nextHeight(lowest, room));
      } else {
        waiting.remove(buffer);
        offsets[buffer] = lowest.height;
        placed++;
        long top = lowest.height + problem.size[buffer];
        cover(lowest, problem.first[buffer], problem.end[buffer], top);
      }
    }
    return offsets;
  }

  private long nextHeight(Ledge ledge, long room) {
    long neighbour =
        Math.min(
            ledge.before == null ? Long.MAX_VALUE : ledge.before.height,
            ledge.after == null ? Long.MAX_VALUE : ledge.after.height);
    boolean nextArenaHelps =
        room < neighbour - ledge.height
            && waiting.best(ledge.first, ledge.end, Long.MAX_VALUE) != Waiting.NONE;
    return nextArenaHelps ? ledge.height + room : neighbour;
  }

  /** Replaces a ledge that has left the queue by a higher part and what remains on either side. */
  private void cover(Ledge ledge, int first, int end, long height) {
    Ledge last = ledge.before;
    if (ledge.first < first) {
      last = append(last, new Ledge(ledge.height, ledge.first, first));
    }
    last = append(last, new Ledge(height, first, end));
    if (end < ledge.end) {
      last = append(last, new Ledge(ledge.height, end, ledge.end));
    }
    link(last, ledge.after);
  }

  private Ledge append(@Nullable Ledge last, Ledge added) {
    if (last != null) {
      link(last, added);
    }
    ledges.add(added);
    return added;
  }

  private static void link(Ledge before, @Nullable Ledge after) {
    before.after = after;
    if (after != null) {
      after.before = before;
    }
  }
}
