package dev.headroom.backend.cuda;

import dev.headroom.api.PinnedMemory;
import java.lang.foreign.Arena;
import java.lang.foreign.MemorySegment;

/** Page-locked host memory, which every context treats as such. */
final class CudaPinnedMemory implements PinnedMemory, Resource {
  private final CudaDevice device;
  private final Arena arena = Arena.ofShared();
  private final MemorySegment segment;

  private CudaPinnedMemory(CudaDevice device, long address, long byteSize) {
    this.device = device;
    segment = MemorySegment.ofAddress(address).reinterpret(byteSize, arena, null);
  }

  static CudaPinnedMemory allocate(CudaDevice device, long byteSize) {
    long[] address = new long[1];
    if (byteSize > 0) {
      int status =
          device
              .context()
              .slowStatus(
                  () -> DirectCalls.cuMemHostAlloc(address, byteSize),
                  () -> DirectCalls.cuMemFreeHost(address[0]));
      Status.checkSized("cuMemHostAlloc", byteSize, status);
    }
    return new CudaPinnedMemory(device, address[0], byteSize);
  }

  @Override
  public MemorySegment segment() {
    if (!arena.scope().isAlive()) {
      throw new IllegalStateException("The pinned memory is closed");
    }
    return segment;
  }

  @Override
  public synchronized void close() {
    if (!arena.scope().isAlive()) {
      return;
    }
    // First, so that a late access throws. While a channel uses the segment this fails, harmlessly.
    arena.close();
    try {
      if (segment.byteSize() > 0) {
        Status.checkRelease(
            "cuMemFreeHost",
            device.context().slowStatus(() -> DirectCalls.cuMemFreeHost(segment.address())));
      }
    } finally {
      device.forget(this);
    }
  }
}
