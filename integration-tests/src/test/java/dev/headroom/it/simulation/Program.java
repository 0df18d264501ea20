package dev.headroom.it.simulation;

import dev.headroom.DeviceGroup;
import dev.headroom.MoveResult;
import java.time.Duration;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.Collections;
import java.util.List;
import java.util.Set;
import java.util.SplittableRandom;
import java.util.concurrent.atomic.AtomicBoolean;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.stream.Collectors;
import java.util.stream.Stream;

/** All that one seed stands for: devices, budgets, faults, threads, and their steps. */
final class Program {
  static final int OPERATIONS = 1500;
  static final String THREAD_NAME = "headroom-simulation-";

  /** Far above any step, even on a crowded machine. */
  private static final Duration HANG = Duration.ofSeconds(20);

  private static final int STEPS_AFTER_LOSS = 60;

  /** After one of these, the store may never plan a pass again. */
  private static final Set<Actor.Step> OBSTACLES_TO_PLANS =
      Set.of(Actor.Step.MARK, Actor.Step.SCOPE, Actor.Step.DECLARE_ORDER);

  private static final List<Actor.Step> UPSETS =
      List.of(
          Actor.Step.LEASE,
          Actor.Step.HOST_LEASE,
          Actor.Step.COPY_IN,
          Actor.Step.TRUNCATE,
          Actor.Step.TRUNCATE,
          Actor.Step.TRUNCATE,
          Actor.Step.MOVE,
          Actor.Step.DISCARD,
          Actor.Step.APPEND,
          Actor.Step.FORK,
          Actor.Step.CLOSE);

  final long seed;
  final Verdict verdict = new Verdict();
  final Faults faults;
  final Machine machine;
  final Plugins plugins;
  final int threads;
  final boolean discards;
  final boolean cycles;

  /** Whether most steps follow a fixed pass, from which all the others depart. */
  final boolean repeats;

  /**
   * Whether a step often takes the tensor of the step before, which workers may still be moving.
   */
  final boolean lingers;

  final boolean failsKernels;
  final int blocksInEight;
  final boolean hasFiles;
  final List<Node> nodes = new ArrayList<>();
  final List<Actor> actors = new ArrayList<>();

  /** Each step as often as its weight. Leaving some out lets the others reach rarer states. */
  final List<Actor.Step> menu = new ArrayList<>();

  /** Those of its steps that take a tensor's bytes away from under a worker. */
  final List<Actor.Step> upsets;

  /** Replaced by a move, while no thread takes steps. */
  DeviceGroup group;

  private final SimulatedDevice.Peers peers;
  private final AtomicInteger stepsAfterLoss = new AtomicInteger();
  private final long callsUntilLoss;

  Program(long seed) {
    this.seed = seed;
    SplittableRandom random = new SplittableRandom(seed);
    faults = new Faults(seed);
    machine = new Machine(seed, faults, verdict, (int) Node.pick(random, 1, 8, 64, 1000));
    plugins = new Plugins(machine);
    repeats = random.nextInt(4) == 0;
    boolean invitesPlans = repeats && random.nextInt(3) > 0;
    threads = invitesPlans ? 1 : (int) Node.pick(random, 1, 1, 1, 1, 2, 3);
    discards = random.nextInt(3) == 0;
    cycles = random.nextInt(5) == 0;
    callsUntilLoss = random.nextInt(6) == 0 ? random.nextInt(5 * OPERATIONS) : Long.MAX_VALUE;
    boolean hasBuffers = random.nextInt(3) > 0;
    lingers = !repeats && !cycles && random.nextInt(4) > 0;
    failsKernels = random.nextInt(4) == 0;
    blocksInEight = (int) Node.pick(random, 0, 0, 3, 7);
    hasFiles = random.nextInt(3) == 0;
    boolean hasCaches = random.nextBoolean() && !repeats;
    for (Actor.Step step : Actor.Step.values()) {
      boolean always = Set.of(Actor.Step.LEASE, Actor.Step.CREATE, Actor.Step.FREE).contains(step);
      boolean onBuffers =
          step == Actor.Step.ALLOCATE
              || step == Actor.Step.FREE
              || step == Actor.Step.SHARE
              || step == Actor.Step.USE_BUFFER
              || step == Actor.Step.COPY_BUFFER
              || step == Actor.Step.PLAN
              || step == Actor.Step.DECLARED;
      if ((always || random.nextInt(5) > (repeats ? 1 : 0))
          && (hasBuffers || !onBuffers)
          && (hasCaches
              || !Set.of(Actor.Step.GROWABLE, Actor.Step.APPEND, Actor.Step.FORK).contains(step))
          && ((hasCaches && hasBuffers) || step != Actor.Step.BLOCK_POOL)
          && !(invitesPlans && OBSTACLES_TO_PLANS.contains(step))
          && (hasFiles || step != Actor.Step.FLUSH)
          && (failsKernels || step != Actor.Step.FAIL_KERNEL)) {
        menu.addAll(Collections.nCopies(step.weight, step));
      }
    }
    if (repeats) {
      menu.addAll(
          Collections.nCopies(menu.size() * (int) Node.pick(random, 4, 10, 25), Actor.Step.REPEAT));
    }
    upsets = UPSETS.stream().filter(menu::contains).toList();
    peers = List.of(SimulatedDevice.Peers.values()).get(random.nextInt(3));
    for (long left = Node.pick(random, 1, 1, 2, 3); left > 0; left--) {
      nodes.add(new Node(this, nodes.size(), peers, random));
    }
    group = DeviceGroup.of(nodes.stream().map(node -> node.runtime).toList());
    while (actors.size() < threads) {
      actors.add(new Actor(this, actors.size()));
    }
  }

