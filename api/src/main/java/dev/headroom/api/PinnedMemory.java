package dev.headroom.api;

import java.lang.foreign.MemorySegment;

/**
 * Host memory that a device copies to and from at full speed. Whoever allocated it closes it, on
 * any thread.
 */
public interface PinnedMemory extends AutoCloseable {
  /** Its bytes, aligned to at least 16. Any thread may use them until this is closed. */
  MemorySegment segment();

  /** Frees it. All transfers that use it must have finished. */
  @Override
  void close();
}
