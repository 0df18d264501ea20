package dev.headroom.it.simulation;

import dev.headroom.Scope;
import dev.headroom.api.Buffer;
import dev.headroom.pool.AllocationMode;
import dev.headroom.pool.DeclaredBuffers;
import dev.headroom.pool.Layout;
import dev.headroom.pool.Lifetime;
import dev.headroom.pool.StaticPlan;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.TreeMap;
import java.util.function.BiFunction;

/** The steps on one thread's static plan and declared buffers. */
final class PlanSteps {
  /** A step's requests. The lifetimes are not kept to, so places are often still occupied. */
  private static final List<Lifetime> STEP =
      List.of(
          new Lifetime(0, 2, 4096),
          new Lifetime(1, 3, 700),
          new Lifetime(2, 4, 3000),
          new Lifetime(3, 5, 700));

  private static final Map<Integer, Long> DECLARED_SIZES =
      new TreeMap<>(Map.of(0, 0L, 1, 700L, 2, 4096L));

  private final Actor actor;
  private final List<Buffer> declaredUses = new ArrayList<>();
  private Made<StaticPlan> plan;
  private Made<DeclaredBuffers<Integer>> declared;
  private int request;

  private record Made<T>(T it, Node node, Actor.Home home, SimulatedStream stream) {}

  PlanSteps(Actor actor) {
    this.actor = actor;
  }

  boolean isEmpty() {
    return plan == null && declared == null;
  }

  private <T> Made<T> make(BiFunction<Scope, SimulatedStream, T> maker) {
    Actor.Home home = actor.home();
    SimulatedStream stream = actor.stream(actor.node);
    actor.operate();
    return new Made<>(maker.apply(home.scope, stream), actor.node, home, stream);
  }

  private boolean shouldEnd(Made<?> made) {
    return !made.node.equals(actor.node) || made.stream.isClosed() || actor.random.nextInt(24) == 0;
  }

  void plan() {
    if (plan == null) {
      request = 0;
      plan =
          make(
              (scope, stream) ->
                  actor.random.nextBoolean()
                      ? scope.recordPlan(Duration.ZERO, stream)
                      : scope.plan(Layout.solve(STEP, actor.node.device, Duration.ZERO), stream));
    } else if (shouldEnd(plan)) {
      closePlan();
    } else if (request == STEP.size()) {
      request = 0;
      actor.operate();
      plan.it.nextStep();
    } else if (!actor.buffers.isFull()) {
      long size = actor.random.nextInt(8) == 0 ? 512 : STEP.get(request++).byteSize();
      SimulatedStream stream = actor.stream(actor.node);
      boolean zeroed = actor.random.nextBoolean();
      actor.operate(size, zeroed);
      Buffer buffer = zeroed ? plan.it.zeroedBuffer(size, stream) : plan.it.buffer(size, stream);
      actor.buffers.adopt(buffer, plan.home, stream, zeroed);
    }
  }

  void declared() {
    if (declared == null) {
      AllocationMode mode = actor.pick(List.of(AllocationMode.values()));
      actor.note(mode);
      declared = make((scope, stream) -> scope.declare(DECLARED_SIZES, mode, stream));
    } else if (shouldEnd(declared)) {
      closeDeclared();
    } else if (actor.random.nextInt(6) == 0) {
      forgetUses();
      actor.operate();
      declared.it.releaseAll();
    } else if (!actor.buffers.isFull()) {
      actor.operate();
      Buffer use = declared.it.get(actor.random.nextInt(DECLARED_SIZES.size()));
      if (!actor.buffers.holds(use)) {
        declaredUses.add(use);
        actor.buffers.adopt(use, declared.home, declared.stream, true);
      }
    }
  }

  private void forgetUses() {
    actor.buffers.forget(declaredUses);
    declaredUses.clear();
  }

  /** Its open buffers stay valid. */
  private void closePlan() {
    StaticPlan closing = plan.it;
    plan = null;
    actor.operate();
    closing.close();
  }

  private void closeDeclared() {
    DeclaredBuffers<Integer> closing = declared.it;
    declared = null;
    forgetUses();
    actor.operate();
    closing.close();
  }

  /** Forgets what a scope is about to close. */
  void forget(Actor.Home home) {
    plan = plan != null && plan.home.equals(home) ? null : plan;
    declared = declared != null && declared.home.equals(home) ? null : declared;
  }

  void closeAll() {
    if (plan != null) {
      closePlan();
    }
    if (declared != null) {
      closeDeclared();
    }
  }
}
