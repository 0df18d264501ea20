package dev.headroom.pool.internal;

import dev.headroom.api.DeviceMemory;
import java.util.LinkedHashSet;
import java.util.Set;

/** One allocation or address range of the backend's, as a chain of {@link Span}s. */
final class Segment {
  final DeviceMemory memory;

  /** Where it starts among the pool's offsets, in which no two segments overlap. */
  final long base;

  final long size;
  final Zone zone;
  final boolean isVirtual;

  /**
   * Whether its addresses are one borrower's alone, so that only its idle granules serve others.
   */
  boolean isFixed;

  /** Whether that borrower may still ask for them. */
  volatile boolean isClaimed;

  /** The chain starts with this gap, and ends with a gap too. */
  final Span head;

  /** The gaps that have a size: addresses with no memory behind them. */
  final Set<Span> holes = new LinkedHashSet<>();

  Segment(DeviceMemory memory, long base, Zone zone, boolean isVirtual) {
    this.memory = memory;
    this.base = base;
    this.size = memory.byteSize();
    this.zone = zone;
    this.isVirtual = isVirtual;
    head = Span.gap(this, base, size);
    holes.add(head);
  }

  long end() {
    return base + size;
  }

  /** A view of the bytes at one of the pool's offsets. The caller closes it. */
  DeviceMemory slice(long offset, long byteSize) {
    return memory.slice(offset - base, byteSize);
  }

  /** The first offset, at or after another, whose address is a multiple of an alignment. */
  long align(long offset, long alignment) {
    long address = memory.deviceAddress().orElse(0) + offset - base;
    return offset + (-address & (alignment - 1));
  }
}
