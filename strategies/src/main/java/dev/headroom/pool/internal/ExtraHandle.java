package dev.headroom.pool.internal;

import dev.headroom.api.Buffer;
import dev.headroom.api.Device;
import dev.headroom.api.DeviceMemory;
import dev.headroom.api.DeviceStream;
import org.jspecify.annotations.Nullable;

/** A buffer with no span of its own: it shares another's, or is empty. Its owner lists it. */
final class ExtraHandle implements Buffer {
  final BufferOwner owner;

  /** Null for a buffer of no bytes. */
  final @Nullable PooledBuffer original;

  private volatile boolean closed;

  ExtraHandle(BufferOwner owner, @Nullable PooledBuffer original) {
    this.owner = owner;
    this.original = original;
  }

  @Override
  public Device device() {
    return owner.pool.device;
  }

  @Override
  public long byteSize() {
    return original == null ? 0 : original.byteSize();
  }

  @Override
  public DeviceMemory memory(DeviceStream stream) {
    if (original != null) {
      return original.account.memory(original.span, byteSize(), stream, this::requireOpen);
    }
    requireOpen();
    owner.pool.timelineOf(stream);
    return owner.pool.emptyMemory();
  }

  void requireOpen() {
    if (closed) {
      throw Account.alreadyFreed();
    }
  }

  @Override
  public void close() {
    owner.pool.lanes.runWithAll(
        () -> {
          requireOpen();
          closed = true;
          owner.forget(this);
          if (original != null) {
            original.account.dropReference(original.span);
          }
        });
  }
}
