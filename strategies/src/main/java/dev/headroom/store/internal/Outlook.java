package dev.headroom.store.internal;

import dev.headroom.pool.internal.Timeline;
import dev.headroom.store.EvictionPolicy;
import java.util.List;
import java.util.Objects;
import org.jspecify.annotations.Nullable;

/**
 * Asks the eviction policy what lies ahead. While everything fits, leases are only noted in a ring,
 * and the policy hears of them when memory first runs short. Under the lock.
 */
final class Outlook {
  /** How many leases are kept for the policy, and how long it stays informed after a shortage. */
  private static final int BACKLOG = 1 << 14;

  private final EvictionPolicy.Forecast forecast;
  private final DeviceTier device;
  private final @Nullable Noted[] backlog = new Noted[BACKLOG];
  private long noted;
  private long told;
  private long awakeUntil = -1;

  private record Noted(Timeline sequence, List<EvictionPolicy.Use> uses) {}

  Outlook(EvictionPolicy policy, DeviceTier device) {
    forecast = policy.newForecast();
    this.device = device;
  }

  /** Whether memory has run short lately, or an order was declared. */
  boolean isAwake() {
    return device.now <= awakeUntil;
  }

  void wake() {
    awakeUntil = device.now + BACKLOG;
  }

  void leased(Timeline sequence, List<EvictionPolicy.Use> uses) {
    backlog[(int) (noted++ % BACKLOG)] = new Noted(sequence, uses);
  }

  void declared(Timeline sequence, List<List<EvictionPolicy.Use>> leases) {
    wake();
    informed().declared(sequence, leases);
  }

  /** The leases before a window is needed. An idle one is taken to stay idle for as long again. */
  long distance(Window window) {
    long distance = distance(window.item);
    return distance >= 0 ? distance : device.now - window.usedAt;
  }

  long distance(Object item) {
    return informed().distance(item);
  }

  List<EvictionPolicy.Use> upcoming(Timeline sequence, int skip) {
    return informed().upcoming(sequence, skip);
  }

  private EvictionPolicy.Forecast informed() {
    told = Math.max(told, noted - BACKLOG);
    while (told < noted) {
      int index = (int) (told++ % BACKLOG);
      Noted lease = Objects.requireNonNull(backlog[index]);
      backlog[index] = null;
      forecast.leased(lease.sequence(), lease.uses());
    }
    return forecast;
  }
}
