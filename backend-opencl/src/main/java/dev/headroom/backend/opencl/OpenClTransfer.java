package dev.headroom.backend.opencl;

import dev.headroom.api.DeviceMemory;
import dev.headroom.api.DeviceStream;
import dev.headroom.api.Transfer;
import java.lang.foreign.MemorySegment;
import java.util.Arrays;
import org.jocl.CL;
import org.jocl.Pointer;
import org.jocl.cl_mem;

/**
 * Copies and fills on one device.
 *
 * <p>It reaches no peer, even in a shared context. For a copy between devices a driver may move the
 * whole allocation, not the range, to the copying device: memory that no budget counted, taken from
 * under the kernels that use the allocation's other slices.
 */
final class OpenClTransfer implements Transfer {
  /** Drivers store one pattern at a time, and this is the widest store that most hardware has. */
  private static final int WIDE_PATTERN_BYTES = 16;

  /** Below this, one command with a narrow pattern costs less than three with a wide one. */
  private static final int SMALL_FILL_BYTES = 4096;

  /** Never started. A segment that it may access is not confined to any thread. */
  private static final Thread STRANGER =
      Thread.ofVirtual().inheritInheritableThreadLocals(false).unstarted(() -> {});

  private final OpenClDevice device;

  OpenClTransfer(OpenClDevice device) {
    this.device = device;
  }

  @Override
  public void upload(
      DeviceStream stream, MemorySegment source, DeviceMemory target, long targetOffset) {
    OpenClStream queue = open(stream);
    checkHost(source);
    try (Handle<cl_mem> buffer = retain(target, targetOffset, source.byteSize())) {
      if (source.byteSize() > 0) {
        queue.enqueue(
            "clEnqueueWriteBuffer", id -> Downcalls.write(id, buffer.get(), targetOffset, source));
      }
    }
  }

  @Override
  public void download(
      DeviceStream stream, DeviceMemory source, long sourceOffset, MemorySegment target) {
    OpenClStream queue = open(stream);
    checkHost(target);
    if (target.isReadOnly()) {
      throw new IllegalArgumentException("A download needs a writable segment");
    }
    try (Handle<cl_mem> buffer = retain(source, sourceOffset, target.byteSize())) {
      if (target.byteSize() > 0) {
        queue.enqueue(
            "clEnqueueReadBuffer", id -> Downcalls.read(id, buffer.get(), sourceOffset, target));
      }
    }
  }

  @Override
  public void copy(
      DeviceStream stream,
      DeviceMemory source,
      long sourceOffset,
      DeviceMemory target,
      long targetOffset,
      long byteSize) {
    OpenClStream queue = open(stream);
    OpenClMemory from = own(source);
    OpenClMemory to = own(target);
    try (Handle<cl_mem> fromBuffer = retain(from, sourceOffset, byteSize);
        Handle<cl_mem> toBuffer = retain(to, targetOffset, byteSize)) {
      if (byteSize == 0) {
        return;
      }
      if (from.allocation() == to.allocation()) {
        long fromStart = from.origin() + sourceOffset;
        long toStart = to.origin() + targetOffset;
        if (Math.abs(fromStart - toStart) < byteSize) {
          throw new IllegalArgumentException(
              "The source and target of a copy overlap; copy through another buffer");
        }
        long first = Math.min(from.origin(), to.origin());
        long span = Math.max(from.origin() + from.byteSize(), to.origin() + to.byteSize()) - first;
        if (from != to && span < from.byteSize() + to.byteSize()) {
          // A copy between overlapping views is undefined, but not one within a single view.
          try (OpenClMemory both = from.allocation().slice(first, span)) {
            copy(stream, both, fromStart - first, both, toStart - first, byteSize);
          }
          return;
        }
      }
      queue.enqueue(
          "clEnqueueCopyBuffer",
          id ->
              CL.clEnqueueCopyBuffer(
                  id,
                  fromBuffer.get(),
                  toBuffer.get(),
                  sourceOffset,
                  targetOffset,
                  byteSize,
                  0,
                  null,
                  null));
    }
  }

  @Override
  public void fill(
      DeviceStream stream, DeviceMemory target, long offset, long byteSize, byte value) {
    OpenClStream queue = open(stream);
    try (Handle<cl_mem> buffer = retain(target, offset, byteSize)) {
      byte[] pattern = new byte[WIDE_PATTERN_BYTES];
      Arrays.fill(pattern, value);
      long end = offset + byteSize;
      if (byteSize < SMALL_FILL_BYTES) {
        fillRange(queue, buffer.get(), offset, end, pattern);
        return;
      }
      long bodyStart = Math.ceilDiv(offset, WIDE_PATTERN_BYTES) * WIDE_PATTERN_BYTES;
      long bodyEnd = end - end % WIDE_PATTERN_BYTES;
      fillRange(queue, buffer.get(), offset, bodyStart, pattern);
      fillRange(queue, buffer.get(), bodyStart, bodyEnd, pattern);
      fillRange(queue, buffer.get(), bodyEnd, end, pattern);
    }
  }

  /** Fills with as much of the pattern as divides both ends of the range. */
  private static void fillRange(
      OpenClStream queue, cl_mem buffer, long start, long end, byte[] pattern) {
    if (start < end) {
      long width = Long.lowestOneBit(start | end | pattern.length);
      queue.enqueue(
          "clEnqueueFillBuffer",
          id ->
              CL.clEnqueueFillBuffer(
                  id, buffer, Pointer.to(pattern), width, start, end - start, 0, null, null));
    }
  }

  private OpenClStream open(DeviceStream stream) {
    OpenClStream own = device.own(stream);
    own.checkOpen();
    return own;
  }

  private OpenClMemory own(DeviceMemory memory) {
    if (memory instanceof OpenClMemory own && own.device() == device) {
      return own;
    }
    throw device.foreign("memory");
  }

  private Handle<cl_mem> retain(DeviceMemory memory, long offset, long byteSize) {
    OpenClMemory own = own(memory);
    own.checkRange(offset, byteSize);
    return own.retain();
  }

  private static void checkHost(MemorySegment host) {
    if (!host.isNative() || !host.isAccessibleBy(STRANGER)) {
      throw new IllegalArgumentException(
          "A transfer needs native memory that any thread may access; use pinned memory or a shared"
              + " arena");
    }
    if (!host.scope().isAlive()) {
      throw new IllegalStateException("The host memory is closed");
    }
  }
}
