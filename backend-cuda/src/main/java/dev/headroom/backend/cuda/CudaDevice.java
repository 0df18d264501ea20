package dev.headroom.backend.cuda;

import dev.headroom.api.Device;
import dev.headroom.api.DeviceEvent;
import dev.headroom.api.DeviceInfo;
import dev.headroom.api.DeviceStream;
import dev.headroom.api.support.Cleanup;
import java.util.ArrayList;
import java.util.Comparator;
import java.util.List;
import java.util.Set;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.locks.StampedLock;
import java.util.function.Supplier;

/** One opening of a GPU: a context, and everything that was made through it. */
final class CudaDevice implements Device {
  private final DeviceInfo info;
  private final Context context;
  private final CudaAllocator allocator;
  private final CudaTransfer transfer;
  private final ManagedRoom managedRoom = new ManagedRoom();
  private final Set<Resource> resources = ConcurrentHashMap.newKeySet();

  /** Read while something is created, so that closing misses nothing. */
  private final StampedLock lifecycle = new StampedLock();

  private volatile boolean closed;

  private CudaDevice(DeviceInfo info, Context context) {
    this.info = info;
    this.context = context;
    allocator = new CudaAllocator(this, context);
    transfer = new CudaTransfer(this);
  }

  /** Takes over the context, even if it fails. */
  static CudaDevice open(DeviceInfo info, Context context) {
    try {
      return new CudaDevice(info, context);
    } catch (RuntimeException e) {
      context.release();
      throw e;
    }
  }

  @Override
  public DeviceInfo info() {
    return info;
  }

  @Override
  public CudaAllocator allocator() {
    return allocator;
  }

  @Override
  public CudaTransfer transfer() {
    return transfer;
  }

  @Override
  public DeviceStream newStream() {
    return own(() -> CudaStream.create(this));
  }

  @Override
  public DeviceEvent newEvent() {
    return own(() -> CudaEvent.create(this));
  }

  @Override
  public synchronized void close() {
    if (closed) {
      return;
    }
    long stamp = lifecycle.writeLock();
    closed = true;
    lifecycle.unlockWrite(stamp);

    List<Runnable> steps = new ArrayList<>();
    resources.stream()
        .sorted(Comparator.comparing(Resource::turn))
        .forEachOrdered(resource -> steps.add(resource::closeWithDevice));
    steps.add(context::release);
    Cleanup.runAll(steps);
  }

  Context context() {
    return context;
  }

  ManagedRoom managedRoom() {
    return managedRoom;
  }

  <T extends Resource> T own(Supplier<T> creation) {
    return whileOpen(
        () -> {
          T resource = creation.get();
          resources.add(resource);
          return resource;
        });
  }

  void forget(Resource resource) {
    resources.remove(resource);
  }

  /** Keeps the context alive during an action. Not reentrant. */
  <T> T whileOpen(Supplier<T> action) {
    long stamp = lifecycle.readLock();
    try {
      checkOpen();
      return action.get();
    } finally {
      lifecycle.unlockRead(stamp);
    }
  }

  void checkOpen() {
    if (closed) {
      throw new IllegalStateException(this + " is closed");
    }
  }

  void checkOwns(CudaDevice owner, String what) {
    if (owner != this) {
      throw new IllegalArgumentException(
          "The %s belongs to another open device (%s), not to this %s"
              .formatted(what, owner, this));
    }
  }

  @Override
  public String toString() {
    return "cuda:%d (%s)".formatted(info.index(), info.name());
  }
}
