package dev.headroom.api.support;

import java.lang.foreign.MemorySegment;

/** Checks the host's side of a transfer. */
public final class HostSegments {
  // Never started: it only stands for "some other thread".
  private static final Thread STRANGER =
      Thread.ofPlatform().inheritInheritableThreadLocals(false).unstarted(() -> {});

  private HostSegments() {}

  /** Refuses a segment that a driver or another thread could not read. */
  public static void checkReadable(MemorySegment segment) {
    if (!segment.isNative() || !segment.isAccessibleBy(STRANGER)) {
      throw new IllegalArgumentException(
          "A transfer needs native memory that any thread may use, such as pinned memory or a shared arena's, but got a %s segment"
              .formatted(segment.isNative() ? "confined" : "heap"));
    }
    if (!segment.scope().isAlive()) {
      throw new IllegalStateException("The host memory is closed");
    }
  }

  /** The same, for the target of a download. */
  public static void checkWritable(MemorySegment segment) {
    checkReadable(segment);
    if (segment.isReadOnly()) {
      throw new IllegalArgumentException("The target of a download is read-only");
    }
  }
}
