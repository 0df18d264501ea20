package dev.headroom.store.plan;

import dev.headroom.order.Fence;
import dev.headroom.space.Slot;
import dev.headroom.space.Space;
import dev.headroom.space.Span;
import dev.headroom.store.EvictionPolicy;
import dev.headroom.store.forecast.Prospects;
import dev.headroom.store.table.Frame;
import dev.headroom.store.table.Frames;
import dev.headroom.store.table.Owner;
import java.util.ArrayList;
import java.util.Collection;
import java.util.Comparator;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.TreeMap;
import java.util.function.Function;
import java.util.function.Predicate;
import java.util.function.ToDoubleFunction;
import org.jspecify.annotations.Nullable;

/** Decides where on the device a range goes, and what makes way for it. */
public final class DevicePlanner {
  /** How many of the largest free slots a window is sought around. */
  private static final int FREE_SEEDS = 3;

  /** A driver call takes about as long as copying this much does. */
  private static final double CALL_BYTES = 256 << 10;

  /** Evicting what is needed sooner costs in proportion, up to this many times its size. */
  private static final double MOST_REGRET = 16;

  /** What evicting a byte costs even if it is the best victim, so that free memory comes first. */
  private static final double LEAST_COST = 0.05;

  /** What a wait for the work on a victim costs, against moving as many bytes. */
  private static final double STALL_COST = 0.5;

  private static final double STRANGER_COST = 1e15;

  /** Above any sum of other costs, and below that one whatever the rounding. */
  private static final double BEHIND_A_STRANGER = STRANGER_COST / 2;

  private final Frames frames;
  private final Prospects prospects;

  public DevicePlanner(Frames frames, Prospects prospects) {
    this.frames = frames;
    this.prospects = prospects;
  }

  /** Plans the next eviction that a scope's limit needs for more bytes. Null if it needs none. */
  public @Nullable Verdict withinLimit(Owner owner, long bytes, Predicate<Frame> mayLeave) {
    return bytes <= owner.deviceLimit() - owner.residentBytes() ? null : evictOne(owner, mayLeave);
  }

  /** Plans to evict the best victim, of one owner or of any. */
  public Verdict evictOne(@Nullable Owner owner, Predicate<Frame> mayLeave) {
    List<Frame> victims =
        prospects.victims(owner, frame -> frame.isMovable() && mayLeave.test(frame), 1);
    return victims.isEmpty()
        ? Verdict.REFUSE
        : Verdict.ready(new Operation.Evict(victims.getFirst()));
  }

  /**
   * Plans to evict the best victim or, if that is less than a granule, all of the granule that
   * holds least. Small victims from all over would empty none until nearly all had gone.
   */
  public Verdict evictForRemapping(
      Predicate<Frame> mayLeave, long granuleBytes, Function<Slot, Span> granulesOver) {
    Predicate<Frame> eligible = frame -> frame.isMovable() && mayLeave.test(frame);
    List<Frame> victims = prospects.victims(null, eligible, 1);
    if (victims.isEmpty()) {
      return Verdict.REFUSE;
    }
    Frame best = victims.getFirst();
    Map<Long, List<Frame>> byGranule = new TreeMap<>();
    if (!best.isFixed() && best.slot().size() < granuleBytes) {
      for (Frame frame : frames.all()) {
        Span over = granulesOver.apply(frame.slot());
        if (!frame.isFixed() && !over.isEmpty()) {
          // Only the two at its ends can hold other frames.
          for (long start : Set.copyOf(List.of(over.start(), over.end() - granuleBytes))) {
            byGranule.computeIfAbsent(start, _ -> new ArrayList<>()).add(frame);
          }
        }
      }
    }
    Predicate<Frame> isAsCheap =
        eligible.and(
            frame -> frame.priority() <= best.priority() && frame.slot().size() < granuleBytes);
    return new Verdict.Ready(
        byGranule.values().stream()
            .filter(tenants -> tenants.stream().allMatch(isAsCheap))
            .min(
                Comparator.comparingLong(
                    tenants -> tenants.stream().mapToLong(frame -> frame.slot().size()).sum()))
            .orElse(List.of(best))
            .stream()
            .<Operation>map(Operation.Evict::new)
            .toList());
  }

  /** The next victims that need a download, which is best started before anyone waits for it. */
  public List<Frame> toWriteBack(long slackBytes) {
    return prospects.victims(null, Frame::isMovable, slackBytes).stream()
        .filter(frame -> !frame.leavesForFree())
        .toList();
  }

  /** The free memory that a size can have at once, if any. */
  public Space.@Nullable Spot free(long size, Predicate<Fence> isClear) {
    Space.Spot spot = frames.space().find(size, frames.geometry().unit(), isClear);
    return spot == null || frames.geometry().canSlice() || spot.free().size() == size ? spot : null;
  }

  /** Plans a place that was chosen beforehand, and is refused if something there cannot move. */
  public Verdict at(long offset, long size) {
    List<Operation> operations = new ArrayList<>();
    Slot slot = frames.space().at(offset);
    for (; slot != null && isVacatable(slot); slot = slot.next()) {
      if (slot.tenant() instanceof Frame frame) {
        operations.add(new Operation.Evict(frame));
      }
      if (slot.end() >= offset + size) {
        operations.add(new Operation.Take(offset));
        return new Verdict.Ready(operations);
      }
    }
    return Verdict.REFUSE;
  }

