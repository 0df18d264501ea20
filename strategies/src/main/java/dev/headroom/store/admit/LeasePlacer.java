package dev.headroom.store.admit;

import dev.headroom.api.Tier;
import dev.headroom.order.Clearance;
import dev.headroom.order.Timeline;
import dev.headroom.pool.internal.Lending;
import dev.headroom.space.Space;
import dev.headroom.space.Span;
import dev.headroom.store.move.HostRoom;
import dev.headroom.store.move.Machinery;
import dev.headroom.store.move.Progress;
import dev.headroom.store.plan.DevicePlanner;
import dev.headroom.store.plan.Need;
import dev.headroom.store.plan.Operation;
import dev.headroom.store.plan.Verdict;
import dev.headroom.store.table.Body;
import dev.headroom.store.table.Entry;
import dev.headroom.store.table.Frame;
import dev.headroom.store.table.Frames;
import dev.headroom.store.table.Owner;
import dev.headroom.store.table.Tiles;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.Collection;
import java.util.HashSet;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.function.Function;
import java.util.function.Predicate;
import java.util.function.ToLongBiFunction;
import org.jspecify.annotations.Nullable;

/**
 * Finds frames for all of a lease's claims, by ever more costly means. It never waits for leases.
 */
final class LeasePlacer {
  private final Machinery with;
  private final DeviceRoom room;
  private final DevicePlanner planner;
  private final Arenas arenas;
  private final Growth growth;
  private final Trading trading;
  private final Evictions evictions;
  private final Slack slack;
  private final Frames frames;
  private final Frames.Geometry geometry;

  LeasePlacer(
      Machinery with,
      DeviceRoom room,
      DevicePlanner planner,
      Arenas arenas,
      Growth growth,
      Trading trading,
      Evictions evictions,
      Slack slack) {
    this.with = with;
    this.room = room;
    this.planner = planner;
    this.arenas = arenas;
    this.growth = growth;
    this.trading = trading;
    this.evictions = evictions;
    this.slack = slack;
    frames = with.table.frames();
    geometry = frames.geometry();
  }

  /** Pins a frame for each of a lease's claims. False if only other leases could make room. */
  boolean place(DeviceGrant lease) {
    long returning = 0;
    for (Claim claim : lease.claims) {
      if (claim.followsSize() && claim.frame == null) {
        trading.regroupIfThrashing(lease.timeline());
        growth.extend(claim, lease.timeline());
        returning += claim.entry.body().firstHolder() == null ? claim.old().length() : 0;
      }
    }
    long evictions = with.journal.of(Tier.DEVICE).evictions();
    boolean isPlaced = placeAll(lease);
    if (returning > 0 && with.journal.of(Tier.DEVICE).evictions() > evictions) {
      trading.noteDisplacing(returning);
    }
    return isPlaced;
  }

  private boolean placeAll(DeviceGrant lease) {
    Timeline stream = lease.timeline();
    if (pinResident(lease.claims, true) || placeWithoutChoice(lease.claims, stream)) {
      return true;
    }
    // Checked before anything is evicted, so that a hopeless request costs others nothing.
    for (Verdict verdict = room.verdictOn(lease.demand());
        !(verdict instanceof Verdict.Ready);
        verdict = room.verdictOn(lease.demand())) {
      if (verdict instanceof Verdict.Wait
          && Arrays.stream(lease.claims).anyMatch(this::pinsMoreThanItNeeds)) {
        lease.abandon();
        if (room.verdictOn(lease.demand()) instanceof Verdict.Ready) {
          return placeTogether(lease);
        }
      } else if (verdict instanceof Verdict.Refuse || !with.filler.isLoading()) {
        return false;
      } else {
        with.await(Tier.DISK);
      }
    }
    placeBesideDonors(lease);
    return placeEach(lease) || placeTogether(lease);
  }

  /** Its frame may be larger than its range, or have stopped serving it while loads ended. */
  private boolean pinsMoreThanItNeeds(Claim claim) {
    Frame frame = claim.frame;
    return frame != null
        && (!frame.isExactly(claim.span)
            || frame != frames.serving(claim.entry.body(), claim.span));
  }

  /** Whether evicting would make room for a lease, once the loads under way have ended. */
  boolean hasRoomFor(DeviceGrant lease) {
    Verdict verdict = room.verdictOn(lease.demand());
    while (verdict instanceof Verdict.Wait && with.filler.isLoading()) {
      with.await(Tier.DISK);
      verdict = room.verdictOn(lease.demand());
    }
    return verdict instanceof Verdict.Ready;
  }

