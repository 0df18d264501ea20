package dev.headroom.backend.host;

import com.google.errorprone.annotations.concurrent.GuardedBy;

/** One direction of a simulated link: a timetable in which streams book their turns. */
final class Link {
  static final Link UNPACED = new Link(Long.MAX_VALUE);

  /** Short enough for streams to share the link evenly, and long enough to seldom wake them. */
  private static final int TURNS_PER_SECOND = 250;

  private final long bytesPerSecond;

  @GuardedBy("this")
  private long freeAt = System.nanoTime();

  Link(long bytesPerSecond) {
    this.bytesPerSecond = bytesPerSecond;
  }

  boolean isPaced() {
    return bytesPerSecond != Long.MAX_VALUE;
  }

  /** The most bytes to book at once. */
  long turnBytes() {
    return Math.max(1, bytesPerSecond / TURNS_PER_SECOND);
  }

  /** Books the first free turn from a time on, and returns when it ends. */
  long book(long earliest, long bytes) {
    if (!isPaced()) {
      return earliest;
    }
    synchronized (this) {
      freeAt = later(freeAt, earliest) + (long) Math.ceil(bytes * 1e9 / bytesPerSecond);
      return freeAt;
    }
  }

  /** Compares readings of {@link System#nanoTime}, which may wrap. */
  static long later(long one, long other) {
    return one - other > 0 ? one : other;
  }
}
