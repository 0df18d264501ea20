package dev.headroom.pool.internal;

import dev.headroom.api.VirtualMemory;
import dev.headroom.api.VirtualMemory.AddressRange;
import dev.headroom.order.Fence;
import dev.headroom.pool.internal.GranuleStock.Piece;
import dev.headroom.space.Ledger;
import java.util.ArrayList;
import java.util.Comparator;
import java.util.List;
import java.util.Map;
import java.util.NavigableMap;
import java.util.Objects;
import java.util.TreeMap;
import java.util.function.Predicate;
import org.jspecify.annotations.Nullable;

/**
 * The pool's virtual memory: long address ranges, with granules only where they are needed. When
 * the budget has no room for another, idle granules move. Needs every lock.
 *
 * <p>Large granules save driver calls, but one live byte pins a whole granule. So they are large
 * while the budget has room to spare, and shrink to the backend's smallest as it fills.
 */
final class Granules {
  /** With fewer granules than this in the budget, partly used ones would waste too much of it. */
  private static final int FEWEST_GRANULES = 16;

  /** With fewer than this, each granule that is partly used counts. */
  private static final int CRAMPED_GRANULES = 512;

  /** Blocks kept whole lie scattered and pin granules, so there they stop at this part of it. */
  private static final int CACHING_DIVISOR = 32;

  /** Beyond this, the calls that a larger granule saves cost little beside filling it once. */
  private static final long LARGEST_GRANULE_BYTES = 64 << 20;

  /** A granule for the commons is at most this part of the budget. */
  private static final int COMMONS_DIVISOR = 256;

  /** One for buffers, whose gaps stay where they are, is at most this part of the room left. */
  private static final int BUFFER_DIVISOR = 1024;

  /** Until this part of the budget is held, any buffer may get large granules. */
  private static final int ROOMY_DIVISOR = 8;

  /** After that, only one that covers this many, since best fit seldom cuts its place up finely. */
  private static final int FEWEST_IN_BUFFER = 16;

  /** A range is mapped ahead by at most this part of what it has mapped. */
  private static final int AHEAD_DIVISOR = 32;

  /** Addresses for each byte of the budget, so that a long enough run of them is nearly certain. */
  private static final int ADDRESS_FACTOR = 4;

  /** Small beside the 128 TiB that a process has for all its pools. */
  private static final long LARGEST_RANGE_BYTES = 256L << 30;

  private final @Nullable VirtualMemory memory;
  private final long granule;
  private final Supply supply;
  private final Lanes lanes;
  private final List<Segment> ranges = new ArrayList<>();
  private final NavigableMap<Long, Piece> byOffset = new TreeMap<>();
  private int rangesAfterSweep;

  /** Those of the latest range for small buffers. It needs no lock. */
  volatile dev.headroom.space.Span smallOffsets = new dev.headroom.space.Span(0, 0);

  Granules(@Nullable VirtualMemory memory, Supply supply, Lanes lanes) {
    this.memory = memory;
    this.supply = supply;
    this.lanes = lanes;
    granule = memory == null ? 1 : memory.granuleBytes();
  }

  boolean exist() {
    return memory != null;
  }

  boolean isInUse() {
    return memory != null && supply.ledger.limit() / granule >= FEWEST_GRANULES;
  }

  /** Tells the lanes what a new budget means for them, and returns {@link #isInUse()}. */
  boolean followBudget() {
    long limit = supply.ledger.limit();
    lanes.isCramped = isInUse() && limit / granule < CRAMPED_GRANULES;
    lanes.mostLiveForCaching = lanes.isCramped ? limit / CACHING_DIVISOR : Long.MAX_VALUE;
    return isInUse();
  }

  long smallestBytes() {
    return granule;
  }

  /** The bytes of the granules that some spans touch. */
  long bytesUnder(List<Span> spans) {
    long bytes = 0;
    long counted = 0;
    for (Span span : spans.stream().sorted(Comparator.comparingLong(one -> one.offset)).toList()) {
      long end = borderAbove(span.end());
      bytes += end - Math.max(counted, borderBelow(span.offset));
      counted = end;
    }
    return bytes;
  }

  long wholeBytesIn(long start, long end) {
    return end - start < granule ? 0 : Math.max(0, borderBelow(end) - borderAbove(start));
  }

