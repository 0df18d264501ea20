package dev.headroom.store.internal;

import dev.headroom.api.OutOfBudgetException;
import dev.headroom.api.OutOfBudgetException.Step;
import dev.headroom.api.Tier;
import java.util.ArrayList;
import java.util.Collections;
import java.util.Comparator;
import java.util.Iterator;
import java.util.List;
import java.util.function.Predicate;
import org.jspecify.annotations.Nullable;

/** Chooses which windows leave the device, and takes them off. Under the lock. */
final class Evictor {
  /**
   * How many windows from each end of the order of use are weighed. LRU wants the oldest, and a
   * sweep the newest, so a choice costs the same however many there are.
   */
  private static final int CANDIDATES_PER_END = 128;

  /**
   * Memory that is being filled or emptied holds nothing useful, so each byte of it is a byte more
   * to move in every pass. This caps that at a share of what must move anyway.
   */
  private static final int OVERFLOW_PER_SLACK_BYTE = 16;

  private static final double MOST_SLACK_OF_BUDGET = 0.35;

  /** How often the next victims are looked for, while as much as the slack is evicted. */
  private static final int CLEANINGS_PER_SLACK = 8;

  private static final Comparator<Window> FURTHEST_FIRST =
      (one, other) -> Long.compare(other.distance, one.distance);
  private static final Comparator<Window> FREE_SOONEST_FIRST =
      (one, other) ->
          leavesForFree(one) == leavesForFree(other)
              ? Long.compare(one.busyAt, other.busyAt)
              : Boolean.compare(leavesForFree(other), leavesForFree(one));

  private final Tiers tiers;
  private final DeviceTier device;
  private final Outlook outlook;
  private long evictedSinceCleaning;

  Evictor(Tiers tiers, Outlook outlook) {
    this.tiers = tiers;
    device = tiers.device;
    this.outlook = outlook;
  }

  /** How many bytes may be on their way in ahead of need, and as many on their way out. */
  long slackBytes() {
    long budget = device.pool.usableBudgetBytes();
    double overflow = Math.max(0, tiers.storages.tensorBytes - budget);
    // The less of the whole that fits, the less is lost by keeping fewer tensors in place.
    double slack = overflow / OVERFLOW_PER_SLACK_BYTE * overflow / (overflow + budget + 1);
    return (long) Math.max(1, Math.min(slack, budget * MOST_SLACK_OF_BUDGET));
  }

  /** Evicts windows one at a time, best first. */
  final class Round {
    private final Predicate<Window> eligible;
    private final boolean needed;
    private Iterator<Window> victims = Collections.emptyIterator();
    private long rankedAtWait = -1;

    /** The size of the last victim for which the tiers below had no room. */
    long refusedBytes;

    private @Nullable Window lastVictim;

    private Round(Predicate<Window> eligible, boolean needed) {
      this.eligible = eligible.and(window -> !window.dropped && window.isMovable());
      this.needed = needed;
    }

    Progress evictNext() {
      outlook.wake();
      if (rankedAtWait == tiers.monitor.waitCount()) {
        Progress progress = evictFirstOf(victims);
        if (progress == Progress.MADE || progress == Progress.PENDING) {
          return progress;
        }
      }
      rankedAtWait = tiers.monitor.waitCount();
      victims = rank(eligible).iterator();
      Progress progress = evictFirstOf(victims);
      if (progress == Progress.NO_ROOM_BELOW
          && evictFirstOf(rank(eligible.and(Evictor::leavesForFree)).iterator()) == Progress.MADE) {
        return Progress.MADE;
      }
      boolean stuck = progress == Progress.EXHAUSTED || progress == Progress.NO_ROOM_BELOW;
      return stuck && device.workerPins > 0 ? Progress.PENDING : progress;
    }

    private Progress evictFirstOf(Iterator<Window> windows) {
      while (windows.hasNext()) {
        Window window = windows.next();
        if (eligible.test(window)) {
          Progress progress = evict(window, needed);
          refusedBytes = window.span.length();
          lastVictim = window;
          if (progress == Progress.MADE) {
            evictedSinceCleaning += window.span.length();
            evictGroup(window.storage, eligible);
          }
          return progress;
        }
      }
      return Progress.EXHAUSTED;
    }

