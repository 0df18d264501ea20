package dev.headroom.api;

import java.lang.foreign.MemorySegment;

/**
 * Device memory that the host also reads and writes, at the same address. Whoever allocated it
 * closes it, on any thread.
 */
public interface UnifiedMemory extends DeviceMemory {
  /**
   * Its bytes, which any thread may use until this is closed. The host sees what a stream wrote
   * once it has waited for that work, and a stream sees what the host wrote before the work was
   * enqueued. The host must leave bytes alone while enqueued work uses them.
   */
  @Override
  MemorySegment hostSegment();
}
