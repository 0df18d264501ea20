package dev.headroom.api;

import java.lang.foreign.MemorySegment;
import java.util.List;
import java.util.Objects;

record TransferCheckpointer(Transfer transfer) implements Checkpointer {
  @Override
  public void capture(
      DeviceStream stream, DeviceMemory source, long offset, List<MemorySegment> pieces) {
    checkRange(source, offset, pieces);
    long position = offset;
    for (MemorySegment piece : pieces) {
      transfer.download(stream, source, position, piece);
      position += piece.byteSize();
    }
  }

  @Override
  public void restore(
      DeviceStream stream, List<MemorySegment> pieces, DeviceMemory target, long offset) {
    checkRange(target, offset, pieces);
    long position = offset;
    for (MemorySegment piece : pieces) {
      transfer.upload(stream, piece, target, position);
      position += piece.byteSize();
    }
  }

  // Checked as a whole, so that a range that is too long enqueues none of its pieces.
  private static void checkRange(DeviceMemory memory, long offset, List<MemorySegment> pieces) {
    long total = 0;
    for (MemorySegment piece : pieces) {
      total += piece.byteSize();
    }
    Objects.checkFromIndexSize(offset, total, memory.byteSize());
  }
}
