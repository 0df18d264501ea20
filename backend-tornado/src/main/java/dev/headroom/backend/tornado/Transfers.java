package dev.headroom.backend.tornado;

import dev.headroom.api.DeviceMemory;
import dev.headroom.api.DeviceStream;
import dev.headroom.api.StridedCopy;
import dev.headroom.api.Transfer;
import dev.headroom.api.support.HostSegments;
import java.lang.foreign.MemorySegment;
import java.util.Objects;
import java.util.function.Consumer;

/** Checks every copy before it is enqueued, since TornadoVM only prints the driver's errors. */
record Transfers(OpenDevice device) implements Transfer {

  @Override
  public void upload(DeviceStream stream, MemorySegment source, DeviceMemory target, long offset) {
    HostSegments.checkReadable(source);
    Allocation to = range(target, offset, source.byteSize());
    enqueue(stream, source.byteSize(), mover -> mover.upload(alive(source), to, offset));
  }

  @Override
  public void download(
      DeviceStream stream, DeviceMemory source, long offset, MemorySegment target) {
    HostSegments.checkWritable(target);
    Allocation from = range(source, offset, target.byteSize());
    enqueue(stream, target.byteSize(), mover -> mover.download(from, offset, alive(target)));
  }

  @Override
  public void copy(
      DeviceStream stream,
      DeviceMemory source,
      long sourceOffset,
      DeviceMemory target,
      long targetOffset,
      long byteSize) {
    Allocation from = range(source, sourceOffset, byteSize);
    Allocation to = range(target, targetOffset, byteSize);
    if (from.equals(to) && Math.abs(sourceOffset - targetOffset) < byteSize) {
      throw new IllegalArgumentException("A copy's source and target overlap");
    }
    enqueue(stream, byteSize, mover -> mover.copy(from, sourceOffset, to, targetOffset, byteSize));
  }

  @Override
  public void uploadStrided(
      DeviceStream stream, MemorySegment source, DeviceMemory target, StridedCopy layout) {
    HostSegments.checkReadable(source);
    Objects.checkFromToIndex(layout.source().offset(), layout.sourceEnd(), source.byteSize());
    Allocation to = range(target, layout.target(), layout.targetEnd());
    enqueue(stream, layout.byteSize(), mover -> Runs.upload(mover, alive(source), to, layout));
  }

  @Override
  public void downloadStrided(
      DeviceStream stream, DeviceMemory source, MemorySegment target, StridedCopy layout) {
    HostSegments.checkWritable(target);
    Objects.checkFromToIndex(layout.target().offset(), layout.targetEnd(), target.byteSize());
    Allocation from = range(source, layout.source(), layout.sourceEnd());
    enqueue(stream, layout.byteSize(), mover -> Runs.download(mover, from, alive(target), layout));
  }

  @Override
  public void copyStrided(
      DeviceStream stream, DeviceMemory source, DeviceMemory target, StridedCopy layout) {
    Allocation from = range(source, layout.source(), layout.sourceEnd());
    Allocation to = range(target, layout.target(), layout.targetEnd());
    if (from.equals(to)
        && layout.source().offset() < layout.targetEnd()
        && layout.target().offset() < layout.sourceEnd()) {
      throw new IllegalArgumentException("A copy's source and target overlap");
    }
    enqueue(stream, layout.byteSize(), mover -> mover.copy(from, to, layout));
  }

  @Override
  public void fill(
      DeviceStream stream, DeviceMemory target, long offset, long byteSize, byte value) {
    Allocation to = range(target, offset, byteSize);
    enqueue(stream, byteSize, mover -> mover.fill(to, offset, byteSize, value));
  }

  private void enqueue(DeviceStream stream, long byteSize, Consumer<Mover> move) {
    WorkStream own = device.own(stream);
    // To TornadoVM, a size of zero means the whole buffer.
    if (byteSize == 0) {
      own.checkOpen();
    } else {
      own.enqueue(() -> move.accept(own.mover));
    }
  }

  private Allocation range(DeviceMemory memory, long offset, long byteSize) {
    Allocation allocation = device.own(memory);
    if (byteSize < 0) {
      throw new IllegalArgumentException("A size is not negative: " + byteSize);
    }
    Objects.checkFromIndexSize(offset, byteSize, allocation.byteSize());
    return allocation;
  }

  private Allocation range(DeviceMemory memory, StridedCopy.Side side, long end) {
    return range(memory, side.offset(), end - side.offset());
  }

  private static MemorySegment alive(MemorySegment segment) {
    if (!segment.scope().isAlive()) {
      throw new IllegalStateException("The host memory is closed");
    }
    return segment;
  }
}