  /** Plans the first place among some slots that no stranger is using, and that has no priority. */
  public Verdict firstAmong(Collection<Slot> slots, long size, Predicate<Fence> isClear) {
    long start = -1;
    for (Slot slot : slots) {
      boolean suits =
          slot.tenant() instanceof Frame frame
              ? frame.isMovable() && frame.priority() <= 0 && isClear.test(frame.lastUse())
              : slot.isFree() && slot.fit(slot.size(), 1, isClear) >= 0;
      start = !suits ? -1 : start < 0 || slot.previous() == null ? slot.offset() : start;
      if (start >= 0 && slot.end() - start >= size) {
        return at(start, size);
      }
    }
    return Verdict.REFUSE;
  }

  private static boolean isVacatable(Slot slot) {
    return slot.isFree() || (slot.tenant() instanceof Frame frame && frame.isMovable());
  }

  /** Plans room for a need: free memory, more memory, moves, and last the cheapest evictions. */
  public Verdict place(Need need) {
    Space.Spot spot = free(need.size(), need.isClear());
    if (spot != null) {
      return Verdict.ready(new Operation.Take(spot.offset()));
    }
    if (need.mayBorrow()) {
      return new Verdict.Wait(Verdict.Cause.LOAN);
    }
    Verdict moves = byMoving(need, need.isClear());
    return moves instanceof Verdict.Ready ? moves : byEvicting(need);
  }

  private Verdict byMoving(Need need, Predicate<Fence> isClear) {
    return need.shouldMove() ? new Compaction(frames, need.size(), isClear).plan() : Verdict.REFUSE;
  }

  private Verdict byEvicting(Need need) {
    // A region's memory serves only once it is remapped, which a hint must not wait for.
    Predicate<Frame> eligible =
        frame ->
            frame.isMovable() && !(need.isHint() && frame.isFixed()) && need.mayLeave().test(frame);
    List<Frame> victims = prospects.victims(null, eligible, need.size() + need.slackBytes());
    if (!victims.isEmpty() && victims.getFirst().isFixed()) {
      return Verdict.ready(new Operation.Evict(victims.getFirst()));
    }
    Windows windows = new Windows(need.size(), costs(need, eligible, victims), frames.geometry());
    for (Frame victim : victims) {
      if (!victim.isFixed()) {
        windows.seekAround(victim.slot());
      }
    }
    frames.space().largestFree(FREE_SEEDS).forEach(windows::seekAround);
    if (windows.cost() >= BEHIND_A_STRANGER && !need.isHint()) {
      windows.seekAmong(frames.space().slots());
    }
    if (windows.cost() >= BEHIND_A_STRANGER
        && byMoving(need, Space.ANY_USE) instanceof Verdict.Ready moves) {
      return moves;
    }
    if (windows.cost() < (need.isHint() ? BEHIND_A_STRANGER : Windows.BARRED)) {
      List<Operation> operations = new ArrayList<>();
      windows.frames().forEach(frame -> operations.add(new Operation.Evict(frame)));
      operations.add(new Operation.Take(windows.offset()));
      return new Verdict.Ready(operations);
    }
    if (victims.isEmpty() || need.isHint()) {
      return Verdict.REFUSE;
    }
    // Higher priorities may be what is in the way, and their turn comes once the lowest has gone.
    int lowest = victims.getFirst().priority();
    return prospects.victims(null, eligible.and(frame -> frame.priority() > lowest), 1).isEmpty()
        ? evictOne(null, eligible.and(Frame::isFixed))
        : Verdict.ready(new Operation.Evict(victims.getFirst()));
  }

  private ToDoubleFunction<Slot> costs(Need need, Predicate<Frame> eligible, List<Frame> victims) {
    Frame best = victims.isEmpty() ? null : victims.getFirst();
    long expected = best == null ? EvictionPolicy.Forecast.UNKNOWN : prospects.expectedIn(best);
    double furthest = best == null ? 1 : distance(best, expected);
    return slot -> {
      if (!(slot.tenant() instanceof Frame frame)) {
        return slot.fit(slot.size(), 1, need.isClear()) < 0 ? STRANGER_COST : 0;
      }
      if (best == null || frame.priority() > best.priority() || !eligible.test(frame)) {
        return Windows.BARRED;
      }
      double size = (double) slot.size();
      double regret = furthest / distance(frame, prospects.expectedIn(frame));
      double cost = LEAST_COST * size + (need.isClear().test(frame.lastUse()) ? 0 : STRANGER_COST);
      if (expected < 0) {
        // With nothing known, the order of use alone decides.
        return cost + size * Math.max(0, regret - 1);
      }
      long busyUntil = frame.leavesForFree() ? frame.busyUntil() : frames.traffic() + slot.size();
      return cost
          + (size + CALL_BYTES) * Math.clamp(regret, 1, MOST_REGRET)
          - size
          + STALL_COST * Math.max(0, busyUntil + need.slackBytes() - frames.traffic());
    };
  }

  private double distance(Frame frame, long expected) {
    return 1.0 + (double) (expected >= 0 ? expected : frames.now() - frame.usedAt());
  }
}