  /** The granule that an offset cuts in two, if any. */
  private Map.@Nullable Entry<Long, Piece> cutBy(long offset) {
    Map.Entry<Long, Piece> below = byOffset.lowerEntry(offset);
    return below != null && below.getKey() + below.getValue().size() > offset ? below : null;
  }

  private long borderBelow(long offset) {
    Map.Entry<Long, Piece> cut = cutBy(offset);
    return cut == null ? offset : cut.getKey();
  }

  private long borderAbove(long offset) {
    Map.Entry<Long, Piece> cut = cutBy(offset);
    return cut == null ? offset : cut.getKey() + cut.getValue().size();
  }

  /** The size of the new granules for a request. */
  long unitFor(Request request) {
    Ledger ledger = supply.ledger;
    long share = ledger.limit() / COMMONS_DIVISOR;
    if (request.lane != lanes.commons) {
      long roomAfter = ledger.room() - request.size;
      long inside = Math.min(request.size / FEWEST_IN_BUFFER, roomAfter / BUFFER_DIVISOR);
      long unusedShare = ledger.limit() / ROOMY_DIVISOR - ledger.held() - request.size;
      share = Math.max(0, Math.max(inside, unusedShare / (BUFFER_DIVISOR / ROOMY_DIVISOR)));
    }
    long most = Math.min(LARGEST_GRANULE_BYTES, source().largestGranuleBytes());
    return Math.max(granule, Long.highestOneBit(Math.min(share, most)));
  }

  /** Maps new granules so that the request fits in its lane, if the budget has room for them. */
  @Nullable Spot grow(Request request) {
    Site site = choose(request, free -> free.lane == request.lane && needsNoWait(free, request));
    if (site == null || site.unmappedBytes() > supply.ledger.room()) {
      return null;
    }
    long unit = unitFor(request);
    try (GranuleStock stock = newStock()) {
      long ahead = request.lane == lanes.commons ? 0 : aheadOf(site, unit);
      stock.create(site.unmappedBytes() + ahead, unit);
      long extra = stock.bytes() - site.unmappedBytes();
      return extra < 0 ? null : fill(site, extra, request.lane, stock, unit);
    }
  }

  /** What to map beyond a site at the end of a range, so that the next buffers need no call. */
  private long aheadOf(Site site, long unit) {
    Segment range = site.segment();
    long end = Sizes.roundUp(site.end(), granule);
    Map.Entry<Long, Piece> last = byOffset.lowerEntry(range.end());
    if (last != null && last.getKey() + last.getValue().size() >= end) {
      return 0;
    }
    // Each stream has a tail of its own.
    long share = (site.offset() - range.base) / AHEAD_DIVISOR / lanes.streams().size();
    if (range.zone == Zone.SMALL && site.offset() > range.base) {
      // Small buffers lie a little differently in each step, so a tight fit would not last.
      share = Math.max(share, 2 * granule);
    }
    long step = Math.max(granule, Math.min(unit, Long.highestOneBit(share)));
    long ahead = Sizes.roundUp(site.unmappedBytes(), step) - site.unmappedBytes();
    return Math.min(ahead, range.end() - end);
  }

  private boolean needsNoWait(Span free, Request request) {
    return !request.isLoan() || lanes.pending.over(free.offset, free.size).isFreeFor(request.user);
  }

  /** Moves idle granules of the commons so that the request fits there. */
  @Nullable Spot remap(Request request) {
    Site site = choose(request, free -> free.lane == lanes.commons);
    return site == null ? null : remap(site, request, unitFor(request));
  }

  /** Whether a range is for one borrower. No request has its zone while granules are in use. */
  static boolean isPrivate(Segment range) {
    return range.isVirtual && range.zone == Zone.LARGE;
  }

  @Nullable Segment reservePrivate(long byteSize) {
    if (ranges.size() >= 2 * rangesAfterSweep) {
      dropEmptyRanges();
      rangesAfterSweep = ranges.size();
    }
    AddressRange addresses =
        supply.fetch(0, () -> source().reserve(Sizes.roundUp(byteSize, granule)));
    if (addresses != null) {
      ranges.add(supply.newSegment(addresses, Zone.LARGE, true));
    }
    return addresses == null ? null : ranges.getLast();
  }

