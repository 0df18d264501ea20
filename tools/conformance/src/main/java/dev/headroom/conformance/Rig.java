package dev.headroom.conformance;

import static dev.headroom.conformance.Expect.expect;
import static dev.headroom.conformance.Expect.skipUnless;
import static java.lang.foreign.ValueLayout.JAVA_BYTE;

import dev.headroom.api.Allocator;
import dev.headroom.api.Backend;
import dev.headroom.api.Device;
import dev.headroom.api.DeviceEvent;
import dev.headroom.api.DeviceMemory;
import dev.headroom.api.DeviceStream;
import dev.headroom.api.Transfer;
import java.lang.foreign.Arena;
import java.lang.foreign.MemorySegment;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.locks.LockSupport;
import org.jspecify.annotations.Nullable;

/** A device opened for one check, with one stream. Closing the device frees what the check made. */
final class Rig implements AutoCloseable {
  final Backend backend;
  final int index;
  final Device device;
  final Allocator allocator;
  final Transfer transfer;
  final DeviceStream stream;

  private final List<Rig> others = new ArrayList<>();
  private final Arena arena;
  private @Nullable MemorySegment staging;

  @SuppressWarnings("MustBeClosedChecker") // The arena closes with the rig.
  Rig(Backend backend, int index) {
    this.backend = backend;
    this.index = index;
    device = backend.open(index);
    try {
      allocator = device.allocator();
      transfer = device.transfer();
      stream = device.newStream();
    } catch (RuntimeException e) {
      device.close();
      throw e;
    }
    arena = Arena.ofShared();
  }

  /** Opens a device of the same backend, which closes with this one. */
  Rig open(int otherIndex) {
    Rig other = new Rig(backend, otherIndex);
    others.add(other);
    return other;
  }

  /** Opens the backend's next device. */
  Rig neighbour() {
    int count = backend.availability().devices().size();
    skipUnless(count > 1, "the backend has only one device");
    return open((index + 1) % count);
  }

  Rig peer() {
    Rig peer = neighbour();
    skipUnless(transfer.canReach(peer.device), "the device cannot reach device " + peer.index);
    return peer;
  }

  long freeBytes() {
    return allocator.freeBytes().orElse(device.info().totalBytes());
  }

  MemorySegment pinned(long byteSize) {
    return allocator.allocatePinned(byteSize).segment();
  }

  MemorySegment pinned(byte[] contents) {
    return Bytes.put(contents, pinned(contents.length));
  }

  MemorySegment pageable(long byteSize) {
    return arena.allocate(byteSize);
  }

  DeviceMemory memory(byte[] contents) {
    DeviceMemory memory = allocator.allocate(contents.length);
    write(memory, 0, contents);
    return memory;
  }

  DeviceEvent recorded(DeviceStream on) {
    DeviceEvent event = device.newEvent();
    event.record(on);
    return event;
  }

  /** Uploads on {@link #stream}, and waits. */
  void write(DeviceMemory memory, long offset, byte[] contents) {
    transfer.upload(stream, Bytes.put(contents, staging(contents.length)), memory, offset);
    stream.synchronize();
  }

  /** Downloads on {@link #stream}, waits, and compares. */
  void expectContents(String what, DeviceMemory memory, long offset, byte[] expected) {
    MemorySegment target = staging(expected.length);
    // A download that does nothing must not find the right bytes left over from an upload.
    for (int i = 0; i < expected.length; i++) {
      target.set(JAVA_BYTE, i, (byte) ~expected[i]);
    }
    transfer.download(stream, memory, offset, target);
    stream.synchronize();
    Bytes.expectEqual(what, expected, target);
  }

  /** Shows that the device still allocates, copies and waits. */
  void expectWorking(String when) {
    byte[] contents = Bytes.random(1000, 1);
    try (DeviceMemory memory = memory(contents)) {
      expectContents("a round trip " + when, memory, 0, contents);
    }
  }

  /** Asks until an event is done, and makes no other call. The check's time limit ends it. */
  static void poll(DeviceEvent event) {
    while (!event.isDone()) {
      pause();
    }
  }

  static void pause() {
    expect(!Thread.currentThread().isInterrupted(), "the check was abandoned");
    LockSupport.parkNanos(50_000);
  }

  /** Runs each task on a thread of its own, all at once, and passes a failure on. */
  static void concurrently(List<Runnable> tasks) {
    CompletableFuture<Boolean> start = new CompletableFuture<>();
    CompletableFuture<?>[] running = new CompletableFuture<?>[tasks.size()];
    for (int i = 0; i < running.length; i++) {
      running[i] = start.thenRunAsync(tasks.get(i), Thread.ofPlatform().daemon()::start);
    }
    start.complete(true);
    try {
      CompletableFuture.allOf(running).join();
    } catch (RuntimeException e) {
      throw e.getCause() instanceof RuntimeException cause ? cause : e;
    }
  }

  private MemorySegment staging(int byteSize) {
    if (staging == null || staging.byteSize() < byteSize) {
      staging = pinned(byteSize);
    }
    return staging.asSlice(0, byteSize);
  }

  @Override
  public void close() {
    try {
      device.close();
    } finally {
      others.forEach(Rig::close);
    }
    // Not after a failed close, when the driver may still be copying.
    arena.close();
  }
}
