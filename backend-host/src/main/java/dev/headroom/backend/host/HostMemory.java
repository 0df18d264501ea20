package dev.headroom.backend.host;

import dev.headroom.api.DeviceMemory;
import java.lang.foreign.MemorySegment;
import java.util.Objects;
import java.util.OptionalLong;

/** An allocation or a slice, as users hold it. */
class HostMemory implements DeviceMemory {
  /** A cache line, and the widest vector. */
  static final long ALIGNMENT = 64;

  private final Allocation allocation;
  private final MemorySegment segment;
  private final boolean isSlice;
  private volatile boolean sliceClosed;

  HostMemory(Allocation allocation) {
    this(allocation, allocation.segment(), false);
  }

  private HostMemory(Allocation allocation, MemorySegment segment, boolean isSlice) {
    this.allocation = allocation;
    this.segment = segment;
    this.isSlice = isSlice;
  }

  static HostMemory from(DeviceMemory memory) {
    if (memory instanceof HostMemory host) {
      return host;
    }
    throw new IllegalArgumentException(
        "Expected memory of the host backend, but got a " + memory.getClass().getName());
  }

  @Override
  public final HostDevice device() {
    return allocation.device();
  }

  @Override
  public final long byteSize() {
    return segment.byteSize();
  }

  @Override
  public final OptionalLong deviceAddress() {
    return OptionalLong.of(segment().address());
  }

  @Override
  public MemorySegment hostSegment() {
    return device().allocator().capabilities().hostAddressable()
        ? segment()
        : DeviceMemory.super.hostSegment();
  }

  final Allocation allocation() {
    return allocation;
  }

  public final MemorySegment segment() {
    if (sliceClosed) {
      throw new IllegalStateException("The slice is closed");
    }
    allocation.checkOpen();
    return segment;
  }

  final MemorySegment part(long offset, long byteSize) {
    MemorySegment whole = segment();
    HostAllocator.checkSize(byteSize);
    Objects.checkFromIndexSize(offset, byteSize, whole.byteSize());
    return whole.asSlice(offset, byteSize);
  }

  @Override
  public final DeviceMemory slice(long offset, long byteSize) {
    MemorySegment part = part(offset, byteSize);
    if (offset % ALIGNMENT != 0) {
      throw new IllegalArgumentException(
          "A slice starts at a multiple of %d, not at %d".formatted(ALIGNMENT, offset));
    }
    return new HostMemory(allocation, part, true);
  }

  @Override
  public final void close() {
    if (isSlice) {
      sliceClosed = true;
    } else {
      allocation.close();
    }
  }
}
