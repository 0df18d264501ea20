package dev.headroom.pool.internal;

import dev.headroom.api.ByteSize;
import dev.headroom.api.OutOfBudgetException;
import dev.headroom.api.OutOfBudgetException.Limit;
import dev.headroom.space.Ledger;
import dev.headroom.telemetry.internal.Census;
import java.util.Arrays;
import java.util.Collection;
import java.util.List;
import java.util.Map;
import java.util.stream.Stream;

/** Explains why the device budget or a scope's limit cannot be met. Called without pool locks. */
public final class Shortages {
  private final DevicePool pool;
  private final Lanes lanes;
  private final Sizes sizes;
  private final Supply supply;
  private final IdleMemory idle;
  private final Collection<BufferOwner> owners;

  Shortages(DevicePool pool, IdleMemory idle, Collection<BufferOwner> owners) {
    this.pool = pool;
    lanes = pool.lanes;
    sizes = pool.sizes;
    supply = pool.supply;
    this.idle = idle;
    this.owners = owners;
  }

  /**
   * Explains why blocks do not fit on the device.
   *
   * @param what completes "No room for", as "a lease of 3 tensors" does
   */
  public OutOfBudgetException onDevice(String what, long[] byteSizes) {
    return onDevice(what, Arrays.stream(byteSizes).reduce(0, Sizes::saturatedSum), byteSizes);
  }

  /**
   * The same, for a request of which a part is on the device and must stay there anyway.
   *
   * @param byteSizes the other blocks
   */
  public OutOfBudgetException onDevice(String what, long requested, long[] byteSizes) {
    Census census = new Census();
    pool.reclaimer().countResident(census);
    long alone = pool.sufficientBudget(byteSizes);
    return lanes.withAll(
        () -> {
          lanes.gatherAll();
          long budget = pool.budgetBytes();
          // A hopeless request is refused before anything is evicted for it.
          List<Span> staying =
              Stream.concat(
                      lanes.streams().stream().flatMap(Lane::liveSpans),
                      pool.lending.spansAt(census.immovable))
                  .toList();
          long sufficient =
              Sizes.saturatedSum(alone, idle.bytesHeldBy(staying) + lanes.unified.liveBytes);
          if (sufficient <= budget) {
            sufficient =
                Sizes.saturatedSum(alone, supply.ledger.held() - idle.bytes() - sizes.charge(0));
          }
          OutOfBudgetException.Builder refusal = ofDevice(census, requested, budget);
          if (Arrays.stream(byteSizes).anyMatch(size -> sizes.block(size) > sizes.largest)) {
            refusal.remedy(
                "This device allocates at most %s at once, so use smaller parts"
                    .formatted(new ByteSize(sizes.largest)));
          } else if (sufficient <= budget && supply.refusal != null) {
            refusal.remedy(
                "The driver refused memory within the budget (%s), so free some elsewhere on the device"
                    .formatted(supply.refusal));
          } else {
            refusal
                .sufficientBytes(sufficient)
                .remedy(
                    "%s; or else a device budget of %s would do%s"
                        .formatted(
                            change(census, requested, alone - pool.setAsideBytes, staying),
                            new ByteSize(sufficient).roundedUp(),
                            forNewRun(sufficient, staying, census, alone)));
          }
          return refusal.build(
              "No room for %s (%s) in the device budget of %s"
                  .formatted(what, new ByteSize(requested), new ByteSize(budget)));
        });
  }

  private String forNewRun(long sufficient, List<Span> staying, Census census, long alone) {
    long raised = sizes.canSplit ? Segments.withRoomForTails(sufficient, staying) : sufficient;
    if (sizes.canSplit && !pool.virtual && census.leasedRanges > 0) {
      // Leased tensors may lie anywhere, and each may then cut what is free in three.
      long held = staying.stream().mapToLong(span -> span.size).sum();
      long pieces = 2L * census.leasedRanges + 1;
      long room = alone > Sizes.LARGEST_REQUEST / pieces ? Sizes.LARGEST_REQUEST : pieces * alone;
      raised = Math.max(raised, Sizes.saturatedSum(held, room));
    }
    return raised == sufficient
        ? ""
        : " if set now. A new run lays memory out differently: try %s or more"
            .formatted(new ByteSize(raised).roundedUp());
  }

  /** Whether the present budget would do, as when a buffer was freed after the failed attempt. */
  public static boolean isOutdated(OutOfBudgetException refusal) {
    return refusal.sufficientBytes().orElse(Long.MAX_VALUE) <= refusal.budgetBytes();
  }

