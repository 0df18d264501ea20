package dev.headroom.pool.internal;

import dev.headroom.api.ByteSize;
import dev.headroom.api.OutOfBudgetException;
import dev.headroom.api.OutOfBudgetException.Limit;
import dev.headroom.telemetry.internal.Census;
import java.util.Arrays;
import java.util.Collection;
import java.util.Map;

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
    Census census = new Census();
    pool.reclaimer().countResident(census);
    long requested = Arrays.stream(byteSizes).reduce(0, Sizes::saturatedSum);
    long alone = pool.sufficientBudget(byteSizes);
    return lanes.withAll(
        () -> {
          lanes.gatherAll();
          long budget = pool.budgetBytes();
          long sufficient =
              Sizes.saturatedSum(alone, supply.ledger.held() - idle.bytes() - sizes.charge(0));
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
                .remedy(remedy(census, alone - pool.setAsideBytes, sufficient));
          }
          return refusal.build(
              "No room for %s (%s) in the device budget of %s"
                  .formatted(what, new ByteSize(requested), new ByteSize(budget)));
        });
  }

  /** Names the largest thing in the way, if giving that up would be enough. */
  private String remedy(Census census, long needed, long sufficient) {
    String raise = "a device budget of %s would do".formatted(new ByteSize(sufficient).roundedUp());
    long lacking = needed - pool.availableBytes();
    Map.Entry<String, Long> buffers = census.mostBuffers().orElse(Map.entry("", 0L));
    long most = Math.max(buffers.getValue(), Math.max(census.keptBytes, census.leasedBytes));
    String change;
    if (needed > supply.ledger.limit()) {
      change = "It is too large even alone: work on it in parts";
    } else if (most == 0 || most < lacking) {
      change = "Hold less at once";
    } else if (lacking <= 0 && most == buffers.getValue()) {
      change =
          "Enough is free, but between buffers of scope '%s', which cannot move: use tensors or a static plan there"
              .formatted(buffers.getKey());
    } else if (most == buffers.getValue()) {
      change =
          "Close buffers of scope '%s', which hold %s and cannot be evicted"
              .formatted(buffers.getKey(), new ByteSize(most));
    } else if (most == census.keptBytes) {
      change = "Keep fewer tensors resident, as %s are now".formatted(new ByteSize(most));
    } else {
      change = "Close other leases first, which hold %s".formatted(new ByteSize(most));
    }
    return change + "; or else " + raise;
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
        () ->
            owners.stream()
                .filter(owner -> owner.subject.scopeId() == scopeId)
                .forEach(owner -> count(owner, census)));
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

  private static void count(BufferOwner owner, Census census) {
    Tally total = owner.total();
    census.addBuffers(owner.name, total.activeBlocks(), total.liveBytes);
  }
}
