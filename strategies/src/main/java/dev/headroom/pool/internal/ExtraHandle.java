package dev.headroom.pool.internal;

import dev.headroom.api.Buffer;
import dev.headroom.api.Device;
import dev.headroom.api.DeviceMemory;
import dev.headroom.api.DeviceStream;
import dev.headroom.telemetry.Holding;
import dev.headroom.telemetry.internal.Held;
import dev.headroom.telemetry.internal.Origin;
import org.jspecify.annotations.Nullable;

/** A buffer with no span of its own: it shares another's, or is empty. Its owner lists it. */
final class ExtraHandle implements Buffer {
  final BufferOwner owner;

  /** Null for a buffer of no bytes. */
  final @Nullable PooledBuffer original;

  private final @Nullable Origin origin;
  private volatile boolean closed;

  ExtraHandle(BufferOwner owner, @Nullable PooledBuffer original) {
    this.owner = owner;
    this.original = original;
    origin = original == null ? null : owner.pool.tap.recorder.leaks.sample();
  }

  Holding holding() {
    return new Held(owner.subject, original == null ? 0 : original.span.size, origin);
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
    closeOnly();
    owner.pool.tap.throwFindings();
  }

  void closeOnly() {
    owner.pool.lanes.runWithAll(
        () -> {
          if (closed) {
            return;
          }
          closed = true;
          owner.forget(this);
          if (original != null) {
            original.account.dropReference(original.span);
          }
        });
  }
}
