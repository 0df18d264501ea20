package dev.headroom.it.simulation;

import dev.headroom.api.DeviceException;
import dev.headroom.api.DeviceMemory;
import dev.headroom.api.Lease;
import dev.headroom.store.DiscardedException;
import dev.headroom.store.LeaseRequest;
import dev.headroom.store.Region;
import java.util.ArrayList;
import java.util.List;

/** The steps on one thread's regions, which share the budgets with everything else. */
final class RegionSteps {
  private static final int MOST_REGIONS = 2;
  private static final int MOST_PIECES = 6;

  private final Actor actor;
  private final List<Model> models = new ArrayList<>();

  private enum Access {
    READ,
    UPDATE,
    WRITE
  }

  private static final class Piece {
    final long address;
    final int size;
    final boolean isWorking;

    /** No simulated kernel can reach the host. */
    final boolean hasOverflowed;

    /** Null while they are undefined. Never changed in place, since kernels keep them. */
    byte[] contents;

    Piece(long address, int size, boolean isWorking, boolean hasOverflowed) {
      this.address = address;
      this.size = size;
      this.isWorking = isWorking;
      this.hasOverflowed = hasOverflowed;
    }
  }

  private static final class Model {
    final Region region;
    final Node node;
    final Actor.Home home;
    final List<Piece> pieces = new ArrayList<>();
    boolean wasDiscardable;
    boolean needsRewriting;

    Model(Region region, Node node, Actor.Home home) {
      this.region = region;
      this.node = node;
      this.home = home;
    }
  }

  RegionSteps(Actor actor) {
    this.actor = actor;
  }

  boolean isEmpty() {
    return models.isEmpty();
  }

  /** What has overflowed stays in the host tier, and may leave no room there. */
  boolean overflowsOn(Node node) {
    return models.stream()
        .anyMatch(model -> model.node.equals(node) && model.region.overflowBytes() > 0);
  }

  void step() {
    List<Model> here = models.stream().filter(model -> model.node.equals(actor.node)).toList();
    if (here.isEmpty() || (here.size() < MOST_REGIONS && actor.random.nextInt(20) == 0)) {
      create();
      return;
    }
    Model model = actor.pick(here);
    int kind = actor.random.nextInt(100);
    actor.operate(kind, model.region, model.pieces.size());
    if (kind == 0) {
      models.remove(model);
      model.region.close();
    } else if (kind < 12) {
      model.region.evict();
    } else if (kind < 18) {
      model.region.spill().join();
    } else if (kind < 20) {
      model.region.setPriority(actor.random.nextInt(-1, 2));
    } else if (kind < 22 && actor.program.discards) {
      model.wasDiscardable = true;
      model.region.setDiscardable(actor.random.nextBoolean());
    } else if (kind < 28 && !model.pieces.isEmpty()) {
      free(model, actor.pick(model.pieces));
    } else if (model.needsRewriting || kind < 32) {
      lease(model, Access.WRITE);
    } else if (kind < 34 && actor.program.failsKernels) {
      failKernel(model);
    } else {
      lease(model, kind < 60 ? Access.UPDATE : Access.READ);
    }
  }

  private void create() {
    if (actor.node.runtime.device().allocator().virtualMemory().isPresent()) {
      Actor.Home home = actor.home();
      actor.operate();
      models.add(new Model(home.scope.region("region " + models.size()), actor.node, home));
    }
  }

  private static Lease acquire(Model model, Access access, SimulatedStream stream) {
    LeaseRequest<Lease> request = model.node.store.lease(stream);
    return (switch (access) {
          case READ -> request.read(model.region);
          case UPDATE -> request.update(model.region);
          case WRITE -> request.write(model.region);
        })
        .acquire();
  }

  private void lease(Model model, Access access) {
    SimulatedStream stream = actor.stream(model.node);
    try (Lease _ = acquire(model, access, stream)) {
      if (access == Access.WRITE) {
        model.needsRewriting = false;
        model.pieces.forEach(piece -> piece.contents = null);
      }
      model.pieces.forEach(piece -> compare(model, piece, stream));
      for (int calls = actor.random.nextInt(5); calls > 0; calls--) {
        change(model, access, stream);
      }
      if (access == Access.READ && actor.random.nextInt(4) == 0) {
        readBeside(model);
        useBriefly(model, stream);
      }
    } catch (DiscardedException e) {
      actor.verdict.require(
          model.wasDiscardable && access != Access.WRITE, "Nothing explains " + e);
      model.needsRewriting = true;
    }
  }

