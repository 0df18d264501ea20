package dev.headroom.report;

import dev.headroom.report.Activity.Kind;
import dev.headroom.report.Owners.Owner;
import java.util.ArrayList;
import java.util.Collection;
import java.util.Comparator;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.TreeMap;
import org.jspecify.annotations.Nullable;

/**
 * The bars of the lanes, in bounded memory. When there are too many, those of a kind that start in
 * the same cell of time become one, which keeps their count, bytes and busy time.
 */
final class Lanes {
  /** Later streams share the last lane. */
  static final int MOST_STREAMS = 6;

  private static final int MOST_BARS = 120_000;

  /** One activity, or several that were merged. Its owner is that of the longest. */
  record Bar(long start, long end, long busy, long bytes, long count, @Nullable Owner owner) {
    Bar plus(Bar other) {
      return new Bar(
          Math.min(start, other.start),
          Math.max(end, other.end),
          busy + other.busy,
          bytes + other.bytes,
          count + other.count,
          other.busy / other.count > busy / count ? other.owner : owner);
    }
  }

  /** The bars of one kind in one lane. */
  static final class Track {
    final Kind kind;
    final int stream;
    List<Bar> bars = new ArrayList<>();

    private Track(Kind kind, int stream) {
      this.kind = kind;
      this.stream = stream;
    }
  }

  private record Key(int stream, Kind kind) {}

  private final Map<Key, Track> tracks =
      new TreeMap<>(
          Comparator.comparing((Key key) -> key.kind.lane)
              .thenComparingInt(Key::stream)
              .thenComparing(Key::kind));
  private final Map<Long, Integer> streams = new HashMap<>();
  private int barCount;

  /** 0 while nothing is merged. */
  long cellNanos;

  void add(Activity activity) {
    Kind kind = activity.kind();
    int stream =
        kind.lane == Activity.Lane.COMPUTE
            ? Math.min(
                MOST_STREAMS - 1, streams.computeIfAbsent(activity.actor(), _ -> streams.size()))
            : 0;
    Track track = tracks.computeIfAbsent(new Key(stream, kind), _ -> new Track(kind, stream));
    append(
        track.bars,
        new Bar(
            activity.start(),
            activity.end(),
            activity.nanos(),
            activity.bytes(),
            1,
            activity.owner()));
    if (barCount > MOST_BARS) {
      do {
        cellNanos = Cells.wider(cellNanos);
        regroup();
      } while (barCount > Cells.afterMerging(MOST_BARS));
    }
  }

  void finish() {
    regroup();
  }

  Collection<Track> tracks() {
    return tracks.values();
  }

  int streamCount() {
    return streams.size();
  }

  private void regroup() {
    barCount = 0;
    for (Track track : tracks.values()) {
      List<Bar> old = track.bars;
      old.sort(Comparator.comparingLong(Bar::start));
      track.bars = new ArrayList<>();
      old.forEach(bar -> append(track.bars, bar));
    }
  }

  private void append(List<Bar> bars, Bar bar) {
    if (!bars.isEmpty() && Cells.same(bars.getLast().start, bar.start, cellNanos)) {
      bars.add(bars.removeLast().plus(bar));
    } else {
      bars.add(bar);
      barCount++;
    }
  }
}
