package dev.headroom.it.simulation;

import dev.headroom.Headroom;
import dev.headroom.Scope;
import dev.headroom.api.ByteSize;
import dev.headroom.api.ElementType;
import dev.headroom.api.Lease;
import dev.headroom.api.Shape;
import dev.headroom.api.Tensor;
import dev.headroom.store.Deduplication;
import dev.headroom.store.Sink;
import dev.headroom.store.Source;
import dev.headroom.store.Store;
import dev.headroom.store.TensorOptions;
import java.util.SplittableRandom;
import java.util.concurrent.CompletableFuture;

/** A simulated device on which work runs only when it is awaited, and a test plans each fault. */
final class Bench implements AutoCloseable {
  static final int KIB = 1024;

  final Verdict verdict = new Verdict();
  final Faults faults = new Faults(0);
  final Machine machine = new Machine(0, faults, verdict, Integer.MAX_VALUE);
  final Plugins plugins = new Plugins(machine);
  final SimulatedDevice device;
  final SimulatedStream stream;
  final Headroom runtime;
  final Store store;
  final Scope scope;
  private final SplittableRandom random = new SplittableRandom(1);

  Bench(long deviceBudget, long hostBudget) {
    this(deviceBudget, hostBudget, Deduplication.OFF);
  }

  Bench(long deviceBudget, long hostBudget, Deduplication deduplication) {
    this(deviceBudget, hostBudget, deduplication, true);
  }

  Bench(long deviceBudget, long hostBudget, Deduplication deduplication, boolean splits) {
    device =
        new SimulatedDevice(
            machine,
            0,
            new SimulatedDevice.Traits(
                splits, 256, 1, 1L << 30, 0, 1L << 30, 0, SimulatedDevice.Peers.DIRECT));
    stream = device.newStream();
    runtime =
        Headroom.builder()
            .device(device)
            .deviceBudget(new ByteSize(deviceBudget))
            .hostBudget(new ByteSize(hostBudget))
            .diskBudget(new ByteSize(0))
            .codecLookup(plugins::codec)
            .eviction("lru")
            .deduplication(deduplication)
            .open();
    store = runtime.store();
    scope = runtime.newScope("test");
  }

  byte[] noise(int length) {
    byte[] bytes = new byte[length];
    random.nextBytes(bytes);
    return bytes;
  }

  /** A tensor whose only copy is on the device, once its kernel has run. */
  Tensor computed(String name, byte[] contents) {
    Tensor tensor = scope.tensor(name, ElementType.UINT8, Shape.of(contents.length));
    try (Lease lease = store.lease(stream).write(tensor).acquire()) {
      stream.launch(lease.memory(tensor), null, contents, name);
    }
    return tensor;
  }

  /** Zeros that lie on the host in pages that a codec has shrunk. */
  Tensor encodedZeros(String name, int length) {
    Tensor tensor =
        scope
            .with(TensorOptions.defaults().withCodec(Plugins.LOSSLESS))
            .tensor(name, ElementType.UINT8, Shape.of(length));
    store.copyIn(Source.of(new byte[length]), tensor).join();
    return tensor;
  }

  /** Starts work on another thread, and holds its first decoding until the gate is completed. */
  CompletableFuture<Void> heldInDecode(CompletableFuture<Void> gate, Runnable work) {
    CompletableFuture<Void> arrived = new CompletableFuture<>();
    plugins.beforeDecode =
        () -> {
          if (arrived.complete(null)) {
            gate.join();
          }
        };
    CompletableFuture<Void> done = CompletableFuture.runAsync(work, Thread::startVirtualThread);
    arrived.join();
    return done;
  }

  byte[] contents(Tensor tensor) {
    byte[] bytes = new byte[(int) tensor.byteSize()];
    store.copyOut(tensor, Sink.of(bytes)).join();
    return bytes;
  }

  /** Fails if the device has seen a race, or if anything is left open on it. */
  @Override
  public void close() {
    runtime.close();
    stream.close();
    device.close();
    if (verdict.failure() != null) {
      throw verdict.failure();
    }
  }
}
