package dev.headroom.it.simulation;

import dev.headroom.api.Buffer;
import dev.headroom.pool.UnifiedBuffer;
import dev.headroom.topology.PeerCopy;
import dev.headroom.topology.Synchronization;
import java.util.ArrayList;
import java.util.Collection;
import java.util.HashSet;
import java.util.List;
import java.util.Set;
import java.util.SplittableRandom;

/** The steps on one thread's buffers. */
final class BufferSteps {
  private static final int MOST_HANDLES = 6;

  private final Actor actor;
  private final List<Handle> handles = new ArrayList<>();

  /** A buffer's memory. Its own stream writes it, and any may read it. */
  private static final class Model {
    final Node node;
    final SimulatedStream own;
    final Set<SimulatedStream> readers = new HashSet<>();

    /** Never changed in place, since kernels keep it. Null while undefined. */
    byte[] bytes;

    Model(Node node, SimulatedStream own) {
      this.node = node;
      this.own = own;
    }

    /** The pool orders a guest after the owner; the other way round is the program's job. */
    void awaitReaders() {
      readers.forEach(own::follow);
      readers.clear();
    }
  }

  /** Only a buffer that comes straight from the pool can be shared. */
  private record Handle(Buffer buffer, Actor.Home home, Model model, boolean isPooled) {}

  BufferSteps(Actor actor) {
    this.actor = actor;
  }

  boolean isEmpty() {
    return handles.isEmpty() && actor.plans.isEmpty() && actor.blockPools.isEmpty();
  }

  boolean isFull() {
    return handles.size() >= MOST_HANDLES;
  }

  boolean holds(Buffer buffer) {
    return handles.stream().anyMatch(handle -> handle.buffer.equals(buffer));
  }

  /** Treats a planned or declared buffer like any other from now on. */
  void adopt(Buffer buffer, Actor.Home home, SimulatedStream stream, boolean zeroed) {
    Model model = new Model(actor.node, stream);
    model.bytes = zeroed ? new byte[(int) buffer.byteSize()] : null;
    Handle handle = new Handle(buffer, home, model, false);
    handles.add(handle);
    update(handle);
  }

  /** Forgets buffers that something else is about to close. */
  void forget(Collection<Buffer> buffers) {
    handles.removeIf(handle -> buffers.contains(handle.buffer));
  }

  void allocate() {
    if (isFull()) {
      return;
    }
    SplittableRandom random = actor.random;
    int size =
        random.nextBoolean()
            ? (int) Node.pick(random, 0, 512, 4096)
            : random.nextInt(1 << random.nextInt(4, 16));
    Actor.Home home = actor.home();
    SimulatedStream stream = actor.stream(actor.node);
    long alignment = actor.node.device.traits.splits() && random.nextInt(4) == 0 ? 2048 : 1;
    int kind = random.nextInt(8);
    actor.operate(size, alignment, kind);
    Model model = new Model(actor.node, stream);
    Buffer buffer;
    if (kind == 0) {
      buffer = home.scope.unifiedBuffer(size, stream);
    } else if (kind < 3) {
      buffer = home.scope.zeroedBuffer(size, alignment, stream);
      model.bytes = new byte[size];
    } else {
      buffer = home.scope.buffer(size, alignment, stream);
    }
    Handle handle = new Handle(buffer, home, model, kind != 0);
    handles.add(handle);
    actor.tensors.checkLimit(home);
    long address = buffer.memory(stream).deviceAddress().orElseThrow();
    actor.verdict.require(kind == 0 || address % alignment == 0, "A buffer is not aligned");
    update(handle);
  }

  private void update(Handle handle) {
    Model model = handle.model;
    byte[] next = Plugins.contents(actor.random, (int) handle.buffer.byteSize());
    model.awaitReaders();
    model.own.launch(handle.buffer.memory(model.own), model.bytes, next, "a buffer");
    model.bytes = next;
  }

  private void read(Handle handle) {
    SimulatedStream stream = actor.stream(handle.model.node);
    stream.launch(handle.buffer.memory(stream), handle.model.bytes, null, "a buffer");
    handle.model.readers.add(stream);
  }

  /** A buffer on the thread's device, or null. */
  private Handle pickHere() {
    Handle handle = handles.isEmpty() ? null : actor.pick(handles);
    return handle != null && handle.model.node.equals(actor.node) ? handle : null;
  }

  void use() {
    Handle handle = pickHere();
    if (handle == null) {
      return;
    }
    actor.operate();
    if (handle.buffer instanceof UnifiedBuffer unified && actor.random.nextInt(3) == 0) {
      actor.verdict.requireBytes(unified.awaitSegment(), handle.model.bytes, "a unified buffer");
    } else if (actor.random.nextBoolean() || handle.model.own.isClosed()) {
      read(handle);
    } else {
      update(handle);
    }
  }

  void free() {
    if (!handles.isEmpty()) {
      actor.operate();
      handles.remove(actor.random.nextInt(handles.size())).buffer.close();
    }
  }

  void share() {
    Handle handle = pickHere();
    if (handle != null && handle.isPooled) {
      Actor.Home home = actor.home();
      actor.operate();
      handles.add(new Handle(home.scope.share(handle.buffer), home, handle.model, true));
    }
  }

  void copy() {
    if (handles.isEmpty()) {
      return;
    }
    actor.leases.releaseAll();
    Handle source = actor.pick(handles);
    Handle target = actor.pick(handles);
    Model from = source.model;
    Model to = target.model;
    if (from.equals(to) || from.own.isClosed() || to.own.isClosed()) {
      return;
    }
    int length = (int) Math.min(source.buffer.byteSize(), target.buffer.byteSize());
    int offset = actor.random.nextInt((int) target.buffer.byteSize() - length + 1);
    Synchronization mode = actor.pick(List.of(Synchronization.values()));
    actor.operate(length, mode);
    to.awaitReaders();
    byte[] before = to.bytes;
    byte[] sent = from.bytes;
    to.bytes = null;
    PeerCopy copy =
        actor.copier(mode).copy(source.buffer, 0, from.own, target.buffer, offset, to.own, length);
    if (mode == Synchronization.EXPLICIT && actor.random.nextBoolean()) {
      handles.removeIf(handle -> handle.model.equals(from) && closed(handle));
    } else if (mode == Synchronization.EXPLICIT) {
      copy.orderBefore(from.own);
    }
    if (before != null && sent != null) {
      to.bytes = before.clone();
      System.arraycopy(sent, 0, to.bytes, offset, length);
    }
  }

  private static boolean closed(Handle handle) {
    handle.buffer.close();
    return true;
  }

  /** Forgets the buffers that a scope is about to close. */
  void forget(Actor.Home home) {
    handles.removeIf(handle -> handle.home.equals(home));
  }

  void compareAndFreeAll() {
    handles.forEach(this::read);
    handles.removeIf(BufferSteps::closed);
    actor.plans.closeAll();
    actor.blockPools.compareAndClose();
    actor.regions.compareAndCloseAll();
  }
}
