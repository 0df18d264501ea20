package dev.headroom.backend.host;

import java.lang.foreign.Arena;
import java.lang.foreign.MemorySegment;

/**
 * Native memory that a device owns. It lives in a shared arena of its own, so that a segment used
 * after the memory was freed throws, on any thread.
 */
class Allocation {
  private final HostDevice device;
  private final Arena arena;
  private final MemorySegment segment;
  private final long countedBytes;

  /**
   * Takes over an arena, whose closing frees the segment.
   *
   * @param countedBytes what was {@linkplain Card#take taken} for it
   */
  Allocation(HostDevice device, Arena arena, MemorySegment segment, long countedBytes) {
    this.device = device;
    this.arena = arena;
    this.segment = segment;
    this.countedBytes = countedBytes;
  }

  final HostDevice device() {
    return device;
  }

  final MemorySegment segment() {
    return segment;
  }

  final void checkOpen() {
    if (!arena.scope().isAlive()) {
      throw new IllegalStateException("The memory was freed");
    }
  }

  /** Returns work on a part of this memory, made safe against that part being unmapped. */
  Runnable guard(MemorySegment part, Runnable work) {
    return work;
  }

  /** Called once, under this object's monitor, when the addresses are gone. */
  void freed() {}

  final synchronized void close() {
    if (!arena.scope().isAlive()) {
      return;
    }
    try {
      arena.close();
    } catch (IllegalStateException e) {
      throw new IllegalStateException(
          "The memory is being copied, so it stays allocated; wait for that before closing it", e);
    }
    freed();
    device.card().giveBack(countedBytes);
    device.forget(this);
  }
}
