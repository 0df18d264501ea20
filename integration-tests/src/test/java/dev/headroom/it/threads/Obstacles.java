package dev.headroom.it.threads;

import static org.assertj.core.api.Assertions.assertThat;

import dev.headroom.Headroom;
import dev.headroom.Scope;
import dev.headroom.api.ByteSize;
import dev.headroom.api.DeviceStream;
import dev.headroom.api.ElementType;
import dev.headroom.api.Lease;
import dev.headroom.api.Shape;
import dev.headroom.api.Tensor;
import dev.headroom.backend.host.Host;
import dev.headroom.store.Source;
import dev.headroom.store.Store;
import java.lang.foreign.MemorySegment;
import java.lang.foreign.ValueLayout;
import java.util.SplittableRandom;
import java.util.concurrent.CompletableFuture;

/** A runtime with room for one tensor, and things that hold up its calls until a gate opens. */
final class Obstacles implements AutoCloseable {
  static final int BYTES = 32 << 10;

  final Headroom runtime = open();
  final Store store = runtime.store();
  final Scope scope = runtime.newScope("test");
  final DeviceStream stream = runtime.device().newStream();
  final Tensor tensor = scope.tensor("tensor", ElementType.UINT8, Shape.of(BYTES));
  private final CompletableFuture<Void> gate = new CompletableFuture<>();
  private final byte[] contents = new byte[BYTES];

  Obstacles() {
    new SplittableRandom(1).nextBytes(contents);
    store.copyIn(Source.of(contents), tensor).join();
  }

  static Headroom open() {
    return Headroom.builder()
        .backend("host")
        .deviceBudget(new ByteSize(BYTES))
        .hostBudget(new ByteSize(16 * BYTES))
        .diskBudget(new ByteSize(0))
        .open();
  }

  /** Leases the tensor, and so all memory, on the test's thread. */
  void lease() {
    var _ = gate.thenRun(store.lease(stream).update(tensor).acquire()::close);
  }

  /** Leaves the tensor's only copy on the device, behind a kernel. */
  void kernel() {
    try (var _ = store.lease(stream).update(tensor).acquire()) {
      Host.launch(stream, gate::join);
    }
  }

  /** Leaves the pool's idle memory behind a kernel. */
  void kernelOnFreedBuffer() {
    try (var _ = scope.buffer(BYTES / 2, stream)) {
      Host.launch(stream, gate::join);
    }
  }

  Source slowSource() {
    return new Source() {
      @Override
      public long byteSize() {
        return BYTES;
      }

      @Override
      public void read(long offset, MemorySegment target) {
        gate.join();
        target.copyFrom(MemorySegment.ofArray(contents).asSlice(offset, target.byteSize()));
      }
    };
  }

  Tensor slowTensor() {
    return scope.tensor("slow", ElementType.UINT8, Shape.of(BYTES), slowSource());
  }

  void slowCopy() {
    var _ = store.copyIn(slowSource(), tensor);
  }

  void remove() {
    gate.complete(null);
  }

  /** Shows that the open tensors have every byte, and that all memory comes back. */
  void checkIntact() {
    for (Tensor open : store.tensors()) {
      try (Lease lease = store.lease(stream).update(open).acquire()) {
        stream.synchronize();
        assertThat(Host.segment(lease, open).toArray(ValueLayout.JAVA_BYTE)).isEqualTo(contents);
      }
    }
    scope.close();
    runtime.pool().clear();
    assertThat(runtime.pool().statistics().reservedBytes()).isZero();
    assertThat(store.statistics().host().storedBytes()).isZero();
  }

  @Override
  public void close() {
    remove();
    runtime.close();
  }
}
