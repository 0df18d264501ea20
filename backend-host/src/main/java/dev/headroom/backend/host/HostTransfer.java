package dev.headroom.backend.host;

import dev.headroom.api.Checkpointer;
import dev.headroom.api.Device;
import dev.headroom.api.DeviceMemory;
import dev.headroom.api.DeviceStream;
import dev.headroom.api.LinkKind;
import dev.headroom.api.StridedCopy;
import dev.headroom.api.Transfer;
import dev.headroom.api.support.HostSegments;
import java.lang.foreign.MemorySegment;
import java.util.ArrayList;
import java.util.List;
import java.util.Objects;

/** Checks copies and fills on the caller's thread, and runs them on the stream's. */
final class HostTransfer implements Transfer, Checkpointer {

  private final HostDevice device;

  HostTransfer(HostDevice device) {
    this.device = device;
  }

  @Override
  public void upload(
      DeviceStream stream, MemorySegment source, DeviceMemory target, long targetOffset) {
    HostStream host = HostStream.from(stream, device);
    host.queue().submit(uploadTask(host, source, own(target), targetOffset));
  }

  @Override
  public void download(
      DeviceStream stream, DeviceMemory source, long sourceOffset, MemorySegment target) {
    HostStream host = HostStream.from(stream, device);
    host.queue().submit(downloadTask(host, own(source), sourceOffset, target));
  }

  @Override
  public void copy(
      DeviceStream stream,
      DeviceMemory source,
      long sourceOffset,
      DeviceMemory target,
      long targetOffset,
      long byteSize) {
    HostStream host = HostStream.from(stream, device);
    HostMemory from = HostMemory.from(source);
    HostMemory to = HostMemory.from(target);
    if (from.device() != device && to.device() != device) {
      throw new IllegalArgumentException("Neither side of the copy is on the stream's device");
    }
    MemorySegment read = from.part(sourceOffset, byteSize);
    MemorySegment written = to.part(targetOffset, byteSize);
    if (Math.abs(read.address() - written.address()) < byteSize) {
      throw new IllegalArgumentException("The source and the target of a copy overlap");
    }
    Card sender = from.device().card();
    Card receiver = to.device().card();
    Runnable copy =
        sender == receiver
            ? () -> Libc.copy(read, written)
            : host.pacer().copy(read, sender.outbound(), written, receiver.inbound());
    host.queue().submit(from.allocation().guard(read, to.allocation().guard(written, copy)));
  }

  @Override
  public void uploadStrided(
      DeviceStream stream, MemorySegment source, DeviceMemory target, StridedCopy layout) {
    HostStream host = HostStream.from(stream, device);
    HostMemory memory = own(target);
    HostSegments.checkReadable(source);
    Objects.checkFromToIndex(layout.source().offset(), layout.sourceEnd(), source.byteSize());
    MemorySegment written = range(memory, layout.target(), layout.targetEnd());
    Rows rows = new Rows(source, memory.segment(), layout);
    Runnable copy =
        host.pacer().copy(layout.byteSize(), Link.UNPACED, device.card().inbound(), rows);
    host.queue().submit(memory.allocation().guard(written, copy));
  }

  @Override
  public void downloadStrided(
      DeviceStream stream, DeviceMemory source, MemorySegment target, StridedCopy layout) {
    HostStream host = HostStream.from(stream, device);
    HostMemory memory = own(source);
    HostSegments.checkWritable(target);
    Objects.checkFromToIndex(layout.target().offset(), layout.targetEnd(), target.byteSize());
    MemorySegment read = range(memory, layout.source(), layout.sourceEnd());
    Rows rows = new Rows(memory.segment(), target, layout);
    Runnable copy =
        host.pacer().copy(layout.byteSize(), device.card().outbound(), Link.UNPACED, rows);
    host.queue().submit(memory.allocation().guard(read, copy));
  }

