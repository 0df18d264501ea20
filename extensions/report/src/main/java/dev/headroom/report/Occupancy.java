package dev.headroom.report;

import dev.headroom.report.Owners.Owner;
import java.util.ArrayList;
import java.util.Comparator;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.NavigableMap;
import java.util.TreeMap;
import org.jspecify.annotations.Nullable;

/**
 * Which of the pool's offsets were taken when. If that history grows too long, it is kept for
 * evenly spaced moments only, at which it stays exact. If even a few moments hold too much,
 * neighbours with the same lifetime are merged.
 */
final class Occupancy {
  private static final int FEWEST_MOMENTS = 64;

  /**
   * Offsets that were taken from one time until just before another.
   *
   * @param bytes less than the extent, if neighbours with gaps between them were merged
   */
  record Stay(
      long offset, long end, long from, long until, long bytes, long count, @Nullable Owner owner) {
    Stay plus(Stay other) {
      return new Stay(
          Math.min(offset, other.offset),
          Math.max(end, other.end),
          Math.max(from, other.from),
          Math.min(until, other.until),
          bytes + other.bytes,
          count + other.count,
          other.bytes > bytes ? other.owner : owner);
    }
  }

  private record Live(long end, long from, @Nullable Owner owner) {}

  private record Neighbourhood(long cell, long firstMoment, long momentAfter) {}

  private final int mostStays;
  private final NavigableMap<Long, Live> live = new TreeMap<>();
  private List<Stay> stays = new ArrayList<>();

  /** The time between the moments that are kept; 0 while all are. */
  long momentNanos;

  /** 0 while no neighbours are merged. */
  long cellBytes;

  Occupancy(int mostStays) {
    this.mostStays = mostStays;
  }

  void take(long time, long offset, long byteSize, @Nullable Owner owner) {
    // A log with gaps may have lost the event that vacated them.
    vacate(time, offset, byteSize);
    if (offset + byteSize > offset) {
      live.put(offset, new Live(offset + byteSize, time, owner));
    }
  }

  void move(long time, long from, long to, long byteSize) {
    Live block = live.get(from);
    vacate(time, from, byteSize);
    take(time, to, byteSize, block == null ? null : block.owner);
  }

  /** Ends the stay of these offsets, which may be part of what was taken at once, or more. */
  void vacate(long time, long offset, long byteSize) {
    long end = offset + byteSize;
    for (var last = live.lowerEntry(end);
        end > offset && last != null && last.getValue().end > offset;
        last = live.lowerEntry(end)) {
      long start = last.getKey();
      Live taken = last.getValue();
      live.remove(start);
      if (taken.end > end) {
        live.put(end, taken);
      }
      if (start < offset) {
        live.put(start, new Live(offset, taken.from, taken.owner));
      }
      keep(Math.max(start, offset), Math.min(taken.end, end), taken, time);
    }
  }

  /** Ends all stays just after a time. */
  void finish(long time) {
    live.forEach((offset, taken) -> keep(offset, taken.end, taken, time + 1));
    live.clear();
    if (cellBytes > 0) {
      mergeNeighbours();
    }
    stays.sort(Comparator.comparingLong(Stay::from));
  }

  /** Once finished, by their starts. */
  List<Stay> stays() {
    return stays;
  }

  private void keep(long offset, long end, Live taken, long until) {
    Stay stay = new Stay(offset, end, taken.from, until, end - offset, 1, taken.owner);
    if (isSeen(stay)) {
      stays.add(stay);
    }
    if (stays.size() > mostStays) {
      if (cellBytes > 0) {
        mergeNeighbours();
      }
      while (stays.size() > Cells.afterMerging(mostStays) && cellBytes < Long.MAX_VALUE) {
        thin(until);
      }
    }
  }

  private void thin(long now) {
    if (momentNanos == 0 || now / momentNanos >= 2 * FEWEST_MOMENTS) {
      momentNanos = Cells.wider(momentNanos);
      stays.removeIf(stay -> !isSeen(stay));
    } else {
      cellBytes = Cells.wider(cellBytes);
      mergeNeighbours();
    }
  }

  private void mergeNeighbours() {
    Map<Neighbourhood, Stay> merged = new HashMap<>();
    for (Stay stay : stays) {
      merged.merge(
          new Neighbourhood(stay.offset / cellBytes, nextMoment(stay.from), nextMoment(stay.until)),
          stay,
          Stay::plus);
    }
    stays = new ArrayList<>(merged.values());
  }

  private boolean isSeen(Stay stay) {
    return nextMoment(stay.from) < nextMoment(stay.until);
  }

  private long nextMoment(long time) {
    return Math.ceilDiv(time, Math.max(1, momentNanos));
  }
}
