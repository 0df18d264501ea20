package dev.headroom.pool.internal;

import dev.headroom.api.Device;
import dev.headroom.api.DeviceMemory;
import dev.headroom.api.DeviceStream;
import dev.headroom.api.UnifiedMemory;
import dev.headroom.order.Fence;
import dev.headroom.order.Timeline;
import dev.headroom.pool.UnifiedBuffer;
import dev.headroom.telemetry.Holding;
import dev.headroom.telemetry.internal.Held;
import dev.headroom.telemetry.internal.Origin;
import java.lang.foreign.MemorySegment;
import org.jspecify.annotations.Nullable;

/** A buffer on unified memory. Its monitor, which comes after the pool's locks, guards its use. */
final class UnifiedHandle implements UnifiedBuffer {
  private final BufferOwner owner;
  private final UnifiedMemory memory;
  private final long charge;
  private final long offset;
  private final @Nullable Origin origin;
  private final Timeline own;
  private final Users users = new Users();
  private boolean closed;

  UnifiedHandle(BufferOwner owner, UnifiedMemory memory, long charge, Timeline own) {
    this.owner = owner;
    this.memory = memory;
    this.charge = charge;
    this.own = own;
    origin = owner.pool.tap.recorder.leaks.sample();
    offset = owner.pool.supply.newBase(charge);
    if (charge > 0) {
      owner.pool.tap.unifiedAllocated(offset, charge, own, owner.subject, memory.byteSize());
    }
  }

  Holding holding() {
    return new Held(owner.subject, charge, origin);
  }

  @Override
  public Device device() {
    return owner.pool.device;
  }

  @Override
  public long byteSize() {
    return memory.byteSize();
  }

  @Override
  public synchronized DeviceMemory memory(DeviceStream stream) {
    requireOpen();
    Timeline user = owner.pool.timelineOf(stream);
    users.add(user);
    own.holdUntil(own.nextPoint(), user);
    return memory;
  }

  @Override
  public MemorySegment awaitSegment() {
    Fence work;
    synchronized (this) {
      requireOpen();
      work = users.lastUse();
    }
    work.block();
    return memory.hostSegment();
  }

  @Override
  public void close() {
    owner.pool.lanes.runWithAll(
        () -> {
          Fence lastUse = end();
          if (lastUse == null) {
            return;
          }
          owner.pool.unified.free(memory, charge, lastUse);
          owner.forget(this, charge);
          if (charge > 0) {
            owner.pool.tap.unifiedFreed(offset, charge);
          }
        });
  }

  /** Null if it has ended before. */
  private synchronized @Nullable Fence end() {
    if (closed) {
      return null;
    }
    closed = true;
    return users.lastUse();
  }

  private void requireOpen() {
    if (closed) {
      throw Account.alreadyFreed();
    }
  }
}
