package dev.headroom.it.simulation;

import dev.headroom.api.StridedCopy;

/** The bytes that one call uses of some memory: a range, or one side of a strided copy. */
record Rows(long start, long rowBytes, long rows, long rowPitch, long planes, long planePitch) {
  static Rows of(long start, long length) {
    return new Rows(start, length, 1, length, 1, length);
  }

  static Rows of(StridedCopy copy, StridedCopy.Side side) {
    return new Rows(
        side.offset(),
        copy.rowBytes(),
        copy.rows(),
        side.rowPitch(),
        copy.planes(),
        side.planePitch());
  }

  Rows shifted(long by) {
    return by == 0 ? this : new Rows(start + by, rowBytes, rows, rowPitch, planes, planePitch);
  }

  long end() {
    return start + (planes - 1) * planePitch + (rows - 1) * rowPitch + rowBytes;
  }

  /** Whether it has all of another's bytes, as far as that is plain to see. */
  boolean covers(Rows other) {
    return rows * planes == 1 ? start <= other.start && other.end() <= end() : equals(other);
  }

  /** Neither may be empty. */
  boolean overlaps(Rows other) {
    for (long at = start; at != Long.MAX_VALUE; ) {
      long theirs = other.firstFrom(at);
      if (theirs == at) {
        return true;
      }
      at = theirs == Long.MAX_VALUE ? theirs : firstFrom(theirs);
    }
    return false;
  }

  /** Its first byte at or after a place, or {@link Long#MAX_VALUE}. It may not be empty. */
  long firstFrom(long place) {
    if (place <= start || place >= end()) {
      return place <= start ? start : Long.MAX_VALUE;
    }
    long plane = place - (place - start) % planePitch;
    long row = (place - plane) / rowPitch;
    if (row < rows && (place - plane) % rowPitch < rowBytes) {
      return place;
    }
    return row + 1 < rows ? plane + (row + 1) * rowPitch : plane + planePitch;
  }

  @Override
  public String toString() {
    return rows * planes == 1
        ? "%d to %d".formatted(start, end())
        : "%d planes %d apart of %d rows %d apart of %d bytes from %d"
            .formatted(planes, planePitch, rows, rowPitch, rowBytes, start);
  }
}
