package dev.headroom.cli.link;

import java.lang.foreign.Arena;
import java.lang.foreign.MemorySegment;

/** Plain copies between two native segments, which is all that the host backend stands on. */
final class HostMover implements Mover {
  private static final int PAGE_BYTES = 4096;

  private final Arena arena = Arena.ofConfined();
  private final MemorySegment device;
  private final MemorySegment host;

  HostMover(long byteSize) {
    device = arena.allocate(byteSize, PAGE_BYTES);
    host = arena.allocate(byteSize, PAGE_BYTES);
  }

  @Override
  public String name() {
    return "MemorySegment.copy";
  }

  @Override
  public void change(byte value) {
    device.fill(value);
  }

  @Override
  public void fromDevice() {
    host.copyFrom(device);
  }

  @Override
  public void toDevice() {
    device.copyFrom(host);
  }

  @Override
  public void close() {
    arena.close();
  }
}
