package dev.headroom;

import dev.headroom.api.DeviceInfo;
import dev.headroom.store.internal.Departure;
import dev.headroom.store.internal.TensorScope;
import java.time.Duration;
import java.util.Comparator;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Objects;

/** Carries out {@link Headroom#moveTo}. */
final class RuntimeMove {
  private record Outcome(List<MoveResult.Obstacle> obstacles) implements MoveResult {}

  private record Busy(String scope, String reason) implements MoveResult.Obstacle {
    @Override
    public String toString() {
      return "scope '%s': %s".formatted(scope, reason);
    }
  }

  private RuntimeMove() {}

  static MoveResult run(OpenRuntime from, Headroom target, Duration drainLimit) {
    if (!(target instanceof OpenRuntime to) || to.equals(from)) {
      throw new IllegalArgumentException(
          "Scopes can only move to another runtime that Headroom.builder() opened");
    }
    if (drainLimit.isNegative()) {
      throw new IllegalArgumentException("A drain limit is not negative: " + drainLimit);
    }
    from.lifecycle.lock();
    try {
      if (!to.lifecycle.tryLock()) {
        throw new IllegalStateException("The other runtime is closing, or is part of another move");
      }
      try {
        return move(from, to, drainLimit);
      } finally {
        to.lifecycle.unlock();
      }
    } finally {
      from.lifecycle.unlock();
    }
  }

  private static MoveResult move(OpenRuntime from, OpenRuntime to, Duration drainLimit) {
    if (from.isClosed()) {
      throw new IllegalStateException("The runtime is closed");
    }
    Departure departure =
        new Departure(
            from.store(),
            to.store(),
            ("The runtime on %s takes no new work, as its scopes are moving to one on %s."
                    + " Close its leases and buffers, then go on with Scope.store() and a new stream")
                .formatted(describe(from), describe(to)));
    Map<TensorScope, OwnedMemory> scopes = new LinkedHashMap<>();
    from.openScopes().forEach(owned -> scopes.put(owned.tensors, owned));
    List<TensorScope> moved =
        departure.move(
            List.copyOf(scopes.keySet()),
            scope -> Objects.requireNonNull(scopes.get(scope)).hasBuffers(),
            drainLimit);
    moved.forEach(scope -> Objects.requireNonNull(scopes.get(scope)).moveInto(to));
    List<MoveResult.Obstacle> obstacles =
        from.openScopes().stream()
            .<MoveResult.Obstacle>map(
                owned ->
                    new Busy(
                        owned.tensors.name(),
                        owned.hasBuffers()
                            ? "a buffer, plan, declaration, block pool or region is open"
                            : departure.whyBusy(owned.tensors)))
            .sorted(Comparator.comparing(MoveResult.Obstacle::scope))
            .toList();
    departure.vacateDevice();
    return new Outcome(obstacles);
  }

  private static String describe(Headroom runtime) {
    DeviceInfo info = runtime.device().info();
    return "%s (%s)".formatted(info.backend(), info.name());
  }
}
