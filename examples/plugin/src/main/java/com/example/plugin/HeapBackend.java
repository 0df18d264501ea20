package com.example.plugin;

import dev.headroom.api.AllocationRefusedException;
import dev.headroom.api.Availability;
import dev.headroom.api.Backend;
import dev.headroom.api.BlockingDriver;
import dev.headroom.api.Device;
import dev.headroom.api.DeviceInfo;
import java.lang.foreign.MemorySegment;
import java.util.List;

/**
 * A whole backend, whose device is the Java heap. A real one calls its driver where this copies.
 */
public final class HeapBackend implements Backend {
  @Override
  public String name() {
    return "heap";
  }

  @Override
  public Availability availability() {
    long totalBytes = Runtime.getRuntime().maxMemory();
    return Availability.of(
        List.of(new DeviceInfo(name(), 0, "Java heap", DeviceInfo.Kind.CPU, totalBytes)));
  }

  @Override
  public Device open(int index) {
    return BlockingDriver.open(availability().require(name(), index), new HeapDriver());
  }

  private static final class HeapDriver implements BlockingDriver<byte[]> {
    @Override
    public long largestBufferBytes() {
      return 1 << 30;
    }

    @Override
    public byte[] allocate(long byteSize) {
      try {
        return new byte[Math.toIntExact(byteSize)];
      } catch (OutOfMemoryError e) {
        throw new AllocationRefusedException("The heap is full; raise -Xmx", e);
      }
    }

    @Override
    public void free(byte[] memory) {
      // The garbage collector does it.
    }

    @Override
    public void upload(MemorySegment source, byte[] target, long targetOffset) {
      MemorySegment.ofArray(target).asSlice(targetOffset).copyFrom(source);
    }

    @Override
    public void download(byte[] source, long sourceOffset, MemorySegment target) {
      target.copyFrom(MemorySegment.ofArray(source).asSlice(sourceOffset, target.byteSize()));
    }
  }
}