  @Override
  public void copyStrided(
      DeviceStream stream, DeviceMemory source, DeviceMemory target, StridedCopy layout) {
    HostStream host = HostStream.from(stream, device);
    HostMemory from = own(source);
    HostMemory to = own(target);
    MemorySegment read = range(from, layout.source(), layout.sourceEnd());
    MemorySegment written = range(to, layout.target(), layout.targetEnd());
    if (read.asOverlappingSlice(written).isPresent()) {
      throw new IllegalArgumentException("The source and the target of a copy overlap");
    }
    Rows rows = new Rows(from.segment(), to.segment(), layout);
    Runnable copy = () -> rows.copy(0, layout.byteSize());
    host.queue().submit(from.allocation().guard(read, to.allocation().guard(written, copy)));
  }

  @Override
  public void fill(
      DeviceStream stream, DeviceMemory target, long offset, long byteSize, byte value) {
    HostStream host = HostStream.from(stream, device);
    HostMemory memory = own(target);
    MemorySegment part = memory.part(offset, byteSize);
    host.queue().submit(memory.allocation().guard(part, () -> Libc.fill(part, value)));
  }

  @Override
  public boolean canReach(Device peer) {
    return peer instanceof HostDevice;
  }

  @Override
  public LinkKind linkTo(Device peer) {
    if (!(peer instanceof HostDevice other)) {
      return LinkKind.UNKNOWN;
    }
    boolean paced = device.card().outbound().isPaced() || other.card().inbound().isPaced();
    return paced && other.card() != device.card() ? LinkKind.SIMULATED : LinkKind.HOST_MEMORY;
  }

  @Override
  public void capture(
      DeviceStream stream, DeviceMemory source, long offset, List<MemorySegment> pieces) {
    HostStream host = HostStream.from(stream, device);
    HostMemory memory = own(source);
    submitAll(host, memory, offset, pieces, (at, piece) -> downloadTask(host, memory, at, piece));
  }

  @Override
  public void restore(
      DeviceStream stream, List<MemorySegment> pieces, DeviceMemory target, long offset) {
    HostStream host = HostStream.from(stream, device);
    HostMemory memory = own(target);
    submitAll(host, memory, offset, pieces, (at, piece) -> uploadTask(host, piece, memory, at));
  }

  private interface PieceTask {
    Runnable at(long offset, MemorySegment piece);
  }

  /** Checks every piece before it enqueues any. */
  private static void submitAll(
      HostStream stream,
      HostMemory memory,
      long offset,
      List<MemorySegment> pieces,
      PieceTask task) {
    stream.queue().checkOpen();
    // Even with no pieces, the memory must be open and the offset inside it.
    memory.part(offset, 0);
    long position = offset;
    List<Runnable> tasks = new ArrayList<>(pieces.size());
    for (MemorySegment piece : pieces) {
      tasks.add(task.at(position, piece));
      position += piece.byteSize();
    }
    tasks.forEach(stream.queue()::submit);
  }

  private Runnable uploadTask(
      HostStream stream, MemorySegment source, HostMemory target, long offset) {
    HostSegments.checkReadable(source);
    MemorySegment part = target.part(offset, source.byteSize());
    Runnable copy = stream.pacer().copy(source, Link.UNPACED, part, device.card().inbound());
    return target.allocation().guard(part, copy);
  }

  private Runnable downloadTask(
      HostStream stream, HostMemory source, long offset, MemorySegment target) {
    HostSegments.checkWritable(target);
    MemorySegment part = source.part(offset, target.byteSize());
    Runnable copy = stream.pacer().copy(part, device.card().outbound(), target, Link.UNPACED);
    return source.allocation().guard(part, copy);
  }

  private HostMemory own(DeviceMemory memory) {
    HostMemory host = HostMemory.from(memory);
    if (host.device() != device) {
      throw new IllegalArgumentException("The memory belongs to another device");
    }
    return host;
  }

  private static MemorySegment range(HostMemory memory, StridedCopy.Side side, long end) {
    return memory.part(side.offset(), end - side.offset());
  }
}
