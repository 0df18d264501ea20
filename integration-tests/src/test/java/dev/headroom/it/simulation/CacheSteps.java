package dev.headroom.it.simulation;

import dev.headroom.Scope;
import dev.headroom.api.DeviceMemory;
import dev.headroom.api.ElementType;
import dev.headroom.api.Lease;
import dev.headroom.api.Shape;
import dev.headroom.api.Tensor;
import dev.headroom.store.HostLease;
import dev.headroom.store.TensorOptions;
import java.lang.foreign.MemorySegment;

/** The steps that grow and fork tensors. */
final class CacheSteps {
  private static final int MOST_BYTES = 40_000;

  private final Actor actor;
  private int names;

  CacheSteps(Actor actor) {
    this.actor = actor;
  }

  void create() {
    int slot = actor.tensors.ownSlot();
    if (actor.node.slots.get(slot) == null) {
      Actor.Home home = actor.home();
      int side = (int) Node.pick(actor.random, 10, 16, 32);
      Scope scope =
          actor.random.nextInt(4) == 0
              ? home.scope.with(TensorOptions.defaults().withCodec(Plugins.LOSSLESS))
              : home.scope;
      actor.operate();
      Tensor tensor =
          scope.growable(
              newName(), ElementType.UINT8, Shape.of(side, side), MOST_BYTES / side / side);
      TensorModel model = new TensorModel(home, tensor, new byte[0], false, false);
      model.canGrow = true;
      actor.node.slots.set(slot, model);
    }
  }

  /** Appends a few times, as a decoder does, in some programs with the cache leaving in between. */
  void append() {
    TensorModel model = actor.borrow(true);
    boolean leaves = actor.random.nextInt(4) == 0;
    for (int left = actor.random.nextInt(1, 14);
        left > 0 && model != null && model.canGrow && !model.metFailedKernel;
        left--) {
      append(model);
      if (leaves) {
        actor.node.store.evict(model.tensor);
      }
    }
  }

  private void append(TensorModel model) {
    Tensor tensor = model.tensor;
    int rows = (int) Node.pick(actor.random, 1, 1, 1, 5);
    int before = model.length();
    int added = rows * (int) (tensor.shape().dimension(1) * tensor.shape().dimension(2));
    if (before + added > MOST_BYTES - 1024) {
      return;
    }
    actor.operate(model.whole(), added);
    actor.needs(model);
    boolean asks = actor.random.nextInt(16) > 0;
    try {
      if (actor.random.nextInt(12) == 0) {
        try (HostLease lease = actor.node.store.leaseOnHost().append(tensor, rows).acquire()) {
          if (asks) {
            onHost(lease.segment(tensor), model, added);
          }
        }
      } else {
        SimulatedStream stream = actor.stream(actor.node);
        try (Lease lease = actor.node.store.lease(stream).append(tensor, rows).acquire()) {
          if (asks) {
            onDevice(lease.memory(tensor), stream, model, added);
          }
        }
      }
    } finally {
      actor.verdict.requireEqual(tensor.byteSize(), model.length(), "The size after an append");
    }
    actor.tensors.checkLimit(model.home);
  }

  private void onHost(MemorySegment segment, TensorModel model, int added) {
    int before = model.length();
    actor.verdict.requireBytes(segment.asSlice(0, before), model.whole().expected(), model.whole());
    byte[] bytes = Plugins.contents(actor.random, added);
    segment.asSlice(before).copyFrom(MemorySegment.ofArray(bytes));
    model.resize();
    model.part(before, added).set(bytes);
  }

  private void onDevice(DeviceMemory memory, SimulatedStream stream, TensorModel model, int added) {
    int before = model.length();
    byte[] old = model.whole().expected();
    byte[] bytes = Plugins.contents(actor.random, added);
    model.resize();
    model.part(before, added).set(null);
    stream.launch(memory, 0, before, old, null, "the old rows");
    stream.launch(memory, before, added, null, bytes, "the new rows");
    model.part(before, added).set(bytes);
  }

  void fork() {
    int slot = actor.tensors.ownSlot();
    TensorModel model = actor.borrow(true);
    if (model != null && actor.node.slots.get(slot) == null) {
      Actor.Home home = actor.home();
      actor.operate(model.whole());
      actor.needs(model);
      actor.node.slots.set(slot, model.fork(home, home.scope.fork(newName(), model.tensor)));
      actor.tensors.checkLimit(home);
    }
  }

  private String newName() {
    return "c" + actor.index + "." + names++;
  }
}
