package dev.headroom.pool.internal;

/**
 * Buffers of very different sizes get different segments, so that a small one that lives long does
 * not split the room that large ones need.
 */
enum Zone {
  SMALL(0),
  MEDIUM(1),
  LARGE(2);

  /** Beside a borrower, buffers up to this size take no other zone's memory before asking it. */
  static final long LARGEST_KEPT_APART_BYTES = 256 << 10;

  private static final long LARGEST_SMALL_BYTES = 1 << 20;
  private static final long LARGEST_MEDIUM_BYTES = 12 << 20;

  /** Its place in an array with an element for each zone. */
  final int index;

  Zone(int index) {
    this.index = index;
  }

  /** With virtual memory, idle granules can move, so large buffers need no zone of their own. */
  static Zone of(long byteSize, boolean virtual) {
    if (byteSize <= LARGEST_SMALL_BYTES) {
      return SMALL;
    }
    return virtual || byteSize <= LARGEST_MEDIUM_BYTES ? MEDIUM : LARGE;
  }
}
