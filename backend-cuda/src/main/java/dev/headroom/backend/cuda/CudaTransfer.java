package dev.headroom.backend.cuda;

import dev.headroom.api.Device;
import dev.headroom.api.DeviceMemory;
import dev.headroom.api.DeviceStream;
import dev.headroom.api.LinkKind;
import dev.headroom.api.StridedCopy;
import dev.headroom.api.Transfer;
import dev.headroom.api.support.HostSegments;
import java.lang.foreign.MemorySegment;
import java.util.Collections;
import java.util.Map;
import java.util.Objects;
import java.util.WeakHashMap;
import java.util.function.ToIntFunction;
import jcuda.Pointer;
import jcuda.driver.CUDA_MEMCPY3D;
import jcuda.driver.CUcontext;
import jcuda.driver.CUdeviceptr;
import jcuda.driver.CUresult;
import jcuda.driver.CUstream;
import jcuda.driver.JCudaDriver;

/** Stream-ordered copies and fills, and the peers that they reach. */
final class CudaTransfer implements Transfer {

  private final CudaDevice device;
  private final long maxPitch;
  private final Map<CudaDevice, Boolean> peers = Collections.synchronizedMap(new WeakHashMap<>());

  CudaTransfer(CudaDevice device) {
    this.device = device;
    maxPitch = device.context().gpu().maxPitch();
  }

  @Override
  public void upload(
      DeviceStream stream, MemorySegment source, DeviceMemory target, long targetOffset) {
    CudaStream on = own(stream);
    Pointer from = host(source);
    long size = source.byteSize();
    CUdeviceptr to = own(target, targetOffset, size);
    if (size > 0) {
      on.enqueueOrWait(
          "cuMemcpyHtoDAsync", queue -> JCudaDriver.cuMemcpyHtoDAsync(to, from, size, queue));
    }
  }