    /**
     * Evicts one window, waiting for the disk if need be.
     *
     * @return false if none is left
     * @throws OutOfBudgetException if the tiers below are full
     */
    boolean evictOrWait() {
      switch (evictNext()) {
        case MADE -> {}
        case PENDING -> awaitRoomFor(lastVictim);
        case NO_ROOM_BELOW -> throw tiers.hostRoom.shortage(refusedBytes);
        case EXHAUSTED -> {
          tiers.recorder.efforts.tried(Step.EVICTION, 0);
          return false;
        }
      }
      return true;
    }
  }

  /**
   * Starts a series of evictions.
   *
   * @param needed false for a prefetch, which never blocks
   */
  Round round(Predicate<Window> eligible, boolean needed) {
    return new Round(eligible, needed);
  }

  /** Evicts a window that the user named, waiting for loads and the disk. False if it is leased. */
  boolean evictNow(Window window) {
    while (!window.dropped) {
      if (window.pins > 0 && window.loading.isEmpty()) {
        return false;
      }
      switch (window.pins > 0 ? Progress.PENDING : evict(window, true)) {
        case MADE -> evictGroup(window.storage, Window::isMovable);
        case PENDING -> awaitRoomFor(window);
        case NO_ROOM_BELOW, EXHAUSTED -> throw tiers.hostRoom.shortage(window.span.length());
      }
    }
    return true;
  }

  /**
   * Keeps what was written back meanwhile, or two threads could undo each other's work for ever.
   */
  private void awaitRoomFor(@Nullable Window victim) {
    if (victim == null) {
      tiers.monitor.awaitWorkers(tiers.pages.host);
      return;
    }
    victim.evictors++;
    try {
      tiers.monitor.awaitWorkers(tiers.pages.host);
    } finally {
      victim.evictors--;
    }
  }

  /** Under pressure, starts writing back the next victims, so that no one waits for them later. */
  void cleanAhead() {
    if (evictedSinceCleaning < slackBytes() / CLEANINGS_PER_SLACK || evictedSinceCleaning == 0) {
      return;
    }
    evictedSinceCleaning = 0;
    List<Window> victims = rank(Window::isMovable);
    for (Window window : victims.subList(0, countWithinSlack(victims))) {
      if (!leavesForFree(window) && !cleanEarly(window, window.span)) {
        return;
      }
    }
  }

  /** Starts a write-back that no one is waiting for. False if the host has no room now. */
  boolean cleanEarly(Window window, Span span) {
    window.busyAt = device.now;
    return tiers.writeBack.clean(window, span, false) == Progress.MADE;
  }

  private Progress evict(Window window, boolean needed) {
    if (window.storage.marks.discardable()) {
      window.loseDirtyBytes();
    } else if (!window.dirty.isEmpty()) {
      Progress progress = tiers.writeBack.clean(window, window.span, needed);
      if (progress != Progress.MADE) {
        return progress;
      }
    }
    device.counters.evictions++;
    tiers.recorder.evicted(
        Tier.DEVICE, window.storage.subject, window.span.start(), window.byteSize);
    tiers.recorder.efforts.tried(Step.EVICTION, window.byteSize);
    device.drop(window);
    return Progress.MADE;
  }

  private void evictGroup(Storage evicted, Predicate<Window> eligible) {
    for (Entry entry : evicted.entries) {
      for (StoredTensor mate : entry.group.values()) {
        if (mate.entry.storage != evicted) {
          mate.entry.storage.windows.all().stream().filter(eligible).forEach(w -> evict(w, false));
        }
      }
    }
  }

  /** The eligible windows of the lowest priority that has any, best victim first. */
  private List<Window> rank(Predicate<Window> eligible) {
    for (Residency residency : device.residencies()) {
      List<Window> victims = residency.ends(eligible, CANDIDATES_PER_END);
      if (!victims.isEmpty()) {
        victims.forEach(window -> window.distance = outlook.distance(window));
        victims.sort(FURTHEST_FIRST);
        // Among those about to go anyway, the one whose memory is free soonest goes first.
        victims.subList(0, countWithinSlack(victims)).sort(FREE_SOONEST_FIRST);
        return victims;
      }
    }
    return new ArrayList<>();
  }

  private int countWithinSlack(List<Window> victims) {
    long left = slackBytes();
    int count = 0;
    while (count < victims.size() && left > 0) {
      left -= victims.get(count++).span.length();
    }
    return count;
  }

  private static boolean leavesForFree(Window window) {
    return window.dirty.isEmpty() || window.storage.marks.discardable();
  }
}
