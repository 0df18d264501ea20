package dev.headroom.report;

import dev.headroom.report.Activity.Kind;
import java.util.Comparator;
import java.util.EnumMap;
import java.util.HashMap;
import java.util.Map;

/** Sums the time of activities. */
final class TimeUse {
  /** How one stream spent the time from its first lease to its last. */
  static final class Stream {
    long computeNanos;
    long stallNanos;
    private long first = Long.MAX_VALUE;
    private long last;

    long spanNanos() {
      return Math.max(1, last - first);
    }
  }

  private final Map<Kind, Long> nanos = new EnumMap<>(Kind.class);
  private final Map<Long, Stream> streams = new HashMap<>();

  void add(Activity activity) {
    nanos.merge(activity.kind(), activity.nanos(), Long::sum);
    if (activity.kind().lane == Activity.Lane.COMPUTE) {
      Stream stream = streams.computeIfAbsent(activity.actor(), _ -> new Stream());
      stream.first = Math.min(stream.first, activity.start());
      stream.last = Math.max(stream.last, activity.end());
      if (activity.kind() == Kind.STALL) {
        stream.stallNanos += activity.nanos();
      } else {
        stream.computeNanos += activity.nanos();
      }
    }
  }

  long nanos(Kind kind) {
    return nanos.getOrDefault(kind, 0L);
  }

  int streamCount() {
    return streams.size();
  }

  /** The stream that computed or was stalled longest. With none, all its times are 0. */
  Stream busiest() {
    return streams.values().stream()
        .max(Comparator.comparingLong(stream -> stream.computeNanos + stream.stallNanos))
        .orElseGet(Stream::new);
  }
}
