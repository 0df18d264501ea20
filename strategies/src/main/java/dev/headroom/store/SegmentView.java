package dev.headroom.store;

import java.lang.foreign.MemorySegment;

record SegmentView(MemorySegment segment) implements Source, Sink {
  // Never started: it only stands for "some other thread".
  private static final Thread STRANGER = Thread.ofVirtual().unstarted(() -> {});

  @Override
  public long byteSize() {
    return segment.byteSize();
  }

  @Override
  public void read(long offset, MemorySegment target) {
    MemorySegment.copy(segment, offset, target, 0, target.byteSize());
  }

  @Override
  public void write(long offset, MemorySegment bytes) {
    MemorySegment.copy(bytes, 0, segment, offset, bytes.byteSize());
  }

  @Override
  public boolean isThreadConfined() {
    return !segment.isAccessibleBy(STRANGER);
  }

  @Override
  public String toString() {
    return segment.isNative() ? "a memory segment" : "an array";
  }
}
