package dev.headroom.it.simulation;

import dev.headroom.Scope;
import dev.headroom.api.DeviceException;
import dev.headroom.api.DeviceMemory;
import dev.headroom.api.ElementType;
import dev.headroom.api.Lease;
import dev.headroom.api.OutOfBudgetException;
import dev.headroom.api.Shape;
import dev.headroom.api.Tensor;
import dev.headroom.it.simulation.TensorModel.Part;
import dev.headroom.store.HostLease;
import dev.headroom.store.LeaseRequest;
import dev.headroom.store.Store;
import java.lang.foreign.MemorySegment;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.Optional;
import java.util.SplittableRandom;
import java.util.concurrent.CompletionException;
import java.util.stream.Stream;

/** The steps that take leases, compare what they hold, and change it. */
final class LeaseSteps {
  private static final int MOST_HELD = 2;

  private final Actor actor;
  private final List<Held> held = new ArrayList<>();
  private int turn;
  private boolean isAsync;

  enum Access {
    READ,
    UPDATE,
    WRITE,
    /** Leased for writing, but its memory is never asked for. */
    UNUSED;

    boolean reads() {
      return this == READ || this == UPDATE;
    }
  }

  record Wish(Access access, Part part) {}

  /** A lease that outlives its step. Its work is enqueued again before it closes. */
  private record Held(List<Wish> wishes, Runnable work, Runnable close) {}

  LeaseSteps(Actor actor) {
    this.actor = actor;
  }

  boolean holdsAny() {
    return !held.isEmpty();
  }

  void onDevice() {
    onDevice(actor.stream(actor.node), wishes(), actor.random.nextInt(8) == 0 ? 3000 : 0);
  }

  void onDevice(SimulatedStream stream, List<Wish> wishes, int scratchBytes) {
    if (wishes.stream().anyMatch(this::mayShareAFailure)) {
      actor.failures.readOnAStreamOfItsOwn(wishes);
      return;
    }
    LeaseRequest<Lease> request = ask(actor.node.store.lease(stream), wishes);
    if (scratchBytes > 0) {
      actor.operate();
      request.scratch(scratchBytes);
    }
    long faults = actor.program.faults.total();
    try {
      acquire(request)
          .ifPresent(
              lease ->
                  use(
                      wishes,
                      () -> {
                        actor.verdict.require(
                            !stream.isDoomed(), "A stranger's failure has spread");
                        launch(lease, stream, wishes);
                        if (scratchBytes > 0) {
                          stream.launch(
                              lease.scratch(),
                              null,
                              Plugins.contents(actor.random, scratchBytes),
                              "scratch");
                        }
                      },
                      lease::close));
    } catch (OutOfBudgetException e) {
      if (faults == actor.program.faults.total() && mustFit(request, wishes, e)) {
        actor.verdict.fail("A lease was refused with nothing in its way", e);
      }
      throw e;
    }
  }

  /** A write to a tensor that is kept resident starts from its contents too. */
  private boolean mayShareAFailure(Wish wish) {
    TensorModel model = wish.part.model();
    return model.metFailedKernel
        && (wish.access.reads() || model.kept || actor.program.threads > 1);
  }

  /** Whether no buffer, lease, mark, limit or full tier excuses a refusal. */
  private boolean mustFit(
      LeaseRequest<Lease> request, List<Wish> wishes, OutOfBudgetException refusal) {
    Node node = actor.node;
    long room = Math.min(node.device.deviceBudget, node.device.traits.capacityBytes());
    return actor.program.threads == 1
        && held.isEmpty()
        && actor.buffers.isEmpty()
        && (refusal.limit() == OutOfBudgetException.Limit.DEVICE
            || (node.hasRoomBelow
                && !actor.regions.overflowsOn(node)
                && actor.program.faults.total() == 0))
        && request.sufficientBudgetBytes() <= room
        && node.tensors().stream().noneMatch(model -> model.kept)
        && wishes.stream().allMatch(wish -> wish.part.model().home.deviceLimit == Long.MAX_VALUE);
  }

  void launch(Lease lease, SimulatedStream stream, List<Wish> wishes) {
    for (Wish wish : wishes) {
      if (wish.access == Access.UNUSED) {
        // A kernel may write a kept tensor without asking, so that shares the stream's fate.
        if (wish.part.model().kept && stream.isDoomed()) {
          wish.part.model().metFailedKernel = true;
        }
        continue;
      }
      actor.verdict.require(
          !wish.access.reads() || stream.isDoomed() || !wish.part.isLost(),
          "A kernel reads what a failed one wrote");
      byte[] expected = wish.access == Access.WRITE ? null : wish.part.expected();
      byte[] replacement = replacement(wish);
      // Until the kernel is enqueued, nothing has defined what a write lease holds.
      if (wish.access == Access.WRITE) {
        wish.part.set(null);
      }
      DeviceMemory memory = lease.memory(wish.part.view());
      if (wish.part.model().canGrow && !actor.node.device.traits.splits()) {
        actor.verdict.requireAtMost(wish.part.length(), memory.byteSize(), "A lease's rows");
      } else {
        actor.verdict.requireEqual(memory.byteSize(), wish.part.length(), "A lease's memory");
      }
      stream.launch(memory, 0, wish.part.length(), expected, replacement, wish);
      if (replacement != null && stream.isDoomed()) {
        wish.part.lose();
      } else if (replacement != null) {
        wish.part.set(replacement);
      }
    }
  }

