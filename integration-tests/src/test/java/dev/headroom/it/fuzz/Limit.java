package dev.headroom.it.fuzz;

import java.io.IOException;
import java.nio.file.Path;

/**
 * A limit that the manual states. Input at it must work, and input one past it must be refused.
 *
 * @param heapMebibytes all the heap that either may take
 * @param isEnforced false where there is no limit, and the value is only a size that must work
 */
record Limit(String name, long value, int heapMebibytes, boolean isEnforced, Trial trial) {
  static final int SMALL_HEAP = 128;

  /** Makes input of a size in an empty folder, and gives it to the product. */
  interface Trial {
    boolean accepts(Path folder, long size) throws IOException;
  }

  Limit(String name, long value, int heapMebibytes, Trial trial) {
    this(name, value, heapMebibytes, true, trial);
  }
}
