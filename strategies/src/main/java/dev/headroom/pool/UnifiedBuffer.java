package dev.headroom.pool;

import dev.headroom.api.Buffer;
import java.lang.foreign.MemorySegment;

/**
 * A buffer that the host reads and writes in place. It is an allocation of its own, which counts
 * against the device budget wherever the driver keeps its pages. Any thread may use it, and its
 * owner or its scope closes it.
 *
 * <p>Only Headroom implements it, so it may gain methods.
 */
public interface UnifiedBuffer extends Buffer {
  /**
   * Waits for the work enqueued so far on every stream that used it, and returns its bytes. The
   * host may use them until it enqueues more work on the buffer, or closes it.
   */
  MemorySegment awaitSegment();
}
