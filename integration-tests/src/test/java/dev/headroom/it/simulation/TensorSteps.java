package dev.headroom.it.simulation;

import dev.headroom.Scope;
import dev.headroom.api.ElementType;
import dev.headroom.api.Shape;
import dev.headroom.api.Tensor;
import dev.headroom.it.simulation.TensorModel.Part;
import dev.headroom.store.Source;
import dev.headroom.store.Store;
import dev.headroom.store.TensorOptions;
import dev.headroom.topology.Synchronization;
import java.util.List;
import java.util.SplittableRandom;
import java.util.concurrent.CompletableFuture;

/** The steps that make, close, copy and steer tensors. */
final class TensorSteps {
  private static final int MOST_COPIES_UNDER_WAY = 6;

  private final Actor actor;
  private int names;

  TensorSteps(Actor actor) {
    this.actor = actor;
  }

  /** A slot in which only this thread makes and closes tensors. */
  int ownSlot() {
    int threads = actor.program.threads;
    return actor.random.nextInt(Node.SLOTS / threads) * threads + actor.index;
  }

  void create() {
    int slot = ownSlot();
    create(
        slot,
        (int)
            Node.pick(
                actor.random,
                0,
                1,
                700,
                3000,
                4096,
                4096,
                9000,
                9000,
                9000,
                16_384,
                21_001,
                40_000));
  }

  /** Makes a tensor in one of this thread's slots, if that is empty. */
  void create(int slot, int size) {
    SplittableRandom random = actor.random;
    if (actor.node.slots.get(slot) != null) {
      return;
    }
    boolean readOnly = !actor.program.repeats && random.nextInt(6) == 0;
    boolean lossy = readOnly && random.nextInt(3) == 0;
    TensorOptions options =
        readOnly ? TensorOptions.defaults().withReadOnly(true) : TensorOptions.defaults();
    if (lossy || random.nextInt(4) == 0) {
      options = options.withCodec(lossy ? Plugins.LOSSY : Plugins.LOSSLESS);
    }
    Actor.Home home = actor.program.repeats ? actor.homeOf(slot) : actor.home();
    Scope scope = home.scope.with(options);
    boolean sourced = random.nextBoolean();
    byte[] bytes = sourced ? Plugins.contents(random, size) : new byte[size];
    String name = "t" + actor.index + "." + (actor.program.repeats ? slot : names++);
    actor.operate(name, size, options.codec(), sourced ? "from a source" : "zeros");
    Shape shape = TensorModel.shapeOf(size);
    SimulatedSink file =
        sourced && !readOnly && actor.program.hasFiles && random.nextInt(4) > 0
            ? new SimulatedSink(actor.program.machine, bytes)
            : null;
    Tensor tensor =
        file != null
            ? scope.writableTensor(name, ElementType.UINT8, shape, file)
            : sourced
                ? scope.tensor(
                    name,
                    ElementType.UINT8,
                    shape,
                    actor.program.plugins.source(random, bytes, false))
                : scope.tensor(name, ElementType.UINT8, shape);
    TensorModel model = new TensorModel(home, tensor, bytes, readOnly, lossy);
    model.file = file;
    actor.node.slots.set(slot, model);
    checkLimit(home);
  }

  void checkLimit(Actor.Home home) {
    if (home.limit != Long.MAX_VALUE) {
      long held = home.scope.statistics().liveBytes();
      for (TensorModel model : actor.node.tensors()) {
        held += model.home.equals(home) ? model.length() : 0;
      }
      actor.verdict.requireAtMost(held, home.limit, "What a scope holds");
    }
  }

  void close() {
    int slot = actor.slot();
    close(slot % actor.program.threads == actor.index ? slot : ownSlot());
  }

  void close(int slot) {
    TensorModel model = actor.borrow(actor.node, slot, true);
    if (model != null) {
      actor.operate(model.whole());
      actor.keep(model);
      actor.node.slots.set(slot, null);
      if (model.file != null) {
        actor.arrays.close(actor.node, model);
      }
      model.tensor.close();
    }
  }

  /** Goes on with an alias, and closes the old name. */
  void rename() {
    TensorModel model = actor.borrow(actor.node, ownSlot(), true);
    if (model != null) {
      actor.operate();
      Tensor old = model.tensor;
      model.tensor = model.home.scope.alias(old.name() + "'", old);
      old.close();
    }
  }

  void copyIn() {
    actor.awaitFutures(MOST_COPIES_UNDER_WAY);
    TensorModel model = actor.borrow(true);
    if (model != null) {
      Part part = model.readOnly ? model.whole() : actor.partOf(model);
      actor.operate(part);
      byte[] bytes = Plugins.contents(actor.random, part.length());
      Source source = actor.program.plugins.source(actor.random, bytes, true);
      CompletableFuture<Boolean> done =
          actor.follow(actor.node.store.copyIn(source, part.view()), model);
      part.setLater(bytes, done::join);
    }
  }

