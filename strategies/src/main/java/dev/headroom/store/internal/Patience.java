package dev.headroom.store.internal;

import dev.headroom.telemetry.internal.DeferredLog;
import dev.headroom.telemetry.internal.Threads;
import java.util.List;
import java.util.concurrent.TimeUnit;
import java.util.function.Predicate;

/**
 * How much longer a request may wait for other leases, and its warning if that takes long. Under
 * the lock.
 */
final class Patience {
  private static final System.Logger LOG = DeferredLog.of(Patience.class);

  /** A lease that was never closed would block others for ever, and nothing would say why. */
  private static final long LONG_WAIT_NANOS = 60_000_000_000L;

  /** The same, once the thread that acquired it has ended. Another may still close it. */
  static final long ORPHAN_WAIT_NANOS = 1_000_000_000;

  final Lines.Place place;
  long nanos;
  long waitedNanos;
  private boolean hasWarned;

  Patience(Monitor monitor, long nanos) {
    place = monitor.lines.new Place();
    this.nanos = nanos;
  }

  void warnIfStuck(List<Grant> open, Predicate<Grant> inTheWay) {
    if (hasWarned || waitedNanos < ORPHAN_WAIT_NANOS) {
      return;
    }
    List<Grant> others = open.stream().filter(inTheWay).filter(grant -> !grant.preparing).toList();
    if (others.stream()
        .anyMatch(grant -> waitedNanos >= LONG_WAIT_NANOS || !grant.holder.isAlive())) {
      hasWarned = true;
      LOG.log(
          System.Logger.Level.WARNING,
          "Thread '%s' has waited %d s for leases to be closed: %s"
              .formatted(
                  Threads.nameOf(Thread.currentThread()),
                  TimeUnit.NANOSECONDS.toSeconds(waitedNanos),
                  String.join("; ", LeaseHolders.describe(others))));
    }
  }
}
