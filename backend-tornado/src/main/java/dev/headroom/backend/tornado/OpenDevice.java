package dev.headroom.backend.tornado;

import static java.util.Comparator.comparing;

import com.google.errorprone.annotations.concurrent.GuardedBy;
import dev.headroom.api.AllocationRefusedException;
import dev.headroom.api.Allocator;
import dev.headroom.api.ByteSize;
import dev.headroom.api.Capabilities;
import dev.headroom.api.Device;
import dev.headroom.api.DeviceEvent;
import dev.headroom.api.DeviceInfo;
import dev.headroom.api.DeviceMemory;
import dev.headroom.api.DeviceStream;
import dev.headroom.api.PinnedMemory;
import dev.headroom.api.Transfer;
import dev.headroom.api.support.Cleanup;
import java.util.HashSet;
import java.util.List;
import java.util.Set;
import java.util.function.Supplier;
import uk.ac.manchester.tornado.api.common.TornadoDevice;

/** One opening of a TornadoVM device, and what was made through it. */
final class OpenDevice implements Device, Allocator {
  /** What the device closes if its owner has not. */
  interface Resource extends AutoCloseable {
    @Override
    void close();
  }

  /** Kernels index with an {@code int}, and {@link Mover} rounds its grid up. */
  private static final long MOST_INDEXED_BYTES = (1L << 31) - 4096;

  final TornadoDevice tornado;
  final Backing backing;
  private final DeviceInfo info;
  private final Capabilities capabilities;
  private volatile boolean closed;

  @GuardedBy("this")
  private final Set<Resource> resources = new HashSet<>();

  OpenDevice(DeviceInfo info, Backing backing) {
    this.backing = backing;
    this.info = info;
    tornado = Probe.devices().get(info.index());
    // TornadoVM wants less than the driver's limit.
    long allowed = Math.min(tornado.getMaxAllocMemory() - 1, info.totalBytes());
    capabilities =
        Capabilities.builder()
            .largestBufferBytes(Math.min(allowed - Allocation.HEADER_BYTES, MOST_INDEXED_BYTES))
            .build();
    Mover.analyseKernel(tornado);
  }

  /** Casts one of this backend's handles. */
  static <T> T as(Class<T> type, Object handle, String what) {
    if (!type.isInstance(handle)) {
      throw new IllegalArgumentException(
          "The %s is not of the tornado backend: %s".formatted(what, handle));
    }
    return type.cast(handle);
  }

  WorkStream own(DeviceStream stream) {
    requireOwn(stream.device(), "stream");
    return as(WorkStream.class, stream, "stream");
  }

  Allocation own(DeviceMemory memory) {
    requireOwn(memory.device(), "memory");
    Allocation allocation = as(Allocation.class, memory, "memory");
    allocation.checkOpen();
    return allocation;
  }

  void requireOwn(Device owner, String what) {
    if (!equals(owner)) {
      throw new IllegalArgumentException("The %s belongs to another device".formatted(what));
    }
  }

  @Override
  public DeviceInfo info() {
    return info;
  }

  @Override
  public Allocator allocator() {
    return this;
  }

  @Override
  public Transfer transfer() {
    return new Transfers(this);
  }

  @Override
  public Capabilities capabilities() {
    return capabilities;
  }

  @Override
  public long roundedSize(long byteSize) {
    return Math.min(byteSize, Long.MAX_VALUE - Allocation.HEADER_BYTES) + Allocation.HEADER_BYTES;
  }

  @Override
  public DeviceMemory allocate(long byteSize) {
    checkSize(byteSize);
    return track(() -> new Allocation(this, byteSize));
  }

  @Override
  public PinnedMemory allocatePinned(long byteSize) {
    checkSize(byteSize);
    return track(() -> new HostMemory(this, byteSize));
  }

  @Override
  public DeviceStream newStream() {
    return track(() -> new WorkStream(this));
  }

  @Override
  public DeviceEvent newEvent() {
    checkOpen();
    return new WorkEvent(this);
  }

  private void checkSize(long byteSize) {
    if (byteSize < 0) {
      throw new IllegalArgumentException("A size is not negative: " + byteSize);
    }
    if (byteSize > capabilities.largestBufferBytes()) {
      throw new AllocationRefusedException(
          "%s is more than TornadoVM's largest buffer here, %s; work in smaller pieces"
              .formatted(new ByteSize(byteSize), new ByteSize(capabilities.largestBufferBytes())));
    }
  }

  <T extends Resource> T track(Supplier<T> maker) {
    checkOpen();
    T made = maker.get();
    synchronized (this) {
      if (!closed) {
        resources.add(made);
        return made;
      }
    }
    made.close();
    throw new IllegalStateException("The device was closed meanwhile");
  }

  synchronized void forget(Resource resource) {
    resources.remove(resource);
  }

  void checkOpen() {
    if (closed) {
      throw new IllegalStateException("The device is closed");
    }
  }

  @Override
  public void close() {
    List<Resource> open;
    synchronized (this) {
      closed = true;
      open = List.copyOf(resources);
    }
    // Streams first, since their work uses the rest.
    Cleanup.forEach(
        open.stream().sorted(comparing(each -> !(each instanceof WorkStream))).toList(),
        Resource::close);
  }
}
