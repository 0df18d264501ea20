package dev.headroom.backend.tornado;

import dev.headroom.api.AllocationRefusedException;
import dev.headroom.api.ByteSize;
import dev.headroom.api.PinnedMemory;
import java.lang.foreign.Arena;
import java.lang.foreign.MemorySegment;

/** Plain native memory: TornadoVM's API cannot pin, and a stream's thread does the waiting. */
final class HostMemory implements PinnedMemory, OpenDevice.Resource {
  private static final long ALIGNMENT = 64;

  private final OpenDevice device;
  private final Arena arena;
  private final MemorySegment segment;

  @SuppressWarnings("MustBeClosedChecker") // The arena closes with the memory.
  HostMemory(OpenDevice device, long byteSize) {
    this.device = device;
    arena = Arena.ofShared();
    try {
      segment = arena.allocate(byteSize, ALIGNMENT);
    } catch (OutOfMemoryError e) {
      arena.close();
      throw new AllocationRefusedException(
          "The host has no room for %s; lower the host budget".formatted(new ByteSize(byteSize)),
          e);
    }
  }

  @Override
  public MemorySegment segment() {
    return segment;
  }

  @Override
  public synchronized void close() {
    if (arena.scope().isAlive()) {
      arena.close();
      device.forget(this);
    }
  }
}