  /** Names the largest thing in the way, if giving that up would be enough. */
  private String change(Census census, long requested, long needed, List<Span> staying) {
    long limit = supply.ledger.limit();
    long alone = Math.max(requested, needed);
    if (alone > pool.budgetBytes()) {
      return "It is too large even alone: work on it in parts";
    }
    long lacking =
        needed
            + lanes.unified.liveBytes
            + staying.stream().mapToLong(span -> span.size).sum()
            - limit;
    Map.Entry<String, Long> buffers = census.mostBuffers().orElse(Map.entry("", 0L));
    // What the request itself has on the device cannot make way for it.
    long own = Math.max(0, requested - needed);
    long kept = census.keptBytes - own;
    long most = Math.max(buffers.getValue(), Math.max(kept, census.leasedBytes - own));
    if (alone > limit || most <= 0 || most < lacking) {
      if (alone <= limit && lacking > 0 && census.bufferBytes() >= lacking) {
        return "Close buffers or their scopes, which together hold %s and cannot be evicted"
            .formatted(new ByteSize(census.bufferBytes()));
      }
      return pool.setAsideBytes >= Math.max(1, lacking)
          ? "Set less aside than %s".formatted(new ByteSize(pool.setAsideBytes))
          : "Hold less at once";
    }
    if (most == buffers.getValue()) {
      return lacking <= 0
          ? "Enough is free, but between buffers of scope '%s', which cannot move: use tensors or a static plan there"
              .formatted(buffers.getKey())
          : "Close buffers of scope '%s', which hold %s and cannot be evicted"
              .formatted(buffers.getKey(), new ByteSize(most));
    }
    if (lacking <= 0 && most != kept) {
      return "Enough is free, but between leased tensors, which cannot move: ask for all of it in one lease, with scratch() for working memory";
    }
    return most == kept
        ? "Keep fewer tensors resident, as %s are now".formatted(new ByteSize(census.keptBytes))
        : "Close other leases first, which hold %s".formatted(new ByteSize(census.leasedBytes));
  }

  /**
   * Explains why the device budget cannot be as low as that.
   *
   * @param why follows the size that is needed, as "is set aside" does
   */
  OutOfBudgetException budgetTooSmall(long budget, long needed, String why) {
    Census census = new Census();
    pool.reclaimer().countResident(census);
    return tooSmall(lanes.withAll(() -> ofDevice(census, needed, budget)), budget, needed, why);
  }

  /** Explains why a pool cannot even open. */
  static OutOfBudgetException allSetAside(long budget, long needed) {
    return tooSmall(
        OutOfBudgetException.builder(Limit.DEVICE, needed, budget).usage(0, 0, 0, 0),
        budget,
        needed,
        "is set aside");
  }

  private static OutOfBudgetException tooSmall(
      OutOfBudgetException.Builder refusal, long budget, long needed, String why) {
    ByteSize shown = new ByteSize(needed).roundedUp();
    return refusal
        .sufficientBytes(needed)
        .remedy("Ask for at least " + shown)
        .build(
            "A device budget of %s is too small, since %s %s"
                .formatted(new ByteSize(budget), shown, why));
  }

  private OutOfBudgetException.Builder ofDevice(Census census, long requested, long budget) {
    owners.forEach(owner -> count(owner, census));
    noteMakers(owners, census);
    if (pool.setAsideBytes > 0) {
      census.notes.add("%s of the budget is set aside".formatted(new ByteSize(pool.setAsideBytes)));
    }
    long live = lanes.liveBytes();
    return census.explain(
        OutOfBudgetException.builder(Limit.DEVICE, requested, budget),
        live,
        supply.ledger.held() - live,
        lanes.freeSpace().longestRun());
  }

  /**
   * Explains why a scope's limit has no room for a buffer or a tensor.
   *
   * @param what completes "no room for"
   */
  public OutOfBudgetException inScope(
      long scopeId, String name, Ledger limit, String what, long byteSize) {
    Census census = new Census();
    pool.reclaimer().countScope(scopeId, census);
    lanes.runWithAll(
        () -> {
          List<BufferOwner> own =
              owners.stream().filter(owner -> owner.subject.scopeId() == scopeId).toList();
          own.forEach(owner -> count(owner, census));
          noteMakers(own, census);
        });
    long held = limit.held();
    long sufficient = Sizes.saturatedSum(held, byteSize);
    String change =
        byteSize > limit.limit()
            ? "Use smaller parts"
            : "Close %s of what it holds"
                .formatted(new ByteSize(Math.max(1, sufficient - limit.limit())).roundedUp());
    return census
        .explain(
            OutOfBudgetException.builder(Limit.SCOPE, byteSize, limit.limit()),
            held,
            0,
            limit.limit() - held)
        .sufficientBytes(sufficient)
        .remedy(
            "%s; or else a limit of %s would do"
                .formatted(change, new ByteSize(sufficient).roundedUp()))
        .build(
            "Scope '%s' holds %s of its limit of %s, and has no room for %s of %s"
                .formatted(
                    name,
                    new ByteSize(held),
                    new ByteSize(limit.limit()),
                    what,
                    new ByteSize(byteSize)));
  }

  /** Tells where the largest scope's buffers come from, since buffers have no names. */
  private static void noteMakers(Collection<BufferOwner> counted, Census census) {
    String name = census.mostBuffers().map(Map.Entry::getKey).orElse("");
    census.noteMakers(
        name,
        counted.stream()
            .filter(owner -> owner.name.equals(name))
            .flatMap(owner -> owner.holdings().stream())
            .toList());
  }

  private static void count(BufferOwner owner, Census census) {
    Tally total = owner.total();
    census.addBuffers(owner.name, total.activeBlocks(), total.liveBytes);
  }
}