  /**
   * Maps granules so that a request for the commons fits at an offset, if nothing is in the way.
   */
  @Nullable Spot mapAt(Segment range, long offset, Request request, long unit) {
    long end = offset + request.size;
    long unmapped = 0;
    Span last = null;
    for (Span span = range.head;
        span.offset < end && !span.equals(last);
        last = span, span = span.next) {
      long shared = Math.min(end, span.end()) - Math.max(offset, span.offset);
      if (shared > 0 && !span.isGap() && !(span.isFree && span.lane == lanes.commons)) {
        return null;
      }
      unmapped += shared > 0 && span.isGap() ? shared : 0;
    }
    if (end > range.end() || offset % granule != 0) {
      return null;
    }
    return unmapped == 0
        ? new Spot(lanes.commons.freeSpanAt(offset), offset)
        : remap(new Site(range, offset, request.size, unmapped), request, unit);
  }

  private @Nullable Spot remap(Site site, Request request, long unit) {
    long start = System.nanoTime();
    try (GranuleStock stock = newStock()) {
      long fresh = Math.min(site.unmappedBytes(), supply.ledger.room() & -granule);
      if (donors(site, site.unmappedBytes() - fresh, request) == null) {
        return null;
      }
      // The driver may refuse what the budget allows, and then more must move.
      stock.create(fresh, unit);
      long moved = site.unmappedBytes() - stock.bytes();
      List<Donor> donors = donors(site, moved, request);
      if (donors == null) {
        return null;
      }
      Fence lastUse = Fence.NONE;
      for (Donor donor : donors) {
        lastUse = lastUse.and(lanes.pending.over(donor.offset, donor.size));
      }
      if (!request.outlast(lastUse)) {
        return null;
      }
      for (Donor donor : donors) {
        unmap(lanes.commons.freeSpanAt(donor.offset), donor.offset, donor.size, stock);
      }
      supply.reclaimed(donors.stream().mapToLong(Donor::size).sum(), start);
      return fill(site, 0, lanes.commons, stock, unit);
    }
  }

  /** Idle granules that lie side by side. */
  private record Donor(long offset, long size, boolean mustWait) {}

  /** Chooses idle granules outside a site, or returns null if there are too few. */
  private @Nullable List<Donor> donors(Site site, long bytes, Request request) {
    List<Donor> candidates = new ArrayList<>();
    for (Span free : lanes.commons.freeSpans()) {
      if (free.segment.isVirtual) {
        addDonor(candidates, free.offset, Math.min(free.end(), site.offset()), request);
        addDonor(candidates, Math.max(free.offset, site.end()), free.end(), request);
      }
    }
    // The shortest runs are the least use where they are.
    candidates.sort(Comparator.comparing(Donor::mustWait).thenComparingLong(Donor::size));
    List<Donor> chosen = new ArrayList<>();
    long left = bytes;
    for (int i = 0; left > 0 && i < candidates.size(); i++) {
      Donor donor = candidates.get(i);
      long end = donor.offset + donor.size;
      long offset = borderBelow(end - Math.min(left, donor.size));
      chosen.add(new Donor(offset, end - offset, donor.mustWait));
      left -= end - offset;
    }
    return left > 0 ? null : chosen;
  }

  private void addDonor(List<Donor> donors, long start, long end, Request request) {
    long size = wholeBytesIn(start, end);
    if (size > 0) {
      long offset = borderAbove(start);
      boolean mustWait = !lanes.pending.over(offset, size).isFreeFor(request.user);
      donors.add(new Donor(offset, size, mustWait));
    }
  }

  private @Nullable Site choose(Request request, Predicate<Span> usable) {
    Site best = null;
    for (Segment range : ranges) {
      if (range.zone == request.zone) {
        best = Site.cheaper(best, Site.cheapestIn(range, request.size, granule, usable));
      }
    }
    if (best != null) {
      return best;
    }
    Segment range = reserve(request);
    return range == null ? null : Site.cheapestIn(range, request.size, granule, usable);
  }

