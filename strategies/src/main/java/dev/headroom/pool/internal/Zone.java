package dev.headroom.pool.internal;

/**
 * Buffers of very different sizes get different segments, so that a small one that lives long does
 * not split the room that large ones need.
 */
enum Zone {
  SMALL,
  MEDIUM,
  LARGE;

  private static final long LARGEST_SMALL_BYTES = 1 << 20;
  private static final long LARGEST_MEDIUM_BYTES = 20 << 20;

  static Zone of(long byteSize) {
    if (byteSize <= LARGEST_SMALL_BYTES) {
      return SMALL;
    }
    return byteSize <= LARGEST_MEDIUM_BYTES ? MEDIUM : LARGE;
  }
}
