package dev.headroom.store.admit;

import dev.headroom.api.OutOfBudgetException;
import dev.headroom.api.Tier;
import dev.headroom.order.Timeline;
import dev.headroom.pool.internal.Lending;
import dev.headroom.store.move.HostRoom;
import dev.headroom.store.move.Machinery;
import dev.headroom.store.move.Progress;
import dev.headroom.store.plan.DevicePlanner;
import dev.headroom.store.plan.Operation;
import dev.headroom.store.plan.Verdict;
import dev.headroom.store.table.Frame;
import dev.headroom.store.table.Frames;
import java.util.List;
import java.util.function.Predicate;
import java.util.function.Supplier;
import org.jspecify.annotations.Nullable;

/** Gives the pool device memory back, so that it can serve a request in another shape. */
final class Trading {
  private final Machinery with;
  private final Monitor monitor;
  private final DevicePlanner planner;
  private final Arenas arenas;
  private final Evictions evictions;
  private final Frames frames;
  private boolean isTrading;

  /** What has come back at the cost of others, though all would fit. */
  private long thrashedBytes;

  private int regroupings;

  Trading(
      Machinery with, Monitor monitor, DevicePlanner planner, Arenas arenas, Evictions evictions) {
    this.with = with;
    this.monitor = monitor;
    this.planner = planner;
    this.arenas = arenas;
    this.evictions = evictions;
    frames = with.table.frames();
  }

  /** Notes that a tensor which can grow has come back by pushing out others. */
  void noteDisplacing(long byteSize) {
    boolean allFits = with.table.usedBytes() <= with.lending.capacityBytes(false);
    thrashedBytes += allFits && frames.geometry().canSlice() ? byteSize : 0;
  }

  /** Tensors outgrow the arenas that were borrowed for them, so it trades those for one. */
  void regroupIfThrashing(Timeline stream) {
    // Ever more seldom, since it may not help.
    if (thrashedBytes == 0
        || thrashedBytes >> regroupings <= frames.space().totalBytes() / 2
        || frames.pinnedBytes() + frames.keptBytes() > 0) {
      return;
    }
    thrashedBytes = 0;
    regroupings = Math.min(regroupings + 1, Integer.SIZE);
    Lending.Loan loan =
        trade(() -> frames.hasMovable() ? () -> null : () -> with.lending.lendAll(stream));
    if (loan != null) {
      arenas.add(loan);
    }
  }

  private Verdict nextVictims(Predicate<Frame> mayLeave) {
    return with.lending.canRemap()
        ? planner.evictForRemapping(
            mayLeave, with.lending.granuleBytes(), with.lending::granulesOver)
        : planner.evictOne(null, mayLeave);
  }

  /** While one request is trading, no other borrows what it gives back. */
  boolean isUnderWay() {
    return isTrading;
  }

  /**
   * Gives back all free memory, and then that of more and more victims, until an attempt succeeds.
   *
   * @param attempts makes each attempt under the lock, which is then run without it
   */
  <T> @Nullable T trade(Supplier<Supplier<@Nullable T>> attempts) {
    while (isTrading) {
      with.await(Tier.DEVICE);
    }
    isTrading = true;
    try {
      HostRoom.Full full = null;
      for (int victims = 1; ; victims += 1 + victims / 2) {
        arenas.giveBack(_ -> true);
        boolean isAllItHas = arenas.freeBytes() == 0;
        T result = monitor.unlockedGet(attempts.get());
        if (result != null) {
          return result;
        }
        int evicted = 0;
        while (evicted < victims
            && nextVictims(full == null ? _ -> true : Frame::leavesForFree)
                instanceof Verdict.Ready(List<Operation> operations)) {
          Progress progress = evictions.carryOut(operations, true, _ -> true);
          if (progress == Progress.FULL) {
            full = new HostRoom.Full(evictions.stuckBytes());
          } else if (progress == Progress.MADE) {
            evicted += operations.size();
          } else {
            evictions.await(progress);
          }
        }
        if (evicted == 0 && isAllItHas && arenas.freeBytes() == 0) {
          with.journal.tried(OutOfBudgetException.Step.EVICTION, 0);
          if (with.filler.isLoading()) {
            with.await(Tier.DISK);
          } else if (full != null) {
            throw full;
          } else {
            return null;
          }
        }
      }
    } finally {
      isTrading = false;
      monitor.signal();
    }
  }
}
