package dev.headroom.store.admit;

import dev.headroom.api.ByteSize;
import dev.headroom.api.OutOfBudgetException;
import dev.headroom.api.Tier;
import dev.headroom.space.Span;
import dev.headroom.store.plan.Demand;
import dev.headroom.store.plan.Verdict;
import dev.headroom.store.table.Owner;
import org.jspecify.annotations.Nullable;

/** A region's request for more granules under an open lease, which stands in line with leases. */
final class RegionGrowth extends Ticket {
  private final Core core;
  private final RegionMemory region;
  private final RegionLease lease;
  private final Span granules;
  private final Owner owner;

  RegionGrowth(Core core, RegionMemory region, RegionLease lease, Span granules) {
    super(new Claim[0]);
    this.core = core;
    this.region = region;
    this.lease = lease;
    this.granules = granules;
    owner = lease.claim.root.owner();
  }

  /** Returns once the granules have frames. */
  void serve() {
    boolean mayWait = lease.grant.holder == holder;
    try {
      if (mayWait) {
        core.admission.admit(this, Long.MAX_VALUE);
        core.admission.release(this);
      } else if (!attempt()) {
        // Whoever is to close the lease may be waiting for this thread, where no one can see it.
        throw shortage();
      }
    } catch (OutOfBudgetException plain) {
      // Leases that have closed by now may have pushed its allocations apart.
      boolean hasRivals =
          lease.hasShared || (!mayWait && core.open.stream().anyMatch(this::isRival));
      if (plain.isRetriable() || !hasRivals || !couldEverFit()) {
        throw plain;
      }
      throw plain
          .restate(weight())
          .retriable(true)
          .remedy("Try again, or raise the budget")
          .build(
              "The %s cannot grow by %s beside other leases"
                  .formatted(lease.claim.view, new ByteSize(weight())));
    }
  }

  private boolean isRival(Grant other) {
    return other != lease.grant && other.tier() == Tier.DEVICE;
  }

  @Override
  Tier tier() {
    return Tier.DEVICE;
  }

  @Override
  boolean attempt() {
    // Its own idle granules go last, or a step that repeats would remap them each time.
    return couldEverFit() && (cover() || (region.trim() && cover()));
  }

  private boolean cover() {
    Demand demand = new Demand(core.frames);
    demand.add(owner, weight(), weight());
    while (!(core.room.verdictOn(demand) instanceof Verdict.Ready)) {
      if (!core.with.filler.isLoading()) {
        return false;
      }
      core.with.await(Tier.DISK);
    }
    return region.frames.cover(granules, lease.timeline());
  }

  @Override
  long weight() {
    return region.frames.lackingBytes(granules);
  }

  @Override
  long capacity() {
    return core.with.lending.capacityBytes(false) - core.frames.keptBytes();
  }

  @Override
  boolean couldEverFit() {
    Demand demand = new Demand(core.frames);
    demand.add(owner, region.bytesWithoutOthers(lease), 0);
    return !(core.room.verdictOn(demand) instanceof Verdict.Refuse);
  }

  @Override
  @Nullable Owner overdrawn() {
    return weight() > owner.deviceLimit() - owner.keptBytes() - owner.pinnedBytes()
            || region.bytesWithoutOthers(lease) > owner.deviceLimit() - owner.keptBytes()
        ? owner
        : null;
  }

  @Override
  OutOfBudgetException shortage() {
    String what = "an allocation in the " + lease.claim.view;
    return overdrawn() != null
        ? core.shortages.ofLimit(owner, what, weight())
        : core.pool.shortages.onDevice(what, new long[] {weight()});
  }
}