  @Override
  public void download(
      DeviceStream stream, DeviceMemory source, long sourceOffset, MemorySegment target) {
    CudaStream on = own(stream);
    Pointer to = host(target);
    HostSegments.checkWritable(target);
    long size = target.byteSize();
    CUdeviceptr from = own(source, sourceOffset, size);
    if (size > 0) {
      on.enqueueOrWait(
          "cuMemcpyDtoHAsync", queue -> JCudaDriver.cuMemcpyDtoHAsync(to, from, size, queue));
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
    CudaStream on = own(stream);
    CudaMemory read = Handles.cast(CudaMemory.class, source);
    CudaMemory written = Handles.cast(CudaMemory.class, target);
    if (read.device() == device) {
      checkReaches(written.device(), "target");
    } else {
      device.checkOwns(written.device(), "target, like the source,");
      checkReaches(read.device(), "source");
    }
    long readAt = read.addressForWork(sourceOffset, byteSize);
    long writtenAt = written.addressForWork(targetOffset, byteSize);
    if (read.root() == written.root() && Math.abs(readAt - writtenAt) < byteSize) {
      throw new IllegalArgumentException("The source and the target of a copy overlap");
    }
    if (byteSize == 0) {
      return;
    }
    CUdeviceptr from = Handles.pointer(readAt);
    CUdeviceptr to = Handles.pointer(writtenAt);
    Context fromContext = read.device().context();
    Context toContext = written.device().context();
    if (fromContext.isSameAs(toContext)) {
      on.enqueue(
          "cuMemcpyDtoDAsync", queue -> JCudaDriver.cuMemcpyDtoDAsync(to, from, byteSize, queue));
    } else {
      on.enqueue(
          "cuMemcpyPeerAsync",
          queue ->
              JCudaDriver.cuMemcpyPeerAsync(
                  to, toContext.handle(), from, fromContext.handle(), byteSize, queue));
    }
  }

  @Override
  public void uploadStrided(
      DeviceStream stream, MemorySegment source, DeviceMemory target, StridedCopy layout) {
    CudaStream on = own(stream);
    Copy3d.Memory from = hostRows(source, layout.source(), layout.sourceEnd());
    Copy3d.Memory to = ownRows(target, layout.target(), layout.targetEnd());
    if (takesRows(layout)) {
      enqueue(on, from, to, layout);
    } else {
      Transfer.super.uploadStrided(stream, source, target, layout);
    }
  }

  @Override
  public void downloadStrided(
      DeviceStream stream, DeviceMemory source, MemorySegment target, StridedCopy layout) {
    CudaStream on = own(stream);
    HostSegments.checkWritable(target);
    Copy3d.Memory to = hostRows(target, layout.target(), layout.targetEnd());
    Copy3d.Memory from = ownRows(source, layout.source(), layout.sourceEnd());
    if (takesRows(layout)) {
      enqueue(on, from, to, layout);
    } else {
      Transfer.super.downloadStrided(stream, source, target, layout);
    }
  }

  @Override
  public void copyStrided(
      DeviceStream stream, DeviceMemory source, DeviceMemory target, StridedCopy layout) {
    CudaStream on = own(stream);
    Copy3d.Memory from = ownRows(source, layout.source(), layout.sourceEnd());
    Copy3d.Memory to = ownRows(target, layout.target(), layout.targetEnd());
    if (from.address() + layout.source().offset() < to.address() + layout.targetEnd()
        && to.address() + layout.target().offset() < from.address() + layout.sourceEnd()) {
      throw new IllegalArgumentException("The source and the target of a copy overlap");
    }
    if (takesRows(layout)) {
      enqueue(on, from, to, layout);
    } else {
      Transfer.super.copyStrided(stream, source, target, layout);
    }
  }

  /** Rows that lie too far apart for the driver are few, so a call for each costs little. */
  private boolean takesRows(StridedCopy layout) {
    return Math.max(layout.source().rowPitch(), layout.target().rowPitch()) <= maxPitch;
  }

  private void enqueue(CudaStream on, Copy3d.Memory from, Copy3d.Memory to, StridedCopy layout) {
    // The reference limits "any pitch", which may include that of planes.
    long planePitch = Math.max(layout.source().planePitch(), layout.target().planePitch());
    long planesAtOnce = planePitch <= maxPitch ? layout.planes() : 1;
    for (long plane = 0; plane < layout.planes(); plane += planesAtOnce) {
      Copy3d copy = new Copy3d(from, to, layout, plane, planesAtOnce);
      ToIntFunction<CUstream> call;
      if (Thread.currentThread().isVirtual()) {
        // A direct call would have to move to a platform thread, which costs a hundred such calls.
        CUDA_MEMCPY3D struct = copy.toJcuda();
        call = queue -> JCudaDriver.cuMemcpy3DAsync(struct, queue);
      } else {
        call = queue -> DirectCalls.cuMemcpy3DAsync(copy, Handles.valueOf(queue));
      }
      if (from.onHost() || to.onHost()) {
        on.enqueueOrWait("cuMemcpy3DAsync", call);
      } else {
        on.enqueue("cuMemcpy3DAsync", call);
      }
    }
  }

  @Override
  public void fill(
      DeviceStream stream, DeviceMemory target, long offset, long byteSize, byte value) {
    CudaStream on = own(stream);
    CUdeviceptr to = own(target, offset, byteSize);
    if (byteSize > 0) {
      on.enqueue(
          "cuMemsetD8Async", queue -> JCudaDriver.cuMemsetD8Async(to, value, byteSize, queue));
    }
  }

  @Override
  public boolean canReach(Device peer) {
    if (!(peer instanceof CudaDevice other)) {
      return false;
    }
    if (other.info().index() == device.info().index()) {
      return true;
    }
    Boolean reachable = peers.get(other);
    if (reachable == null) {
      // Linking twice is harmless, so racing threads need no lock. Locks go in the order of
      // indexes.
      CudaDevice low = device.info().index() < other.info().index() ? device : other;
      CudaDevice high = low == device ? other : device;
      reachable = low.whileOpen(() -> high.whileOpen(() -> link(low, high)));
      peers.put(other, reachable);
    }
    return reachable;
  }

  /** The driver lets a stream wait for an event of any context, with or without peer access. */
  @Override
  public boolean canWaitFor(Device peer) {
    return peer instanceof CudaDevice;
  }

  @Override
  public LinkKind linkTo(Device peer) {
    return peer instanceof CudaDevice other && other.info().index() != device.info().index()
        ? Nvml.linkBetween(device.context().gpu().busId(), other.context().gpu().busId())
        : LinkKind.UNKNOWN;
  }

  private void checkReaches(CudaDevice owner, String what) {
    if (owner != device && !canReach(owner)) {
      throw new IllegalArgumentException(
          "The %s belongs to %s, which %s cannot reach; go through host memory"
              .formatted(what, owner, device));
    }
  }

  private static boolean link(CudaDevice one, CudaDevice other) {
    Gpu first = one.context().gpu();
    Gpu second = other.context().gpu();
    return first.canAccess(second)
        && second.canAccess(first)
        && enableAccess(one, other)
        && enableAccess(other, one);
  }

  // Never disabled again, since others who share the contexts may have come to rely on it.
  private static boolean enableAccess(CudaDevice accessor, CudaDevice owner) {
    CUcontext peer = owner.context().handle();
    int status = accessor.context().slowStatus(() -> JCudaDriver.cuCtxEnablePeerAccess(peer, 0));
    if (status == CUresult.CUDA_ERROR_TOO_MANY_PEERS
        || status == CUresult.CUDA_ERROR_PEER_ACCESS_UNSUPPORTED) {
      return false;
    }
    if (status != CUresult.CUDA_ERROR_PEER_ACCESS_ALREADY_ENABLED) {
      Status.check("cuCtxEnablePeerAccess", status);
    }
    owner.allocator().shareMappingsWith(accessor.context().gpu());
    return true;
  }

  private CudaStream own(DeviceStream stream) {
    CudaStream cuda = Handles.cast(CudaStream.class, stream);
    device.checkOwns(cuda.device(), "stream");
    cuda.checkOpen();
    return cuda;
  }

  private CUdeviceptr own(DeviceMemory memory, long offset, long byteSize) {
    CudaMemory cuda = Handles.cast(CudaMemory.class, memory);
    device.checkOwns(cuda.device(), "memory");
    return Handles.pointer(cuda.addressForWork(offset, byteSize));
  }

  private Copy3d.Memory ownRows(DeviceMemory memory, StridedCopy.Side side, long end) {
    CudaMemory cuda = Handles.cast(CudaMemory.class, memory);
    device.checkOwns(cuda.device(), "memory");
    long firstRow = cuda.addressForWork(side.offset(), end - side.offset());
    return new Copy3d.Memory(firstRow - side.offset(), false);
  }

  private static Copy3d.Memory hostRows(MemorySegment segment, StridedCopy.Side side, long end) {
    HostSegments.checkReadable(segment);
    Objects.checkFromToIndex(side.offset(), end, segment.byteSize());
    return new Copy3d.Memory(segment.address(), true);
  }

  private static Pointer host(MemorySegment segment) {
    HostSegments.checkReadable(segment);
    return Handles.pointer(segment.address());
  }
}
