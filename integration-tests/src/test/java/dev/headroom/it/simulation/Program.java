package dev.headroom.it.simulation;

import dev.headroom.DeviceGroup;
import java.time.Duration;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.Collections;
import java.util.List;
import java.util.Set;
import java.util.SplittableRandom;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.stream.Collectors;
import java.util.stream.Stream;

/** All that one seed stands for: devices, budgets, faults, threads, and their steps. */
final class Program {
  static final int STEPS = 1500;

  /** Far above any step, even on a crowded machine. */
  private static final Duration HANG = Duration.ofSeconds(20);

  private static final int STEPS_AFTER_LOSS = 60;

  final long seed;
  final Verdict verdict = new Verdict();
  final Faults faults;
  final Machine machine;
  final Plugins plugins;
  final int threads;
  final boolean discards;
  final boolean cycles;
  final List<Node> nodes = new ArrayList<>();

  /** Each step as often as its weight. Leaving some out lets the others reach rarer states. */
  final List<Actor.Step> menu = new ArrayList<>();

  final DeviceGroup group;
  private final List<Actor> actors = new ArrayList<>();
  private final AtomicInteger stepsAfterLoss = new AtomicInteger();
  private final long callsUntilLoss;

  Program(long seed) {
    this.seed = seed;
    SplittableRandom random = new SplittableRandom(seed);
    faults = new Faults(seed);
    machine = new Machine(seed, faults, verdict, (int) Node.pick(random, 1, 8, 64, 1000));
    plugins = new Plugins(machine);
    threads = (int) Node.pick(random, 1, 1, 1, 1, 2, 3);
    discards = random.nextInt(3) == 0;
    cycles = random.nextInt(5) == 0;
    callsUntilLoss = random.nextInt(6) == 0 ? random.nextInt(5 * STEPS) : Long.MAX_VALUE;
    boolean hasBuffers = random.nextInt(3) > 0;
    for (Actor.Step step : Actor.Step.values()) {
      boolean always = Set.of(Actor.Step.LEASE, Actor.Step.CREATE, Actor.Step.FREE).contains(step);
      boolean onBuffers =
          step == Actor.Step.ALLOCATE
              || step == Actor.Step.FREE
              || step == Actor.Step.SHARE
              || step == Actor.Step.USE_BUFFER
              || step == Actor.Step.COPY_BUFFER;
      if ((always || random.nextInt(5) > 0) && (hasBuffers || !onBuffers)) {
        menu.addAll(Collections.nCopies(step.weight, step));
      }
    }
    SimulatedDevice.Peers peers = List.of(SimulatedDevice.Peers.values()).get(random.nextInt(3));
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
    for (int before = -1; !main.join(HANG); before = stepsTaken()) {
      if (before == stepsTaken() || verdict.failure() != null) {
        verdict.fail("No step has ended in %d s.%s".formatted(HANG.toSeconds(), stacks()), null);
        return;
      }
    }
  }

  int stepsTaken() {
    return actors.stream().mapToInt(actor -> actor.stepsTaken.get()).sum();
  }

  boolean goesOn() {
    return verdict.failure() == null
        && (!machine.isLost() || stepsAfterLoss.incrementAndGet() < STEPS_AFTER_LOSS);
  }

  private Thread start(Runnable work) {
    return Thread.ofPlatform()
        .daemon()
        .name("headroom-simulation")
        .uncaughtExceptionHandler((_, thrown) -> verdict.fail("Nothing explains " + thrown, thrown))
        .start(work);
  }

  private void runAndFinish() {
    faults.arm(true);
    machine.loseAfter(callsUntilLoss);
    List<Thread> others =
        actors.stream().skip(1).map(actor -> start(() -> actor.run(STEPS / threads))).toList();
    actors.getFirst().run(STEPS / threads);
    for (Thread other : others) {
      try {
        other.join();
      } catch (InterruptedException e) {
        throw new AssertionError(e);
      }
    }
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
        if (machine.isLost() || model.wasDiscardable) {
          var _ = first.follow(first.tensors.compare(node, model.whole()), model).join();
        } else {
          first.tensors.compare(node, model.whole()).join();
        }
      }
    }
    if (!machine.isLost()) {
      actors.forEach(actor -> actor.buffers.compareAndFreeAll());
      group.synchronize();
      actors.forEach(Actor::closeScopes);
      nodes.forEach(Node::checkEmpty);
    }
  }

  private void close() {
    Actor first = actors.getFirst();
    first.attempt(group::close);
    nodes.forEach(node -> first.attempt(node.runtime::close));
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
