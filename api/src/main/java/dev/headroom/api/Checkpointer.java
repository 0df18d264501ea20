package dev.headroom.api;

import java.lang.foreign.MemorySegment;
import java.util.List;

/**
 * Captures device contents on the host in stream order, and restores them. Evicted tensors leave
 * through it, so a backend overrides it where it has a better way than one copy for each piece.
 *
 * <p>The caller supplies the host memory, because that is under a budget. It comes in pieces, which
 * hold the plain bytes end to end, and follow {@link Transfer}'s rules for host segments.
 *
 * <p>It lasts as long as its device, and any thread may call it. The store does so under its lock.
 * If a call throws, Headroom assumes that some pieces may have been enqueued, and uses none.
 */
public interface Checkpointer {
  /** Enqueues filling the pieces from the source, starting at an offset. */
  void capture(DeviceStream stream, DeviceMemory source, long offset, List<MemorySegment> pieces);

  /** Enqueues copying the pieces into the target, starting at an offset. */
  void restore(DeviceStream stream, List<MemorySegment> pieces, DeviceMemory target, long offset);
}
