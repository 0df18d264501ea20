package dev.headroom.it.simulation;

import dev.headroom.api.Buffer;
import dev.headroom.api.DataException;
import dev.headroom.api.DeviceException;
import dev.headroom.api.ElementType;
import dev.headroom.api.Tensor;
import dev.headroom.it.simulation.TensorModel.Part;
import java.util.Arrays;
import java.util.SplittableRandom;

/** The steps that flush files, and that give tensors their size late. */
final class ArraySteps {
  private final Actor actor;
  private int names;

  ArraySteps(Actor actor) {
    this.actor = actor;
  }

  /** Most are from a coarse grid, perhaps with a halo, so that the same ones recur. */
  Part blockOf(TensorModel model) {
    SplittableRandom random = actor.random;
    long[] origin = new long[3];
    long[] extent = model.tensor.shape().toArray();
    int kind = random.nextInt(4);
    for (int axis = 0; axis < 3; axis++) {
      long size = extent[axis];
      long from = kind == 0 ? random.nextLong(size) : random.nextInt(2) * (size / 2);
      long to =
          kind == 0 ? random.nextLong(from, size) + 1 : from == 0 && size > 1 ? size / 2 : size;
      int halo = kind == 1 ? 1 : 0;
      origin[axis] = Math.max(0, from - halo);
      extent[axis] = Math.min(size, to + halo) - origin[axis];
    }
    return model.block(origin, extent);
  }

  void flush() {
    TensorModel model = actor.borrow(true);
    if (model != null && model.file != null) {
      actor.operate(model.whole());
      if (actor.follow(actor.node.store.flush(model.tensor), model).join()) {
        compareFile(model);
      }
    }
  }

  private void compareFile(TensorModel model) {
    actor.verdict.requireEqual(
        model.firstMissingFrom(model.file.durable()), -1, "The first byte that a file lacks");
  }

  /**
   * Closes a tensor with a file. If that keeps failing, it gives up the changes, as a user would.
   */
  void close(Node on, TensorModel model) {
    boolean wasInterrupted = Thread.interrupted();
    for (int tries = model.metFailedKernel ? 0 : 3;
        tries > 0 && on.store.contains(model.tensor);
        tries--) {
      try {
        model.tensor.close();
        // What a lost device took with it is reported by the scope.
        if (!actor.program.machine.isLost()) {
          compareFile(model);
        }
      } catch (DataException | DeviceException e) {
        actor.verdict.require(
            String.valueOf(e.getMessage()).contains(Faults.MARK)
                || actor.program.faults.total() > 0,
            "Closing fails: " + e);
      }
    }
    if (on.store.contains(model.tensor)) {
      on.store.discard(model.tensor);
      model.tensor.close();
    }
    if (wasInterrupted) {
      Thread.currentThread().interrupt();
    }
  }

  void discard() {
    TensorModel model = actor.borrow(true);
    if (model != null && !model.readOnly && actor.program.discards) {
      Part part = actor.partOf(model);
      actor.operate(part);
      actor.needs(model);
      actor.node.store.discard(part.view());
      model.wasDiscardable = true;
      part.set(null);
      actor.verdict.require(
          part.length() == 0 || actor.node.store.isDiscarded(part.view()),
          "A discard has no effect");
    }
  }

  void truncate() {
    TensorModel model = actor.borrow(true);
    if (model == null
        || model.readOnly
        || model.file != null
        || model.length() == 0
        || actor.program.repeats) {
      return;
    }
    long rows = model.tensor.shape().dimension(0);
    long kept = actor.random.nextLong(actor.random.nextBoolean() ? rows / 2 : 0, rows + 1);
    int length = (int) (model.length() / rows * kept);
    actor.operate(model.whole(), length);
    actor.needs(model);
    actor.node.store.truncate(model.tensor, kept);
    model.resize();
    actor.verdict.requireEqual(model.tensor.byteSize(), length, "The size after truncating");
  }

  void adopt(int slot) {
    if (actor.node.slots.get(slot) != null || actor.program.repeats) {
      return;
    }
    Actor.Home home = actor.home();
    SimulatedStream stream = actor.stream(actor.node);
    int size = (int) Node.pick(actor.random, 0, 700, 4096, 9000);
    byte[] bytes = Plugins.contents(actor.random, size + actor.random.nextInt(2) * 3000);
    actor.operate();
    Buffer buffer = home.scope.buffer(bytes.length, stream);
    Tensor tensor = null;
    try {
      SimulatedStream writer = actor.stream(actor.node);
      writer.launch(buffer.memory(writer), null, bytes, "a buffer that becomes a tensor");
      tensor =
          home.scope.adopt(
              "a" + actor.index + "." + names++,
              ElementType.UINT8,
              TensorModel.shapeOf(size),
              buffer);
    } finally {
      if (tensor == null) {
        buffer.close();
      }
    }
    actor.note(tensor.name(), size);
    actor.node.slots.set(
        slot, new TensorModel(home, tensor, Arrays.copyOf(bytes, size), false, false));
    actor.tensors.checkLimit(home);
  }
}