  void onHost() {
    List<Wish> wishes = wishes();
    acquire(ask(actor.node.store.leaseOnHost(), wishes))
        .ifPresent(lease -> use(wishes, () -> touch(lease, wishes), lease::close));
  }

  private void touch(HostLease lease, List<Wish> wishes) {
    for (Wish wish : wishes) {
      if (wish.access == Access.UNUSED) {
        continue;
      }
      actor.verdict.require(
          !wish.access.reads() || !wish.part.isLost(), "The host reads what a failed kernel wrote");
      MemorySegment segment = lease.segment(wish.part.view());
      byte[] replacement = replacement(wish);
      actor.program.machine.useHost(null, segment, replacement != null, "A host lease");
      if (wish.access != Access.WRITE) {
        actor.verdict.requireBytes(segment, wish.part.expected(), wish);
      }
      if (replacement != null) {
        segment.copyFrom(MemorySegment.ofArray(replacement));
        wish.part.set(replacement);
      }
    }
  }

  private byte[] replacement(Wish wish) {
    return wish.access == Access.READ ? null : Plugins.contents(actor.random, wish.part.length());
  }

  private <L> Optional<L> acquire(LeaseRequest<L> request) {
    // No one could tell that this thread waits for a lease of its own, if either has no thread.
    isAsync = held.isEmpty() && actor.random.nextInt(12) == 0;
    if (isAsync) {
      try {
        return Optional.of(request.acquireAsync().join());
      } catch (CompletionException e) {
        throw (RuntimeException) e.getCause();
      }
    }
    return actor.random.nextInt(4) == 0 ? request.tryAcquire() : Optional.of(request.acquire());
  }

  private void use(List<Wish> wishes, Runnable work, Runnable close) {
    boolean hold = false;
    try {
      try {
        work.run();
      } catch (DeviceException e) {
        // A write lease has given up the old contents, so the program must be able to write.
        actor.verdict.require(actor.program.machine.isLost(), "A granted lease cannot be used");
        wishes.stream()
            .filter(wish -> wish.access == Access.WRITE)
            .forEach(wish -> wish.part.set(null));
        throw e;
      }
      hold =
          actor.program.menu.contains(Actor.Step.RELEASE)
              && !isAsync
              && held.size() < MOST_HELD
              && actor.random.nextInt(16) == 0;
    } finally {
      if (hold) {
        wishes.forEach(wish -> actor.keep(wish.part.model()));
        held.add(new Held(wishes, work, close));
      } else {
        close.run();
      }
    }
  }

  void releaseOne() {
    if (!held.isEmpty()) {
      actor.operate();
      Held lease = held.remove(actor.random.nextInt(held.size()));
      try {
        lease.work.run();
      } finally {
        try {
          lease.close.run();
        } finally {
          lease.wishes.forEach(wish -> wish.part.model().letGo());
        }
      }
    }
  }

  void releaseAll() {
    while (!held.isEmpty()) {
      actor.attempt(this::releaseOne);
    }
  }

  /** Aborts a scope whose owner has left a lease open, and a kernel running. */
  void abandon() {
    actor.operate();
    Scope scope = actor.node.runtime.newScope("abandoned");
    SimulatedStream stream = actor.stream(actor.node);
    byte[] bytes = Plugins.contents(actor.random, 3000);
    Tensor tensor = scope.tensor("left", ElementType.UINT8, Shape.of(bytes.length));
    try {
      Lease lease = actor.node.store.lease(stream).write(tensor).acquire();
      stream.launch(lease.memory(tensor), null, bytes, "an abandoned lease");
      stream.launch(lease.memory(tensor), bytes, null, "an abandoned lease");
    } finally {
      scope.abort(Duration.ZERO);
    }
    actor.verdict.require(!actor.node.store.contains(tensor), "An aborted scope keeps a tensor");
  }

  void declareOrder() {
    SimulatedStream stream = actor.stream(actor.node);
    Store store = actor.node.store;
    store.declareOrder(
        stream, Stream.generate(() -> ask(store.lease(stream), wishes())).limit(4).toList());
  }

  /** Up to three ranges. In some programs they follow a cycle, which a policy can learn. */
  private List<Wish> wishes() {
    List<Wish> wishes = new ArrayList<>();
    SplittableRandom random = actor.random;
    for (long left = Node.pick(random, 1, 1, 1, 2, 3); left > 0; left--) {
      int slot = actor.program.cycles ? turn++ % Node.SLOTS : actor.slot();
      TensorModel model = actor.borrow(actor.node, slot, false);
      if (model != null) {
        Access access =
            model.readOnly
                ? Access.READ
                : random.nextInt(32) == 0 ? Access.UNUSED : Access.values()[random.nextInt(4) % 3];
        Wish wish = new Wish(access, actor.program.cycles ? model.whole() : actor.partOf(model));
        if (wishes.stream().noneMatch(other -> clash(wish, other))) {
          wishes.add(wish);
          if (access.reads()) {
            actor.needs(model);
          }
        }
      }
    }
    actor.note(wishes);
    return wishes;
  }

  private static boolean clash(Wish one, Wish other) {
    return one.part.overlaps(other.part)
        && (one.access != Access.READ || other.access != Access.READ);
  }

  /** A request for no tensor is made too, but is no operation. */
  <L> LeaseRequest<L> ask(LeaseRequest<L> request, List<Wish> wishes) {
    for (Wish wish : wishes) {
      actor.operate();
      switch (wish.access) {
        case READ -> request.read(wish.part.view());
        case UPDATE -> request.update(wish.part.view());
        case WRITE, UNUSED -> request.write(wish.part.view());
      }
    }
    return request;
  }
}