  private @Nullable Segment reserve(Request request) {
    long least = Sizes.roundUp(request.size, granule);
    long wanted =
        ADDRESS_FACTOR * Math.min(supply.ledger.limit(), LARGEST_RANGE_BYTES / ADDRESS_FACTOR);
    for (long size = Math.max(least, wanted); size >= least; size /= 2) {
      long bytes = size & -granule;
      AddressRange addresses = supply.fetch(0, () -> source().reserve(bytes));
      if (addresses != null) {
        Segment range = supply.newSegment(addresses, request.zone, true);
        ranges.add(range);
        if (request.zone == Zone.SMALL) {
          smallOffsets = new dev.headroom.space.Span(range.base, range.end());
        }
        return range;
      }
    }
    return null;
  }

  VirtualMemory source() {
    return Objects.requireNonNull(memory);
  }

  private GranuleStock newStock() {
    return new GranuleStock(source(), supply);
  }

  /**
   * Maps granules from a stock into a site's holes. Null if the driver refuses.
   *
   * @param ahead how much of the last hole to map beyond the site
   */
  private @Nullable Spot fill(Site site, long ahead, Lane lane, GranuleStock stock, long unit) {
    Segment range = site.segment();
    long from = site.offset() & -granule;
    long to = Sizes.roundUp(site.end(), granule) + ahead;
    List<Span> holes = new ArrayList<>(range.holes);
    holes.removeIf(hole -> hole.end() <= from || hole.offset >= to);
    Span free = null;
    for (Span hole : holes) {
      long start = Math.max(from, hole.offset);
      long end = Math.min(to, hole.end());
      long at = start;
      List<Piece> run = stock.takeRun(end - start, unit);
      List<VirtualMemory.Granule> handles = run.stream().map(Piece::granule).toList();
      int done = 0;
      try {
        while (done < run.size()) {
          long offset = at - range.base;
          List<VirtualMemory.Granule> rest = handles.subList(done, run.size());
          Integer count = supply.fetch(0, () -> ((AddressRange) range.memory).mapRun(offset, rest));
          if (count == null) {
            break;
          }
          for (Piece piece : run.subList(done, done + count)) {
            byOffset.put(at, piece);
            supply.fetchedBytes += piece.size();
            supply.tap.fetched(at, piece.size());
            at += piece.size();
          }
          done += count;
        }
      } finally {
        run.subList(done, run.size()).forEach(stock::add);
        free = at > start ? lanes.addFresh(lane, hole, start, at - start) : null;
      }
      if (at < end) {
        return null;
      }
    }
    return free == null ? null : new Spot(free, site.offset());
  }

  private void unmap(Span free, long offset, long size, GranuleStock stock) {
    Segment range = free.segment;
    supply.tap.reusing(offset, size);
    long at = offset;
    try {
      for (int left = byOffset.subMap(offset, offset + size).size(); left > 0; ) {
        supply.backendCalls++;
        int count = ((AddressRange) range.memory).unmapRun(at - range.base, left);
        for (; count > 0; count--, left--) {
          Piece piece = Objects.requireNonNull(byOffset.remove(at));
          stock.add(piece);
          at += piece.size();
        }
      }
    } finally {
      if (at > offset) {
        supply.tap.returned(offset, at - offset);
        lanes.removeIdle(free, offset, at - offset);
      }
    }
  }

  /**
   * Frees granules from the end of the commons' free span, whose work must have finished.
   *
   * @return the bytes freed: as wanted, rounded up, or all that the span has
   */
  long release(Span free, long wanted) {
    long end = borderBelow(free.end());
    long start = borderBelow(end - Math.min(wanted, wholeBytesIn(free.offset, free.end())));
    try (GranuleStock stock = newStock()) {
      unmap(free, start, end - start, stock);
    }
    return end - start;
  }

  /** Gives back the ranges in which nothing is mapped. */
  void dropEmptyRanges() {
    for (Segment range : List.copyOf(ranges)) {
      if (range.head.size == range.size && !range.isClaimed) {
        ranges.remove(range);
        supply.giveBack(0, range.memory);
      }
    }
  }

  void close() {
    for (Segment range : ranges) {
      supply.giveBack(0, range.memory);
    }
    byOffset.forEach(
        (offset, piece) -> {
          supply.tap.returned(offset, piece.size());
          supply.giveBack(piece.size(), piece.granule());
        });
    ranges.clear();
    byOffset.clear();
  }
}
