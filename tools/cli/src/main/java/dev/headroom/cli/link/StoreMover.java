package dev.headroom.cli.link;

import dev.headroom.Headroom;
import dev.headroom.Scope;
import dev.headroom.api.DeviceStream;
import dev.headroom.api.ElementType;
import dev.headroom.api.Lease;
import dev.headroom.api.Shape;
import dev.headroom.api.Tensor;
import dev.headroom.store.Store;

/** Evicts a tensor, and leases it again. */
final class StoreMover implements Mover {
  private final Store store;
  private final DeviceStream stream;
  private final Scope scope;
  private final Tensor tensor;

  StoreMover(Headroom headroom, long byteSize) {
    store = headroom.store();
    stream = headroom.device().newStream();
    scope = headroom.newScope("link");
    tensor = scope.tensor("bytes", ElementType.UINT8, Shape.of(byteSize));
  }

  @Override
  public String name() {
    return "Headroom";
  }

  @Override
  public void change(byte value) {
    try (Lease lease = store.lease(stream).write(tensor).acquire()) {
      stream.device().transfer().fill(stream, lease.memory(tensor), 0, tensor.byteSize(), value);
    }
    stream.synchronize();
  }

  @Override
  public void fromDevice() {
    store.evict(tensor);
    // A host lease is how a program waits for the bytes to arrive.
    store.leaseOnHost().read(tensor).acquire().close();
  }

  @Override
  public void toDevice() {
    store.lease(stream).read(tensor).acquire().close();
    stream.synchronize();
  }

  @Override
  public void close() {
    scope.close();
    stream.close();
  }
}