  private void change(Model model, Access access, SimulatedStream stream) {
    int kind = actor.random.nextInt(4);
    if (kind == 0) {
      useBriefly(model, stream);
    } else if (model.pieces.isEmpty() || (kind == 1 && model.pieces.size() < MOST_PIECES)) {
      write(model, allocate(model, access == Access.READ), stream);
    } else {
      Piece piece = actor.pick(model.pieces);
      if (kind == 2 && actor.random.nextBoolean()) {
        free(model, piece);
      } else if (piece.isWorking || access != Access.READ) {
        write(model, piece, stream);
      }
    }
  }

  /**
   * A second reader, perhaps on another stream, which leaves the first one's working memory alone.
   */
  private void readBeside(Model model) {
    SimulatedStream stream = actor.stream(model.node);
    try (Lease _ = acquire(model, Access.READ, stream)) {
      model.pieces.stream()
          .filter(piece -> !piece.isWorking)
          .forEach(piece -> compare(model, piece, stream));
      useBriefly(model, stream);
      if (model.pieces.size() < MOST_PIECES && actor.random.nextBoolean()) {
        write(model, allocate(model, true), stream);
      }
    }
  }

  private void useBriefly(Model model, SimulatedStream stream) {
    Piece piece = allocate(model, true);
    try {
      write(model, piece, stream);
      compare(model, piece, stream);
    } finally {
      free(model, piece);
    }
  }

  private Piece allocate(Model model, boolean isWorking) {
    int size = 1 + actor.random.nextInt((int) Node.pick(actor.random, 300, 2000, 6000, 30_000));
    long overflowed = model.region.overflowBytes();
    actor.note("allocates", size);
    long address =
        actor.random.nextBoolean()
            ? model.region.allocateOrOverflow(size)
            : model.region.allocate(size);
    Piece piece =
        new Piece(
            address, size, isWorking, address == 0 || model.region.overflowBytes() > overflowed);
    model.pieces.add(piece);
    return piece;
  }

  private void free(Model model, Piece piece) {
    actor.note("frees", piece.address);
    model.pieces.remove(piece);
    model.region.free(piece.address);
  }

  private void write(Model model, Piece piece, SimulatedStream stream) {
    if (!piece.hasOverflowed) {
      DeviceMemory memory = model.region.memory(piece.address);
      piece.contents = Plugins.contents(actor.random, piece.size);
      stream.launch(memory, 0, piece.size, null, piece.contents, "");
    }
  }

  private static void compare(Model model, Piece piece, SimulatedStream stream) {
    if (piece.contents != null) {
      stream.launch(
          model.region.memory(piece.address), 0, piece.size, piece.contents, null, model.region);
    }
  }

  /** The next reader is refused, or fails too. */
  private void failKernel(Model model) {
    SimulatedStream failing = actor.failures.newStream(model.node);
    try (Lease _ = acquire(model, Access.WRITE, failing)) {
      model.needsRewriting = true;
      failing.fail();
    }
    SimulatedStream reader = actor.failures.newStream(model.node);
    try (Lease _ = acquire(model, Access.READ, reader)) {
      actor.verdict.require(
          reader.isDoomed() || model.pieces.stream().allMatch(piece -> piece.hasOverflowed),
          "A region was read though its kernel had failed");
    } catch (DiscardedException e) {
      actor.verdict.require(model.wasDiscardable, "Nothing explains " + e);
    } catch (DeviceException e) {
      if (!String.valueOf(e.getMessage()).contains("was lost when work on the device failed")
          && !String.valueOf(e.getMessage()).contains(Faults.KERNEL_MARK)) {
        throw e;
      }
    }
  }

  /** Forgets the regions that a scope is about to close. */
  void forget(Actor.Home closing) {
    models.removeIf(model -> model.home.equals(closing));
  }

  void compareAndCloseAll() {
    for (Model model : models) {
      if (!model.needsRewriting) {
        actor.attempt(() -> lease(model, Access.READ));
      }
      model.region.close();
    }
    models.clear();
  }
}