  private boolean placeEach(DeviceGrant lease) {
    Claim placed = null;
    for (Claim claim : lacking(lease.claims)) {
      if (placed != null) {
        lease.startFilling(placed);
      }
      placed = claim;
      claim.frame = room.frameFor(claim.entry, claim.span, lease.timeline(), _ -> true);
      if (claim.frame == null) {
        return false;
      }
    }
    return true;
  }

  /** Places views that overlap resident ones without evicting what they are about to take in. */
  private void placeBesideDonors(DeviceGrant lease) {
    for (Claim claim : lease.claims) {
      List<Frame> donors =
          claim.frame != null || claim.span.isEmpty() || !claim.needsContents()
              ? List.of()
              : Tiles.donorsOf(claim.entry, claim.span);
      if (!donors.isEmpty()) {
        try {
          claim.frame =
              room.frameFor(
                  claim.entry, claim.span, lease.timeline(), frame -> !donors.contains(frame));
        } catch (HostRoom.Full _) {
          // The donors may be all that can leave.
          return;
        }
        if (claim.frame == null && !claim.entry.isTile()) {
          claim.frame = squeeze(claim, donors, lease.timeline());
        }
        if (claim.frame != null) {
          lease.takeIn(claim);
        }
      }
    }
  }

  /** Keeps of a range's donors only what it takes in, and moves them out of its way. */
  private @Nullable Frame squeeze(Claim claim, List<Frame> donors, Timeline stream) {
    long size = geometry.slotBytes(claim.span.length());
    long taken =
        donors.stream().mapToLong(donor -> donor.span().intersection(claim.span).length()).sum();
    if (!geometry.isElastic()
        || claim.entry.owner().isLimited()
        || size + taken > frames.space().totalBytes() - frames.keptBytes() - frames.pinnedBytes()) {
      return null;
    }
    for (Frame donor : donors) {
      for (Span part : donor.span().without(claim.span)) {
        if (donor.isMovable() && donor.span().overlaps(part)) {
          var _ = evictions.evict(donor, part, false);
        }
      }
    }
    Predicate<Frame> mayLeave =
        frame ->
            !frame.isFixed()
                && (frame.body() != claim.entry.body() || !frame.span().overlaps(claim.span));
    while (frames.serving(claim.entry.body(), claim.span) == null) {
      Verdict verdict =
          frames.space().freeBytes() < size
              ? planner.evictOne(null, mayLeave)
              : planner.place(
                  new Need(
                      size, Clearance.of(stream), mayLeave, false, false, true, slack.bytes()));
      if (!(verdict instanceof Verdict.Ready(List<Operation> operations))) {
        return null;
      }
      Progress progress = evictions.carryOut(operations, false, mayLeave);
      if (progress == Progress.GROWING) {
        evictions.await(progress);
      } else if (progress != Progress.MADE) {
        return null;
      } else if (operations.getLast() instanceof Operation.Take(long offset)) {
        return room.take(claim.entry, claim.span, offset);
      }
    }
    return null;
  }

  private boolean pinResident(Claim[] claims, boolean countsMisses) {
    boolean all = true;
    for (Claim claim : claims) {
      if (claim.frame == null && !claim.span.isEmpty()) {
        claim.frame = room.pinServing(claim.entry, claim.span);
        claim.missed |= countsMisses && claim.frame == null;
        all &= claim.frame != null;
      }
    }
    return all;
  }

  /** Places the claims that a plan has a place for, and a lone one that fits as things are. */
  private boolean placeWithoutChoice(Claim[] claims, Timeline stream) {
    boolean all = true;
    for (Claim claim : claims) {
      if (claim.frame == null && !claim.span.isEmpty()) {
        if (claim.plannedSpan != null) {
          claim.frame = room.pinServing(claim.entry, claim.span);
          claim.frame =
              claim.frame != null
                  ? claim.frame
                  : room.placeAt(claim.entry, claim.plannedSpan, claim.plannedOffset);
        } else if (claims.length == 1
            && !claim.entry.owner().isLimited()
            && !claim.entry.canGrow()) {
          Span span = room.spanFor(claim.entry, claim.span);
          Space.Spot spot = planner.free(geometry.slotBytes(span.length()), Clearance.of(stream));
          claim.frame =
              spot == null ? null : frames.place(claim.entry, span, spot.free(), spot.offset());
        }
        all &= claim.frame != null;
      }
    }
    return all;
  }

  /** The claims that still need a frame, largest first, since small ones fit in more gaps. */
  private static List<Claim> lacking(Claim[] claims) {
    List<Claim> lacking = new ArrayList<>(claims.length);
    for (Claim claim : claims) {
      if (claim.frame == null && !claim.span.isEmpty()) {
        lacking.add(claim);
      }
    }
    lacking.sort((one, other) -> Long.compare(other.span.length(), one.span.length()));
    return lacking;
  }

