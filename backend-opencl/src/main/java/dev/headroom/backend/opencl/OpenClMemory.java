package dev.headroom.backend.opencl;

import com.google.errorprone.annotations.concurrent.GuardedBy;
import dev.headroom.api.DeviceMemory;
import dev.headroom.api.support.Cleanup;
import java.util.ArrayList;
import java.util.HashSet;
import java.util.List;
import java.util.Objects;
import java.util.Set;
import java.util.concurrent.atomic.AtomicInteger;
import org.jocl.CL;
import org.jocl.cl_buffer_region;
import org.jocl.cl_mem;

/**
 * A buffer or a sub-buffer. OpenCL leaves it undefined to change a {@code cl_mem} that another
 * queue is using, so each slice has its own. OpenCL has no empty buffer, so that is the null
 * handle.
 */
abstract sealed class OpenClMemory implements DeviceMemory, OpenClDevice.Resource {
  private final OpenClDevice device;
  private final long byteSize;
  private final Handle<cl_mem> buffer;
  private final AtomicInteger openSlices = new AtomicInteger();
  private volatile boolean closed;

  private OpenClMemory(OpenClDevice device, cl_mem buffer, long byteSize) {
    this.device = device;
    this.byteSize = byteSize;
    this.buffer = new Handle<>(buffer, OpenClMemory::release);
  }

  abstract Allocation allocation();

  /** Where it starts in its allocation. */
  abstract long origin();

  @Override
  public final OpenClDevice device() {
    return device;
  }

  @Override
  public final long byteSize() {
    return byteSize;
  }

  /** Returns the buffer, which stays alive until the caller closes the result. */
  final Handle<cl_mem> retain() {
    if (closed || !buffer.tryRetain()) {
      throw new IllegalStateException("The device memory is closed");
    }
    return buffer;
  }

  @Override
  public final OpenClMemory slice(long offset, long byteSize) {
    try (Handle<cl_mem> _ = retain()) {
      checkRange(offset, byteSize);
      long alignment = device.allocator().capabilities().alignment();
      if (offset % alignment != 0) {
        throw new IllegalArgumentException(
            "A slice starts at a multiple of %d, not at %d".formatted(alignment, offset));
      }
      // Sub-buffers cannot nest.
      return allocation().newSlice(this, origin() + offset, byteSize);
    }
  }

  /** Whether a slice that was taken from this very view is open. */
  final boolean hasOpenSlices() {
    return openSlices.get() > 0;
  }

  final void checkRange(long offset, long length) {
    OpenClAllocator.checkSize(length);
    Objects.checkFromIndexSize(offset, length, byteSize);
  }

  /** Drops the owner's reference, the first time that it is called. */
  final void closeBuffer() {
    synchronized (buffer) {
      if (closed) {
        return;
      }
      closed = true;
    }
    buffer.close();
  }

  static void release(cl_mem buffer) {
    if (buffer.getNativePointer() != 0) {
      Calls.check("clReleaseMemObject", () -> CL.clReleaseMemObject(buffer));
    }
  }

  static sealed class Allocation extends OpenClMemory permits SharedMemory {
    @GuardedBy("this")
    private final Set<Slice> slices = new HashSet<>();

    /** Takes over one reference to the buffer. */
    Allocation(OpenClDevice device, cl_mem buffer, long byteSize) {
      super(device, buffer, byteSize);
    }

    @Override
    Allocation allocation() {
      return this;
    }

    @Override
    long origin() {
      return 0;
    }

    private synchronized Slice newSlice(OpenClMemory parent, long origin, long byteSize) {
      try (Handle<cl_mem> whole = retain()) {
        cl_mem part = byteSize == 0 ? new cl_mem() : subBuffer(whole.get(), origin, byteSize);
        Slice slice = new Slice(parent, part, origin, byteSize);
        slices.add(slice);
        parent.openSlices.incrementAndGet();
        return slice;
      }
    }

    private static cl_mem subBuffer(cl_mem whole, long origin, long byteSize) {
      cl_buffer_region region = new cl_buffer_region(origin, byteSize);
      return Calls.create(
          "clCreateSubBuffer",
          Calls::failure,
          status ->
              CL.clCreateSubBuffer(
                  whole, CL.CL_MEM_READ_WRITE, CL.CL_BUFFER_CREATE_TYPE_REGION, region, status));
    }

    private synchronized void forget(Slice slice) {
      if (slices.remove(slice)) {
        slice.parent.openSlices.decrementAndGet();
      }
    }

    @Override
    public synchronized void close() {
      device().forget(this);
      // The driver frees a buffer only after its last sub-buffer.
      List<OpenClDevice.Resource> parts = new ArrayList<>(slices);
      parts.add(this::closeBuffer);
      Cleanup.forEach(parts, OpenClDevice.Resource::close);
    }
  }

  private static final class Slice extends OpenClMemory {
    private final OpenClMemory parent;
    private final Allocation allocation;
    private final long origin;

    Slice(OpenClMemory parent, cl_mem buffer, long origin, long byteSize) {
      super(parent.device(), buffer, byteSize);
      this.parent = parent;
      this.allocation = parent.allocation();
      this.origin = origin;
    }

    @Override
    Allocation allocation() {
      return allocation;
    }

    @Override
    long origin() {
      return origin;
    }

    @Override
    public void close() {
      allocation.forget(this);
      closeBuffer();
    }
  }
}
