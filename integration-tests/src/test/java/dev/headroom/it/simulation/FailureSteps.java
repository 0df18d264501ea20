package dev.headroom.it.simulation;

import dev.headroom.Scope;
import dev.headroom.api.DeviceException;
import dev.headroom.api.ElementType;
import dev.headroom.api.Lease;
import dev.headroom.api.Shape;
import dev.headroom.api.Tensor;
import dev.headroom.it.simulation.LeaseSteps.Access;
import dev.headroom.it.simulation.LeaseSteps.Wish;
import dev.headroom.it.simulation.TensorModel.Part;
import dev.headroom.store.Sink;
import dev.headroom.store.Source;
import dev.headroom.store.Store;
import java.io.IOException;
import java.lang.foreign.MemorySegment;
import java.util.ArrayDeque;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.CompletableFuture;

/** The steps in which the program's own work fails: kernels, and copies that no one looks at. */
final class FailureSteps {
  private static final int MOST_OPEN_STREAMS = 2;

  private final Actor actor;
  private final ArrayDeque<SimulatedStream> streams = new ArrayDeque<>();

  private record Broken(long byteSize) implements Source, Sink {
    @Override
    public void read(long offset, MemorySegment target) throws IOException {
      target.fill(SimulatedMemory.JUNK);
      throw new IOException(Faults.MARK);
    }

    @Override
    public void write(long offset, MemorySegment bytes) throws IOException {
      throw new IOException(Faults.MARK);
    }

    @Override
    public boolean isThreadConfined() {
      return false;
    }
  }

  FailureSteps(Actor actor) {
    this.actor = actor;
  }

  /** Only the range that the kernel writes may be lost, and not the one that it reads. */
  void failKernel() {
    TensorModel target = actor.borrow(true);
    TensorModel input = actor.borrow(actor.node, actor.random.nextInt(Node.SLOTS), false);
    if (target == null || target.readOnly) {
      return;
    }
    Part part = actor.partOf(target);
    List<Wish> wishes =
        new ArrayList<>(
            List.of(new Wish(actor.random.nextBoolean() ? Access.WRITE : Access.UPDATE, part)));
    if (input != null) {
      wishes.add(new Wish(Access.READ, input.whole()));
    }
    wishes.forEach(wish -> actor.needs(wish.part().model()));
    actor.note(wishes);
    SimulatedStream stream = newStream();
    try (Lease lease = actor.leases.ask(actor.node.store.lease(stream), wishes).acquire()) {
      part.lose();
      actor.needs(target);
      stream.launchFailing(lease.memory(part.view()));
    }
  }

  /** The stream may share the failure, and so is used for nothing else. */
  void readOnAStreamOfItsOwn(List<Wish> all) {
    // Another thread that shares a sound tensor could not know that it is about to be lost.
    List<Wish> wishes =
        all.stream()
            .filter(
                wish ->
                    actor.program.threads == 1
                        || wish.access() == Access.READ
                        || wish.part().model().metFailedKernel)
            .toList();
    wishes.forEach(wish -> actor.needs(wish.part().model()));
    SimulatedStream stream = newStream();
    try (Lease lease = actor.leases.ask(actor.node.store.lease(stream), wishes).acquire()) {
      actor.leases.launch(lease, stream, wishes);
    }
  }

  private SimulatedStream newStream() {
    return newStream(actor.node);
  }

  SimulatedStream newStream(Node on) {
    closeStreams(actor.random.nextInt(MOST_OPEN_STREAMS));
    streams.add(on.device.newStream());
    return streams.getLast();
  }

  void closeStreams(int mostLeft) {
    while (streams.size() > mostLeft) {
      try {
        streams.remove().close();
      } catch (DeviceException _) {
        // An injected fault, after the stream has closed.
      }
    }
  }

  void copyInUnseen() {
    TensorModel model = actor.borrow(true);
    Part part = model == null ? null : model.readOnly ? model.whole() : actor.partOf(model);
    if (part == null || part.length() == 0) {
      return;
    }
    actor.operate(part);
    actor.needs(model);
    Store store = actor.node.store;
    Tensor read =
        model
            .part(part.places().nextSetBit(actor.random.nextInt(part.places().length())), 1)
            .view();
    CompletableFuture<Void> copy = store.copyIn(new Broken(part.length()), part.view());
    try {
      switch (actor.random.nextInt(3)) {
        case 0 -> store.lease(newStream()).read(read).acquire().close();
        case 1 ->
            store
                .leaseOnHost()
                .update(model.readOnly ? List.of() : List.of(read))
                .read(read)
                .acquire()
                .close();
        default -> store.copyOut(read, Sink.of(new byte[1])).join();
      }
      actor.verdict.fail("A range was read though a copy into it had failed unseen", null);
    } finally {
      copy.handle((_, _) -> true).join();
    }
  }

  void copyOutUnseen() {
    actor.operate();
    Scope scope = actor.node.runtime.newScope("careless");
    try {
      Tensor tensor = scope.tensor("t", ElementType.UINT8, Shape.of(700));
      var _ = actor.node.store.copyOut(tensor, new Broken(tensor.byteSize()));
    } catch (RuntimeException e) {
      scope.close();
      throw e;
    }
    scope.close();
    actor.verdict.fail("A scope closed though a copy out of it had failed unseen", null);
  }
}
