package dev.headroom.backend.cuda;

import dev.headroom.api.Allocator;
import dev.headroom.api.Capabilities;
import dev.headroom.api.DeviceMemory;
import dev.headroom.api.PinnedMemory;
import dev.headroom.api.UnifiedAllocator;
import dev.headroom.api.UnifiedMemory;
import dev.headroom.api.VirtualMemory;
import java.util.Optional;
import java.util.OptionalLong;
import jcuda.driver.JCudaDriver;
import org.jspecify.annotations.Nullable;

/** Device, managed and pinned memory, straight from the driver. */
final class CudaAllocator implements Allocator {
  // The driver takes device memory in pages, and packs requests of up to half a page into shared
  // ones. NVIDIA documents neither size.
  private static final long PAGE_BYTES = 2 << 20;
  private static final long PACKING_BYTES = 512;

  private final CudaDevice device;
  private final Capabilities capabilities;
  private final @Nullable CudaVirtualMemory virtualMemory;

  CudaAllocator(CudaDevice device, Context context) {
    this.device = device;
    Capabilities.Builder traits =
        Capabilities.builder().subAllocation(true).alignment(CudaMemory.ALIGNMENT);
    context.gpu().numaNode().ifPresent(traits::numaNode);
    capabilities = traits.build();
    virtualMemory =
        context.gpu().hasVirtualMemory() ? new CudaVirtualMemory(device, context) : null;
  }

  @Override
  public DeviceMemory allocate(long byteSize) {
    CudaMemory.checkSize(byteSize);
    return device
        .managedRoom()
        .take(
            roundedSize(byteSize),
            () -> device.own(() -> CudaAllocation.allocate(device, byteSize)));
  }

  @Override
  public PinnedMemory allocatePinned(long byteSize) {
    CudaMemory.checkSize(byteSize);
    return device.own(() -> CudaPinnedMemory.allocate(device, byteSize));
  }

  @Override
  public Capabilities capabilities() {
    return capabilities;
  }

  @Override
  public long roundedSize(long byteSize) {
    CudaMemory.checkSize(byteSize);
    long unit = byteSize <= PAGE_BYTES / 2 ? PACKING_BYTES : PAGE_BYTES;
    // The maximum keeps a size whose rounding overflows.
    return Math.max(byteSize, (byteSize + unit - 1) & -unit);
  }

  @Override
  public OptionalLong freeBytes() {
    return device.whileOpen(
        () -> {
          long[] free = new long[1];
          long[] total = new long[1];
          device.context().call("cuMemGetInfo", () -> JCudaDriver.cuMemGetInfo(free, total));
          return OptionalLong.of(free[0]);
        });
  }

  @Override
  public Optional<VirtualMemory> virtualMemory() {
    return Optional.ofNullable(virtualMemory);
  }

  @Override
  public Optional<UnifiedAllocator> unifiedAllocator() {
    return device.context().gpu().sharesManagedMemory()
        ? Optional.of(new Managed())
        : Optional.empty();
  }

  private final class Managed implements UnifiedAllocator {
    @Override
    public UnifiedMemory allocate(long byteSize) {
      return device
          .managedRoom()
          .takeManaged(
              roundedSize(byteSize),
              freeBytes().orElseThrow(),
              () -> device.own(() -> CudaManagedMemory.allocate(device, byteSize)));
    }

    @Override
    public long roundedSize(long byteSize) {
      return CudaAllocator.this.roundedSize(byteSize);
    }
  }

  /** Opens present and future mappings to a peer, which enabling peer access does not. */
  void shareMappingsWith(Gpu peer) {
    if (virtualMemory != null) {
      virtualMemory.shareWith(peer);
    }
  }
}
