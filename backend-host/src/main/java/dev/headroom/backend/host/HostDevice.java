package dev.headroom.backend.host;

import dev.headroom.api.Allocator;
import dev.headroom.api.Checkpointer;
import dev.headroom.api.Device;
import dev.headroom.api.DeviceEvent;
import dev.headroom.api.DeviceInfo;
import dev.headroom.api.DeviceStream;
import dev.headroom.api.Transfer;
import java.util.Set;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.Executor;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.function.Supplier;

/** One opening of a {@link Card}, which owns what is made through it. */
final class HostDevice implements Device {
  private final Card card;
  private final HostAllocator allocator;
  private final HostTransfer transfer;
  private final AtomicInteger streamCount = new AtomicInteger();
  private final Set<HostStream> streams = ConcurrentHashMap.newKeySet();
  private final Set<Allocation> allocations = ConcurrentHashMap.newKeySet();

  /** Set under this object's monitor, which is held while anything is added to the device. */
  private volatile boolean closed;

  HostDevice(Card card) {
    this.card = card;
    allocator = new HostAllocator(this);
    transfer = new HostTransfer(this);
  }

  Card card() {
    return card;
  }

  @Override
  public DeviceInfo info() {
    return card.info();
  }

  @Override
  public Allocator allocator() {
    return allocator;
  }

  @Override
  public Transfer transfer() {
    return transfer;
  }

  @Override
  public Checkpointer checkpointer() {
    return transfer;
  }

  @Override
  public synchronized DeviceStream newStream() {
    checkOpen();
    String name =
        "headroom-host-%d-stream-%d".formatted(info().index(), streamCount.getAndIncrement());
    return own(new HostStream(this, WorkQueue.onNewThread(name)));
  }

  synchronized DeviceStream adopt(Executor executor) {
    checkOpen();
    return own(new HostStream(this, WorkQueue.on(executor)));
  }

  @Override
  public DeviceEvent newEvent() {
    checkOpen();
    return new HostEvent(this);
  }

  /** Makes an allocation that closes with the device, if not before. */
  synchronized <T extends Allocation> T own(Supplier<T> maker) {
    checkOpen();
    T allocation = maker.get();
    allocations.add(allocation);
    return allocation;
  }

  private HostStream own(HostStream stream) {
    streams.add(stream);
    return stream;
  }

  void forget(Allocation allocation) {
    allocations.remove(allocation);
  }

  void forget(HostStream stream) {
    streams.remove(stream);
  }

  void checkOpen() {
    if (closed) {
      throw new IllegalStateException("Host device %d is closed".formatted(info().index()));
    }
  }

  @Override
  public void close() {
    // Running kernels may still use the device and its other streams.
    streams.forEach(stream -> stream.queue().awaitQuietly());
    synchronized (this) {
      closed = true;
    }
    streams.forEach(HostStream::close);
    IllegalStateException inUse = null;
    for (Allocation allocation : allocations) {
      try {
        allocation.close();
      } catch (IllegalStateException e) {
        inUse = e;
      }
    }
    allocator.close();
    if (inUse != null) {
      throw inUse;
    }
  }
}
