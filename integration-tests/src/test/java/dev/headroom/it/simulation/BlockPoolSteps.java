package dev.headroom.it.simulation;

import dev.headroom.api.DeviceException;
import dev.headroom.api.ElementType;
import dev.headroom.api.Shape;
import dev.headroom.paging.BlockLease;
import dev.headroom.paging.BlockPool;
import dev.headroom.paging.BlockSequence;
import java.lang.foreign.MemorySegment;
import java.util.ArrayList;
import java.util.List;
import java.util.SplittableRandom;
import java.util.stream.IntStream;

/** The steps on one thread's block pool, which shares the budgets with everything else. */
final class BlockPoolSteps {
  private static final int MOST_SEQUENCES = 6;
  private static final int SOUND = Integer.MAX_VALUE;

  private final Actor actor;
  private final List<Model> models = new ArrayList<>();

  /** Null while there is none. */
  private BlockPool pool;

  private Node node;
  private Actor.Home home;

  private static final class Model {
    final BlockSequence sequence;

    /** Never changed in place, since kernels and forks keep them. */
    final List<byte[]> blocks;

    /** The first block that a failed kernel was to write. */
    int lostFrom;

    Model(BlockSequence sequence, List<byte[]> blocks, int lostFrom) {
      this.sequence = sequence;
      this.blocks = new ArrayList<>(blocks);
      this.lostFrom = lostFrom;
    }
  }

  BlockPoolSteps(Actor actor) {
    this.actor = actor;
  }

  boolean isEmpty() {
    return pool == null;
  }

  void step() {
    // A pool's lease comes before those of tensors, or blocks might find no room to move.
    actor.leases.releaseAll();
    if (pool == null) {
      create();
      return;
    }
    int kind = actor.random.nextInt(40);
    Model model = actor.pick(models);
    actor.operate(kind, model.sequence, model.blocks.size());
    if (kind == 0) {
      compareAndClose();
    } else if (kind < 8) {
      fork(model);
    } else if (kind < 11) {
      truncate(model, actor.random.nextInt(model.blocks.size() + 1));
    } else if (model.lostFrom != SOUND) {
      requireLost(model);
    } else {
      lease(model, actor.pick(models), kind < 13 && actor.program.failsKernels);
    }
  }

  private void create() {
    node = actor.node;
    home = actor.home();
    Shape shape = Shape.of(Node.pick(actor.random, 24, 512, 1000, 2048));
    actor.operate();
    pool = home.scope.blockPool("pool", ElementType.UINT8, shape, actor.random.nextInt(1, 13));
    models.add(new Model(pool.newSequence(), List.of(), SOUND));
  }

  private void fork(Model model) {
    models.add(new Model(model.sequence.fork(), model.blocks, model.lostFrom));
    if (models.size() > MOST_SEQUENCES) {
      models.remove(actor.random.nextInt(models.size())).sequence.close();
    }
  }

  private void truncate(Model model, int size) {
    model.sequence.truncate(size);
    model.blocks.subList(size, model.blocks.size()).clear();
    model.lostFrom = size <= model.lostFrom ? SOUND : model.lostFrom;
  }

  private void lease(Model changed, Model other, boolean fails) {
    SplittableRandom random = actor.random;
    Model read = other.lostFrom == SOUND && random.nextInt(3) == 0 ? other : changed;
    int size = changed.blocks.size();
    int first = random.nextInt(size + 1);
    int updated = random.nextInt(Math.min(3, size - first + 1));
    int appended = size < pool.slotCount() * 2 / 3 + 1 ? random.nextInt(3) : 0;
    int[] written =
        IntStream.concat(
                IntStream.range(first, first + updated), IntStream.range(size, size + appended))
            .toArray();
    actor.note(read.sequence, first, updated, appended);
    SimulatedStream stream = fails ? actor.failures.newStream(node) : actor.stream(node);
    try (BlockLease lease =
        pool.lease(stream)
            .read(read.sequence)
            .update(changed.sequence, first, updated)
            .append(changed.sequence, appended)
            .acquire()) {
      IntStream.range(0, appended).forEach(_ -> changed.blocks.add(new byte[blockBytes()]));
      compare(lease, read);
      compare(lease, changed);
      for (int block : written) {
        changed.blocks.set(block, Plugins.contents(random, blockBytes()));
        long offset = (long) lease.slot(changed.sequence, block) * blockBytes();
        stream.launch(lease.slots(), offset, blockBytes(), null, changed.blocks.get(block), "");
      }
      if (fails) {
        changed.lostFrom = written.length == 0 ? SOUND : written[0];
        stream.fail();
      }
    } finally {
      actor.verdict.requireEqual(
          changed.sequence.size(), changed.blocks.size(), "A sequence's size");
    }
  }

  /** Enqueues kernels that find the host's slot numbers in the table, and the model in those. */
  private void compare(BlockLease lease, Model model) {
    SimulatedStream stream = (SimulatedStream) lease.stream();
    int[] slots =
        IntStream.range(0, model.blocks.size()).map(i -> lease.slot(model.sequence, i)).toArray();
    byte[] table = new byte[Integer.BYTES * slots.length];
    MemorySegment.ofArray(table).copyFrom(MemorySegment.ofArray(slots));
    stream.launch(lease.table(model.sequence), 0, table.length, table, null, "a table");
    for (int i = 0; i < slots.length; i++) {
      long offset = (long) slots[i] * blockBytes();
      stream.launch(lease.slots(), offset, blockBytes(), model.blocks.get(i), null, model.sequence);
    }
  }

  /** A reader is refused, or fails too. The blocks before the lost one stay good. */
  private void requireLost(Model model) {
    SimulatedStream stream = actor.failures.newStream(node);
    try (BlockLease _ = pool.lease(stream).read(model.sequence).acquire()) {
      actor.verdict.require(stream.isDoomed(), "A block was read though its kernel had failed");
    } catch (DeviceException e) {
      if (!String.valueOf(e.getMessage()).contains("was lost when work on the device failed")
          && !String.valueOf(e.getMessage()).contains(Faults.KERNEL_MARK)) {
        throw e;
      }
    }
    truncate(model, model.lostFrom);
  }

  private int blockBytes() {
    return (int) pool.blockBytes();
  }

  /** Forgets a pool that its scope is about to close. */
  void forget(Actor.Home closing) {
    if (closing.equals(home)) {
      pool = null;
      models.clear();
    }
  }

  void compareAndClose() {
    if (pool == null) {
      return;
    }
    for (Model model : models) {
      truncate(model, Math.min(model.lostFrom, model.blocks.size()));
      actor.attempt(
          () -> {
            try (BlockLease lease = pool.lease(actor.stream(node)).read(model.sequence).acquire()) {
              compare(lease, model);
            }
          });
      model.sequence.close();
    }
    actor.verdict.requireEqual(pool.statistics().usedSlots(), 0, "The slots used by no sequence");
    pool.close();
    forget(home);
  }
}
