package dev.headroom.codec.internal;

import java.lang.foreign.MemorySegment;

/** Converts many values at once, and leaves the awkward ones to its {@link HalfFormat}. */
interface BulkConversion {
  /** The values in a run: few enough for the first-level cache, and a multiple of any vector. */
  int RUN = 1024;

  /**
   * Narrows whole runs, from one element on, and returns the element at which it stopped: the start
   * of a run that is incomplete, or has a value that does not round to a finite one.
   */
  int narrow(MemorySegment floats, MemorySegment halves, int from, int count);

  /** Widens likewise. It need not stop for infinities and NaNs. */
  int widen(MemorySegment halves, MemorySegment floats, int from, int count);
}