  /** Runs it on threads of its own, and leaves the outcome in its verdict. */
  void run() throws InterruptedException {
    Thread main = start(this::runAndFinish);
    for (int before = -1; !main.join(HANG); before = operations()) {
      if (before == operations() || verdict.failure() != null) {
        verdict.fail(
            "No operation has ended in %d s.%s".formatted(HANG.toSeconds(), stacks()), null);
        return;
      }
    }
  }

  int operations() {
    return actors.stream().mapToInt(actor -> actor.operations.get()).sum();
  }

  boolean goesOn() {
    return verdict.failure() == null
        && (!machine.isLost() || stepsAfterLoss.incrementAndGet() < STEPS_AFTER_LOSS);
  }

  private Thread start(Runnable work) {
    return Thread.ofPlatform()
        .daemon()
        .name(THREAD_NAME + seed)
        .uncaughtExceptionHandler((_, thrown) -> verdict.fail("Nothing explains " + thrown, thrown))
        .start(work);
  }

  private void runUntil(int operations) {
    List<Thread> others =
        actors.stream().skip(1).map(actor -> start(() -> actor.run(operations / threads))).toList();
    actors.getFirst().run(operations / threads);
    for (Thread other : others) {
      try {
        other.join();
      } catch (InterruptedException e) {
        throw new AssertionError(e);
      }
    }
  }

  /** Moves the first device's scopes to a new runtime, while calls fail. All move, or none. */
  private void move() {
    Actor first = actors.getFirst();
    Node from = nodes.getFirst();
    faults.arm(false);
    actors.forEach(actor -> actor.buffers.compareAndFreeAll());
    group.close();
    Node to = new Node(this, nodes.size(), peers, new SplittableRandom(seed + 1));
    AtomicBoolean moved = new AtomicBoolean();
    first.note("moves to", to);
    faults.arm(true);
    first.attemptPerhapsInterrupted(
        () -> {
          MoveResult result = from.runtime.moveTo(to.runtime, HANG);
          verdict.require(result.isComplete(), "Idle scopes stay behind: " + result);
          moved.set(true);
        });
    faults.arm(false);
    if (moved.get()) {
      for (int slot = 0; slot < Node.SLOTS; slot++) {
        to.slots.set(slot, from.slots.getAndSet(slot, null));
      }
      actors.forEach(actor -> actor.follow(from, to));
      nodes.set(0, to);
    }
    Node unused = moved.get() ? from : to;
    unused.checkStoresNothing();
    unused.runtime.close();
    unused.checkClosed();
    group = DeviceGroup.of(nodes.stream().map(node -> node.runtime).toList());
    faults.arm(true);
  }

  private void runAndFinish() {
    faults.arm(true);
    machine.loseAfter(callsUntilLoss);
    if (seed % 3 == 0 && callsUntilLoss == Long.MAX_VALUE) {
      runUntil(OPERATIONS / 2);
      if (goesOn()) {
        move();
      }
    }
    runUntil(OPERATIONS);
    // Some runtimes are closed as they are: full, with work under way and calls failing.
    boolean abrupt = seed % 4 == 0;
    faults.arm(abrupt);
    machine.loseAfter(Long.MAX_VALUE);
    if (verdict.failure() == null && !abrupt) {
      compareAll();
    }
    if (verdict.failure() == null) {
      close();
    }
  }

  /** With no more faults, every byte must be there, and all memory must come back. */
  private void compareAll() {
    Actor first = actors.getFirst();
    for (Node node : nodes) {
      for (TensorModel model : node.tensors()) {
        if (machine.isLost() || model.wasDiscardable || model.metFailedKernel) {
          var _ = first.follow(first.tensors.compare(node, model.whole()), model).join();
        } else {
          first.tensors.compare(node, model.whole()).join();
        }
      }
    }
    if (!machine.isLost()) {
      actors.forEach(actor -> actor.buffers.compareAndFreeAll());
      first.synchronizeAll();
      actors.forEach(Actor::closeScopes);
      nodes.forEach(Node::checkEmpty);
    }
  }

  private void close() {
    Actor first = actors.getFirst();
    for (Node node : nodes) {
      node.tensors().stream()
          .filter(model -> model.file != null)
          .forEach(model -> first.arrays.close(node, model));
    }
    first.attempt(group::close);
    nodes.forEach(node -> first.attempt(node.runtime::close));
    faults.arm(false);
    actors.forEach(Actor::closeStreams);
    nodes.forEach(Node::checkClosed);
  }

  private static String stacks() {
    StringBuilder text = new StringBuilder();
    Thread.getAllStackTraces()
        .forEach(
            (thread, frames) -> {
              if (Arrays.stream(frames)
                  .anyMatch(frame -> frame.getClassName().startsWith("dev.headroom"))) {
                text.append("\n").append(thread.getName());
                Arrays.stream(frames)
                    .limit(24)
                    .forEach(frame -> text.append("\n    at ").append(frame));
              }
            });
    return text.toString();
  }

  @Override
  public String toString() {
    return Stream.of(
            List.of(faults, machine.isLost() ? "the devices are lost" : "the devices work"),
            nodes,
            actors)
        .flatMap(List::stream)
        .map(part -> "  " + part)
        .collect(Collectors.joining("\n"));
  }
}
