package dev.headroom.osgi;

import dev.headroom.api.AllocationRefusedException;
import dev.headroom.api.BlockingDriver;
import dev.headroom.api.Device;
import dev.headroom.api.DeviceInfo;
import java.lang.foreign.MemorySegment;

/**
 * Has no device memory and runs no work, so that a runtime on it consists of a host tier in
 * ordinary memory and a disk tier. Users never see it, and so have no stream to lease with.
 */
final class NoDevice implements BlockingDriver<Object> {
  private NoDevice() {}

  /** It holds nothing once its runtime is closed. Its size would limit the host's slabs too. */
  static Device open() {
    return BlockingDriver.open(
        new DeviceInfo(
            "no backend", 0, "host memory and disk", DeviceInfo.Kind.OTHER, Long.MAX_VALUE),
        new NoDevice());
  }

  @Override
  public Object allocate(long byteSize) {
    throw new AllocationRefusedException("There is no device until a backend's bundle is started");
  }

  @Override
  public void free(Object memory) {
    throw neverAllocated();
  }

  @Override
  public void upload(MemorySegment source, Object target, long targetOffset) {
    throw neverAllocated();
  }

  @Override
  public void download(Object source, long sourceOffset, MemorySegment target) {
    throw neverAllocated();
  }

  private static IllegalStateException neverAllocated() {
    return new IllegalStateException("Nothing was allocated");
  }
}
