package dev.headroom.it.simulation;

import dev.headroom.it.simulation.LeaseSteps.Access;
import dev.headroom.it.simulation.LeaseSteps.Wish;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.SplittableRandom;

/** A fixed pass of leases, which one thread makes over and over, so that the store replays it. */
final class PassSteps {
  private static final int CALM_PASSES = 8;
  private static final int STOPS_PER_CHANGE = 8;

  private final Actor actor;
  private final List<Stop> stops = new ArrayList<>();
  private final int[] sizes = new int[Node.SLOTS];
  private int position;

  private record Use(int slot, Access access, boolean isTail) {}

  /** A lease, and whether its first tensor is closed after it. */
  private record Stop(List<Use> uses, int scratchBytes, boolean closes) {}

  PassSteps(Actor actor) {
    this.actor = actor;
  }

  /** Whether nothing else may be done. The store plans only a pass that recurs undisturbed. */
  boolean isCalm() {
    return stops.isEmpty() || position / stops.size() % (2 * CALM_PASSES) < CALM_PASSES;
  }

  void next() {
    if (stops.isEmpty()) {
      compose(new SplittableRandom(actor.program.seed ^ actor.index));
    }
    if (!isCalm() && actor.random.nextInt(STOPS_PER_CHANGE) == 0 && changeUnplanned()) {
      return;
    }
    if (isCalm()) {
      // A lease that is held across others keeps a pass from being planned.
      actor.leases.releaseAll();
    }
    // Now and then a lease is left out.
    position += actor.random.nextInt(200) == 0 ? 2 : 1;
    Stop stop = stops.get(position % stops.size());
    stop.uses.forEach(use -> actor.tensors.create(use.slot, sizes[use.slot]));
    List<Wish> wishes = new ArrayList<>();
    for (Use use : stop.uses) {
      TensorModel model = actor.borrow(actor.node, use.slot, false);
      if (model != null) {
        int from = use.isTail ? (model.length() / 2) & -512 : 0;
        wishes.add(new Wish(use.access, model.part(from, model.length() - from)));
        actor.needs(model);
      }
    }
    actor.note(wishes);
    actor.leases.onDevice(actor.firstStream(), wishes, stop.scratchBytes);
    if (stop.closes) {
      actor.letGoOfAll();
      actor.tensors.close(stop.uses.getFirst().slot);
    }
  }

  /** On another stream, changes what the last lease only read, and so a plan takes to be clean. */
  private boolean changeUnplanned() {
    Use use = actor.pick(stops.get(position % stops.size()).uses);
    TensorModel model =
        use.access == Access.READ ? actor.borrow(actor.node, use.slot, false) : null;
    if (model != null) {
      List<Wish> wishes = List.of(new Wish(Access.UPDATE, model.whole()));
      actor.needs(model);
      actor.note(wishes);
      actor.leases.onDevice(actor.lastStream(), wishes, 0);
    }
    return model != null;
  }

  private void compose(SplittableRandom random) {
    Arrays.setAll(
        sizes, _ -> (int) Node.pick(random, 512, 700, 4096, 4096, 9000, 9000, 12_288, 16_384));
    int threads = actor.program.threads;
    for (int left = random.nextInt(5, 20); left > 0; left--) {
      List<Use> uses =
          random
              .ints(random.nextInt(1, 4), 0, Node.SLOTS / threads)
              .distinct()
              .mapToObj(
                  own ->
                      new Use(
                          own * threads + actor.index,
                          List.of(Access.READ, Access.UPDATE, Access.WRITE)
                              .get(random.nextInt(4) % 3),
                          random.nextInt(8) == 0))
              .toList();
      stops.add(new Stop(uses, random.nextInt(8) == 0 ? 3000 : 0, random.nextInt(8) == 0));
    }
  }
}