  /**
   * The lease's own frames may be what splits the space, so they may leave too, and return packed.
   */
  private boolean placeTogether(DeviceGrant lease) {
    // Or tensors that grow would have to be packed again for each row.
    return (Arrays.stream(lease.claims).anyMatch(claim -> claim.hasGrown)
            && placeTogether(lease, growth::slotBytes))
        || placeTogether(lease, (_, span) -> geometry.slotBytes(span.length()));
  }

  private boolean placeTogether(DeviceGrant lease, ToLongBiFunction<Entry, Span> slotBytes) {
    lease.abandon();
    Timeline stream = lease.timeline();
    List<Claim> moving = unserved(lease.claims, frame -> !frame.isMovable());
    if (moving.size() > 1 && geometry.canSlice()) {
      long[] sizes =
          moving.stream()
              .mapToLong(claim -> slotBytes.applyAsLong(claim.entry, claim.span))
              .toArray();
      long offset =
          room.makeRoom(
              bytesByOwner(moving, claim -> claim.span), Arrays.stream(sizes).sum(), stream, true);
      if (offset >= 0 && moving.containsAll(unserved(lease.claims, _ -> true))) {
        for (int i = 0; i < sizes.length; i++) {
          Claim claim = moving.get(i);
          claim.frame = room.pinServing(claim.entry, claim.span);
          if (claim.frame == null) {
            claim.frame = room.take(claim.entry, claim.span, offset, sizes[i]);
            offset += claim.frame.slot().size();
          }
        }
        if (pinResident(lease.claims, false)) {
          return true;
        }
        lease.abandon();
      }
    }
    return lease.isLastResort() && placeByTrading(lease, stream, slotBytes);
  }

  private boolean placeByTrading(
      DeviceGrant lease, Timeline stream, ToLongBiFunction<Entry, Span> slotBytes) {
    while (true) {
      List<Claim> lacking = new ArrayList<>();
      List<Span> spans = new ArrayList<>();
      List<Lending.Loan> loans =
          trading.trade(
              () -> {
                lacking.clear();
                lacking.addAll(unserved(lease.claims, _ -> true));
                spans.clear();
                lacking.forEach(claim -> spans.add(spanToTradeFor(claim)));
                long[] sizes = new long[spans.size()];
                Arrays.setAll(
                    sizes,
                    i ->
                        slotBytes.applyAsLong(lacking.get(i).entry, spans.get(i))
                            - 2 * geometry.guard());
                return () -> with.lending.lendTogether(sizes, stream);
              });
      if (loans == null) {
        return false;
      }
      loans.forEach(arenas::add);
      for (int i = 0; i < lacking.size(); i++) {
        // An empty frame is found only until its body gets a newer one.
        var _ = pinResident(lease.claims, false);
        Claim claim = lacking.get(i);
        if (claim.frame == null
            && planner.withinLimit(claim.entry.owner(), spans.get(i).length(), _ -> true) == null) {
          claim.frame =
              room.take(claim.entry, spans.get(i), loans.get(i).offset(), loans.get(i).size());
        }
      }
      if (pinResident(lease.claims, false)) {
        return true;
      }
      // Something left meanwhile, or a scope's limit is full.
      lease.abandon();
      List<Claim> unserved = unserved(lease.claims, frame -> !frame.isMovable());
      if (!room.evictWithinLimits(bytesByOwner(unserved, this::spanToTradeFor))) {
        return false;
      }
    }
  }

  /** A kept tensor gets its home, unless that is what cannot fit. */
  private Span spanToTradeFor(Claim claim) {
    boolean mayWiden = claim.entry.body().marks().keepResident() && frames.hasMovable();
    return mayWiden ? room.spanFor(claim.entry, claim.span) : claim.span;
  }

  private static Collection<Map.Entry<Owner, Long>> bytesByOwner(
      List<Claim> claims, Function<Claim, Span> needed) {
    Map<Owner, Long> bytes = new LinkedHashMap<>();
    claims.forEach(
        claim -> bytes.merge(claim.entry.owner(), needed.apply(claim).length(), Long::sum));
    return bytes.entrySet();
  }

  /** The claims, largest first, that no such frame serves, and not twice for duplicates. */
  private List<Claim> unserved(Claim[] claims, Predicate<Frame> counts) {
    Set<Map.Entry<Body, Span>> seen = new HashSet<>();
    List<Claim> unserved = new ArrayList<>();
    for (Claim claim : lacking(claims)) {
      with.duplicates.prepareToLoad(claim.entry, claim.span);
      Frame frame = frames.serving(claim.entry.body(), claim.span);
      if ((frame == null || !counts.test(frame))
          && seen.add(Map.entry(claim.entry.body(), claim.span))) {
        unserved.add(claim);
      }
    }
    return unserved;
  }
}
