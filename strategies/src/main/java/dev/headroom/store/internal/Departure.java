package dev.headroom.store.internal;

import dev.headroom.telemetry.internal.DeferredLog;
import java.time.Duration;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.TimeUnit;
import java.util.function.Predicate;

/**
 * Moves idle scopes from one store to another, so that the user's handles stay valid.
 *
 * <p>The first store refuses new work, so a scope that is once idle stays so. Its tensors are
 * copied into {@link Replica}s in the second store, which changes nothing if it fails. Then, under
 * both locks, each tensor and its replica change places, and the replica is freed where the tensor
 * was. One thread uses a departure, and neither store closes or departs otherwise meanwhile.
 */
public final class Departure {
  private static final System.Logger LOG = DeferredLog.of(Departure.class);

  private final TensorStore from;
  private final TensorStore to;
  private final Monitor monitor;
  private final boolean wasRefusing;

  /** A scope, the one that holds its replicas, and those. */
  private record Load(TensorScope scope, TensorScope shadow, List<Replica> replicas) {}

  /** Makes the first store refuse new work, with this message. */
  public Departure(TensorStore from, TensorStore to, String refusal) {
    this.from = from;
    this.to = to;
    monitor = from.with.tiers.monitor;
    to.requireOpen();
    try (var _ = monitor.enter()) {
      wasRefusing = from.with.admission.isRefusing();
      from.with.admission.refuse(refusal);
    }
  }

  /**
   * Waits until all the scopes are idle or the time is up, and moves those that are.
   *
   * @param hasBuffers whether a scope holds memory that cannot move
   * @return the scopes that moved
   */
  public List<TensorScope> move(
      List<TensorScope> scopes, Predicate<TensorScope> hasBuffers, Duration drainLimit) {
    long start = System.nanoTime();
    long limit = TimeUnit.NANOSECONDS.convert(drainLimit);
    while (System.nanoTime() - start < limit
        && scopes.stream().anyMatch(scope -> hasBuffers.test(scope) || isBusy(scope))) {
      Monitor.pause();
    }
    List<Load> loads = new ArrayList<>();
    CompletableFuture<Void> done = new CompletableFuture<>();
    boolean exchanged = false;
    try {
      scopes.stream().filter(hasBuffers.negate()).forEach(scope -> freeze(scope, done, loads));
      for (Load load : loads) {
        for (Entry entry : load.scope().entries()) {
          load.replicas().add(Replica.of(entry, load.shadow()));
        }
      }
      while (!tryExchange(loads)) {
        Monitor.pause();
      }
      exchanged = true;
    } catch (RuntimeException | Error e) {
      if (wasRefusing) {
        from.retire(
            "The runtime takes no new work on its device, and its scopes could not move. "
                + e.getMessage());
      }
      throw e;
    } finally {
      loads.forEach(load -> tidy(() -> freeReplicas(load)));
      // Even after an earlier move, as what stays must be readable until there is room for it.
      if (!exchanged) {
        try (var _ = monitor.enter()) {
          from.with.admission.refuse(null);
        }
      }
      done.complete(null);
    }
    return loads.stream().map(Load::scope).toList();
  }

  /** Takes what stayed behind off the device, as far as it is not leased and has a place to go. */
  public void vacateDevice() {
    DeviceTier device = from.with.tiers.device;
    tidy(
        () -> {
          try (var _ = monitor.enter()) {
            device.windows().forEach(from.with.evictor::evictNow);
          }
        });
    tidy(device.pool::clear);
  }

  /** A failure after the exchange must not look like a move that changed nothing. */
  private static void tidy(Runnable step) {
    try {
      step.run();
    } catch (RuntimeException e) {
      LOG.log(System.Logger.Level.DEBUG, "Some memory is held until its runtime closes", e);
    }
  }

  /** Says what keeps a scope's tensors from moving. */
  public String whyBusy(TensorScope scope) {
    try (var _ = monitor.enter()) {
      return from.with
          .admission
          .describeLease(entry -> entry.scope == scope)
          .orElse("a lease or copy was under way");
    }
  }

  private boolean isBusy(TensorScope scope) {
    try (var _ = monitor.enter()) {
      Set<Entry> entries = scope.entries();
      return scope.unsettledEntries > entries.size() || entries.stream().anyMatch(Entry::isClaimed);
    }
  }

  private void freeze(TensorScope scope, CompletableFuture<Void> until, List<Load> loads) {
    try (var _ = monitor.enter()) {
      if (!isBusy(scope) && scope.freeze(until)) {
        TensorScope shadow = new TensorScope(to, to.with, scope.name(), null);
        shadow.deviceLimit = scope.deviceLimit;
        loads.add(new Load(scope, shadow, new ArrayList<>()));
      }
    }
  }

  /** False while a worker still uses a stand-in, whose scope must be in the worker's store. */
  private boolean tryExchange(List<Load> loads) {
    try (var _ = monitor.enter();
        var _ = to.with.tiers.monitor.enter()) {
      Map<TensorScope, TensorScope> partners = new HashMap<>();
      for (Load load : loads) {
        int count = load.replicas().size();
        if (load.scope().unsettledEntries > count || load.shadow().unsettledEntries > count) {
          return false;
        }
        partners.put(load.scope(), load.shadow());
        partners.put(load.shadow(), load.scope());
      }
      for (TensorStore store : List.of(from, to)) {
        for (Window window : store.with.tiers.device.windows()) {
          window.scope = partners.getOrDefault(window.scope, window.scope);
        }
      }
      Set<Entry> moving = new HashSet<>();
      loads.forEach(load -> moving.addAll(load.scope().entries()));
      Entry.separateGroups(moving);
      for (Load load : loads) {
        load.replicas().forEach(Replica::changePlaces);
        load.scope().changePlaces(load.shadow());
      }
      return true;
    }
  }

  private static void freeReplicas(Load load) {
    load.replicas().forEach(Replica::free);
    try (var _ = load.shadow().store.with.tiers.monitor.enter()) {
      load.shadow().awaitSettled();
    }
  }
}
