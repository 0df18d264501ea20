package dev.headroom.backend.opencl;

import dev.headroom.api.AllocationRefusedException;
import dev.headroom.api.Allocator;
import dev.headroom.api.ByteSize;
import dev.headroom.api.Capabilities;
import dev.headroom.api.DeviceMemory;
import dev.headroom.api.PinnedMemory;
import dev.headroom.api.UnifiedAllocator;
import dev.headroom.api.UnifiedMemory;
import dev.headroom.backend.opencl.OpenClDevice.Context;
import java.util.Optional;
import java.util.concurrent.atomic.AtomicLong;
import org.jocl.CL;
import org.jocl.cl_event;
import org.jocl.cl_mem;

/** Creates buffers, and makes the driver find room for them at once. */
final class OpenClAllocator implements Allocator {
  private final OpenClDevice device;
  private final Capabilities capabilities;
  private final long hostBufferFlags;
  private final AtomicLong sharedBytes = new AtomicLong();

  OpenClAllocator(OpenClDevice device, Capabilities capabilities, long hostBufferFlags) {
    this.device = device;
    this.capabilities = capabilities;
    this.hostBufferFlags = hostBufferFlags;
  }

  @Override
  public Capabilities capabilities() {
    return capabilities;
  }

  @Override
  public DeviceMemory allocate(long byteSize) {
    return device.create(
        context -> {
          checkFits(byteSize);
          cl_mem buffer = byteSize == 0 ? new cl_mem() : committedBuffer(context, byteSize);
          return new OpenClMemory.Allocation(device, buffer, byteSize);
        });
  }

  @Override
  public PinnedMemory allocatePinned(long byteSize) {
    return device.create(
        _ -> {
          checkFits(byteSize);
          return MappedBuffer.allocate(device, hostBufferFlags, byteSize);
        });
  }

  @Override
  public Optional<UnifiedAllocator> unifiedAllocator() {
    return new Hardware(device.id()).sharesMemory()
        ? Optional.of(this::allocateShared)
        : Optional.empty();
  }

  /** The driver may back it with the host's memory, and so would not refuse too much. */
  private UnifiedMemory allocateShared(long byteSize) {
    checkFits(byteSize);
    return device.create(
        _ -> {
          try {
            if (sharedBytes.addAndGet(byteSize) > device.info().totalBytes()) {
              throw new AllocationRefusedException(
                  "%s more of shared virtual memory would oversubscribe %s"
                      .formatted(new ByteSize(byteSize), device.info().name()));
            }
            return SharedMemory.allocate(device, byteSize, () -> sharedBytes.addAndGet(-byteSize));
          } catch (RuntimeException e) {
            sharedBytes.addAndGet(-byteSize);
            throw e;
          }
        });
  }

  /**
   * Drivers put off allocating until a buffer's first use, where a refusal would fail a stream. A
   * migration is such a use, and moves nothing.
   */
  private static cl_mem committedBuffer(Context context, long byteSize) {
    Calls.Failure refusal = Calls.refusing("device memory", byteSize);
    cl_mem buffer = newBuffer(context, CL.CL_MEM_READ_WRITE, byteSize, refusal);
    try {
      cl_event migrated = new cl_event();
      Calls.check(
          "clEnqueueMigrateMemObjects",
          refusal,
          () ->
              CL.clEnqueueMigrateMemObjects(
                  context.allocationQueue(),
                  1,
                  new cl_mem[] {buffer},
                  CL.CL_MIGRATE_MEM_OBJECT_CONTENT_UNDEFINED,
                  0,
                  null,
                  migrated));
      try (Handle<Completion> migration = Completion.owning(migrated)) {
        migration.get().await(refusal);
      }
      return buffer;
    } catch (RuntimeException e) {
      OpenClMemory.release(buffer);
      throw e;
    }
  }

  static cl_mem newBuffer(Context context, long flags, long byteSize, Calls.Failure refusal) {
    return Calls.create(
        "clCreateBuffer",
        refusal,
        status -> CL.clCreateBuffer(context.id(), flags, byteSize, null, status));
  }

  static void checkSize(long byteSize) {
    if (byteSize < 0) {
      throw new IllegalArgumentException("A size cannot be negative: " + byteSize);
    }
  }

  private void checkFits(long byteSize) {
    checkSize(byteSize);
    if (byteSize > capabilities.largestBufferBytes()) {
      throw new AllocationRefusedException(
          "%s allows at most %s in one buffer, not %s; split the allocation"
              .formatted(
                  device.info().name(),
                  new ByteSize(capabilities.largestBufferBytes()),
                  new ByteSize(byteSize).roundedUp()));
    }
  }
}