  void copyOut() {
    actor.awaitFutures(MOST_COPIES_UNDER_WAY);
    TensorModel model = actor.borrow(true);
    if (model != null) {
      var _ = actor.follow(compare(actor.node, actor.partOf(model)), model);
    }
  }

  /** Starts copying a range out, and compares it once that has succeeded. */
  CompletableFuture<Void> compare(Node node, Part part) {
    actor.operate(part);
    Plugins.Output output = actor.program.plugins.output(actor.random, part.length());
    CompletableFuture<Void> copy = node.store.copyOut(part.view(), output.sink());
    byte[] expected = part.expected();
    boolean isLost = part.isLost();
    return copy.thenRun(
        () -> {
          actor.verdict.require(!isLost, "What a failed kernel wrote was copied out");
          actor.verdict.requireBytes(output.taken().get(), expected, part);
        });
  }

  void copyBetween() {
    actor.leases.releaseAll();
    TensorModel source = actor.borrow(true);
    TensorModel target =
        actor.borrow(actor.pick(actor.program.nodes), actor.random.nextInt(Node.SLOTS), true);
    if (source == null
        || target == null
        || target.readOnly
        || source.metFailedKernel
        || target.metFailedKernel) {
      return;
    }
    Part block = actor.partOf(source);
    int length = Math.min(block.length(), target.length());
    Part from =
        length == block.length()
            ? block
            : source.part(actor.random.nextInt(source.length() - length + 1), length);
    Part to = target.part(actor.random.nextInt(target.length() - length + 1), length);
    actor.operate(from, to);
    actor.needs(source);
    byte[] arrived = null;
    try {
      actor
          .copier(actor.pick(List.of(Synchronization.values())))
          .copy(from.view().range(0, length), to.view().range(0, length));
      arrived = from.expected();
    } finally {
      to.set(arrived);
    }
  }

  void move() {
    boolean followsLease = actor.followsLease();
    TensorModel model = actor.borrow(false);
    if (model == null) {
      return;
    }
    Store store = actor.node.store;
    Part part = actor.partOf(model);
    String call =
        followsLease
            ? actor.pick(List.of("writeBack", "writeBack", "spill", "evict"))
            : actor.pick(
                List.of(
                    "prefetch",
                    "prefetch",
                    "prefetch",
                    "writeBack",
                    "writeBack",
                    "evict",
                    "evict",
                    "spill",
                    "evictAll",
                    "look"));
    actor.operate(call, part);
    switch (call) {
      case "prefetch" -> store.prefetch(List.of(part.view()));
      case "writeBack" -> store.writeBack(List.of(part.view()));
      case "evict" -> store.evict(part.view());
      case "spill" -> {
        var _ = actor.follow(store.spill(part.view()), model);
      }
      case "evictAll" -> store.evictAll();
      default -> look(model);
    }
  }

  private void look(TensorModel model) {
    Node node = actor.node;
    actor.verdict.require(
        !node.store.isDiscarded(model.tensor) || model.wasDiscardable,
        "A tensor was discarded unasked");
    // A duplicate may be resident at another scope's cost.
    if (actor.program.threads == 1 && !node.deduplicates) {
      actor.awaitFutures(0);
      long resident =
          node.tensors().stream()
              .filter(other -> other.home.equals(model.home) && node.store.isResident(other.tensor))
              .mapToLong(TensorModel::length)
              .sum();
      actor.verdict.requireAtMost(resident, model.home.deviceLimit, "What a scope has resident");
    }
  }

  void mark() {
    TensorModel model = actor.borrow(false);
    TensorModel mate = actor.borrow(false);
    if (model == null) {
      return;
    }
    Store store = actor.node.store;
    boolean on = actor.random.nextInt(4) == 0;
    String mark = actor.pick(List.of("keep", "priority", "discardable", "group"));
    actor.operate(mark, on, model.whole());
    switch (mark) {
      case "keep" -> {
        store.setKeepResident(model.tensor, on);
        model.kept = on;
      }
      case "priority" -> store.setPriority(actor.partOf(model).view(), actor.random.nextInt(-1, 2));
      case "discardable" -> {
        on &= model.file == null;
        model.wasDiscardable |= on && actor.program.discards;
        store.setDiscardable(model.tensor, on && actor.program.discards);
      }
      default ->
          store.group(mate == null ? List.of(model.tensor) : List.of(model.tensor, mate.tensor));
    }
  }
}
