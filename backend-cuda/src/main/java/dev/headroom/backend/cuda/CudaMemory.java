package dev.headroom.backend.cuda;

import dev.headroom.api.DeviceMemory;
import java.util.Objects;
import java.util.OptionalLong;

/** A run of device addresses: an allocation, a reserved range, or a slice of either. */
abstract sealed class CudaMemory implements DeviceMemory
    permits CudaMemory.Slice, CudaAllocation, CudaManagedMemory, CudaVirtualMemory.Range {
  /** What the programming guide promises of every allocation, and what libraries expect. */
  static final long ALIGNMENT = 256;

  private final CudaDevice device;
  private final long address;
  private final long byteSize;
  private volatile boolean closed;

  CudaMemory(CudaDevice device, long address, long byteSize) {
    this.device = device;
    this.address = address;
    this.byteSize = byteSize;
  }

  static void checkSize(long byteSize) {
    if (byteSize < 0) {
      throw new IllegalArgumentException("A size cannot be negative: " + byteSize);
    }
  }

  @Override
  public final CudaDevice device() {
    return device;
  }

  @Override
  public final long byteSize() {
    return byteSize;
  }

  @Override
  public final DeviceMemory slice(long offset, long size) {
    long start = locate(offset, size);
    if (offset % ALIGNMENT != 0) {
      throw new IllegalArgumentException(
          "A slice starts at a multiple of %d, not at %d".formatted(ALIGNMENT, offset));
    }
    return new Slice(root(), start, size);
  }

  @Override
  public final OptionalLong deviceAddress() {
    return OptionalLong.of(address());
  }

  final long address() {
    if (closed || root().closed) {
      throw new IllegalStateException("The device memory is closed");
    }
    return address;
  }

  /** The address of a range that work is about to touch. */
  final long addressForWork(long offset, long size) {
    long start = locate(offset, size);
    root().checkBacked(start, size);
    return start;
  }

  /** Whether this call closed it. The caller holds the lock that its kind closes under. */
  final boolean markClosed() {
    boolean wasOpen = !closed;
    closed = true;
    return wasOpen;
  }

  CudaMemory root() {
    return this;
  }

  /** Throws unless memory lies behind these addresses. */
  void checkBacked(long start, long size) {}

  private long locate(long offset, long size) {
    long base = address();
    checkSize(size);
    return base + Objects.checkFromIndexSize(offset, size, byteSize);
  }

  /** Only an address, so the driver never hears of it. */
  static final class Slice extends CudaMemory {
    private final CudaMemory root;

    Slice(CudaMemory root, long address, long byteSize) {
      super(root.device(), address, byteSize);
      this.root = root;
    }

    @Override
    CudaMemory root() {
      return root;
    }

    @Override
    public void close() {
      markClosed();
    }
  }
}
