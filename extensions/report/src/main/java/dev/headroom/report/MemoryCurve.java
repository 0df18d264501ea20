package dev.headroom.report;

import java.util.ArrayList;
import java.util.List;

/** One tier's bytes over time, in bounded memory. Merging keeps every peak. */
final class MemoryCurve {
  private static final int MOST_STEPS = 16_000;

  /** A tier's figures from a time on. */
  record Point(long time, long used, long reserved, long budget) {
    Point atLeast(Point other) {
      return new Point(
          time,
          Math.max(used, other.used),
          Math.max(reserved, other.reserved),
          Math.max(budget, other.budget));
    }
  }

  /** The changes within one cell of time. */
  private record Step(Point peak, Point last) {}

  private List<Step> steps = new ArrayList<>();
  private Point now = new Point(0, 0, 0, 0);

  /** 0 while nothing is merged. */
  long cellNanos;

  void used(long time, long bytes) {
    add(new Point(time, bytes, now.reserved, now.budget));
  }

  void reserved(long time, long bytes) {
    add(new Point(time, now.used, bytes, now.budget));
  }

  void budget(long time, long bytes) {
    add(new Point(time, now.used, now.reserved, bytes));
  }

  long budgetBytes() {
    return now.budget;
  }

  List<Point> points() {
    List<Point> points = new ArrayList<>();
    for (Step step : steps) {
      points.add(step.peak);
      if (!step.last.equals(step.peak)) {
        points.add(step.last);
      }
    }
    return points;
  }

  private void add(Point point) {
    now = point;
    append(new Step(point, point));
    if (steps.size() > MOST_STEPS) {
      do {
        cellNanos = Cells.wider(cellNanos);
        List<Step> old = steps;
        steps = new ArrayList<>();
        old.forEach(this::append);
      } while (steps.size() > Cells.afterMerging(MOST_STEPS));
    }
  }

  private void append(Step step) {
    if (!steps.isEmpty() && Cells.same(steps.getLast().peak.time, step.peak.time, cellNanos)) {
      steps.add(new Step(steps.removeLast().peak.atLeast(step.peak), step.last));
    } else {
      steps.add(step);
    }
  }
}
