package dev.headroom.backend.opencl;

import dev.headroom.api.DeviceMemory;
import dev.headroom.api.DeviceStream;
import dev.headroom.api.StridedCopy;
import dev.headroom.api.Transfer;
import dev.headroom.api.support.HostSegments;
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

  private final OpenClDevice device;
  private final boolean isPocl;

  OpenClTransfer(OpenClDevice device, boolean isPocl) {
    this.device = device;
    this.isPocl = isPocl;
  }

  @Override
  public void upload(
      DeviceStream stream, MemorySegment source, DeviceMemory target, long targetOffset) {
    OpenClStream queue = open(stream);
    HostSegments.checkReadable(source);
    try (Operand to = Operand.of(own(target), targetOffset, source.byteSize())) {
      if (source.byteSize() > 0) {
        queue.enqueue(
            "clEnqueueWriteBuffer", id -> Downcalls.write(id, to.buffer(), to.offset, source));
      }
    }
  }

  @Override
  public void download(
      DeviceStream stream, DeviceMemory source, long sourceOffset, MemorySegment target) {
    OpenClStream queue = open(stream);
    HostSegments.checkWritable(target);
    try (Operand from = Operand.of(own(source), sourceOffset, target.byteSize())) {
      if (target.byteSize() > 0) {
        queue.enqueue(
            "clEnqueueReadBuffer", id -> Downcalls.read(id, from.buffer(), from.offset, target));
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
    try (Operand from = Operand.of(own(source), sourceOffset, byteSize);
        Operand to = Operand.of(own(target), targetOffset, byteSize)) {
      if (byteSize == 0) {
        return;
      }
      OpenClMemory read = from.view;
      OpenClMemory written = to.view;
      if (read.allocation() == written.allocation()) {
        if (Math.abs(from.start() - to.start()) < byteSize) {
          throw new IllegalArgumentException(
              "The source and target of a copy overlap; copy through another buffer");
        }
        long first = Math.min(read.origin(), written.origin());
        long span =
            Math.max(read.origin() + read.byteSize(), written.origin() + written.byteSize())
                - first;
        if (read != written && span < read.byteSize() + written.byteSize()) {
          // A copy between overlapping views is undefined, but not one within a single view.
          try (OpenClMemory both = read.allocation().slice(first, span)) {
            copy(stream, both, from.start() - first, both, to.start() - first, byteSize);
          }
          return;
        }
      }
      queue.enqueue(
          "clEnqueueCopyBuffer",
          id ->
              CL.clEnqueueCopyBuffer(
                  id, from.buffer(), to.buffer(), from.offset, to.offset, byteSize, 0, null, null));
    }
  }

  @Override
  public void uploadStrided(
      DeviceStream stream, MemorySegment source, DeviceMemory target, StridedCopy layout) {
    OpenClStream queue = open(stream);
    HostSegments.checkReadable(source);
    MemorySegment from = range(source, layout.source(), layout.sourceEnd());
    try (Operand to = range(target, layout.target(), layout.targetEnd())) {
      RectCalls.enqueueWrite(queue, from, to, layout);
    }
  }

  @Override
  public void downloadStrided(
      DeviceStream stream, DeviceMemory source, MemorySegment target, StridedCopy layout) {
    OpenClStream queue = open(stream);
    HostSegments.checkWritable(target);
    MemorySegment to = range(target, layout.target(), layout.targetEnd());
    try (Operand from = range(source, layout.source(), layout.sourceEnd())) {
      RectCalls.enqueueRead(queue, from, to, layout);
    }
  }

  @Override
  public void copyStrided(
      DeviceStream stream, DeviceMemory source, DeviceMemory target, StridedCopy layout) {
    OpenClStream queue = open(stream);
    RectCopy copy = new RectCopy(own(source), own(target), layout);
    if (isPocl) {
      PoclRectCopy.enqueue(queue, copy);
    } else {
      copy.enqueue(
          queue,
          (from, to, part) ->
              RectCalls.enqueueCopy(
                  queue, from.buffer(), from.offset, to.buffer(), to.offset, part));
    }
  }

  @Override
  public void fill(
      DeviceStream stream, DeviceMemory target, long offset, long byteSize, byte value) {
    OpenClStream queue = open(stream);
    try (Operand to = Operand.of(own(target), offset, byteSize)) {
      byte[] pattern = new byte[WIDE_PATTERN_BYTES];
      Arrays.fill(pattern, value);
      long end = to.offset + byteSize;
      if (byteSize < SMALL_FILL_BYTES) {
        fillRange(queue, to.buffer(), to.offset, end, pattern);
        return;
      }
      long bodyStart = Math.ceilDiv(to.offset, WIDE_PATTERN_BYTES) * WIDE_PATTERN_BYTES;
      long bodyEnd = end - end % WIDE_PATTERN_BYTES;
      fillRange(queue, to.buffer(), to.offset, bodyStart, pattern);
      fillRange(queue, to.buffer(), bodyStart, bodyEnd, pattern);
      fillRange(queue, to.buffer(), bodyEnd, end, pattern);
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

  private static MemorySegment range(MemorySegment host, StridedCopy.Side side, long end) {
    return host.asSlice(side.offset(), end - side.offset());
  }

  private Operand range(DeviceMemory memory, StridedCopy.Side side, long end) {
    return Operand.of(own(memory), side.offset(), end - side.offset());
  }
}
