package dev.headroom.pool.internal;

import dev.headroom.api.Allocator;
import dev.headroom.api.DeviceMemory;
import java.util.EnumSet;
import java.util.LinkedHashSet;
import java.util.List;
import java.util.Set;
import org.jspecify.annotations.Nullable;

/**
 * The pool's plain allocations: how large the next one is, and giving them back. Needs every lock.
 */
final class Segments {
  private static final long SMALL_STEP = 2 << 20;
  private static final long TENSOR_STEP = 8 << 20;
  private static final long BUFFER_STEP = 20 << 20;

  /** The pool grows by this part of itself, which bounds both the calls and the unused tail. */
  private static final int TENSOR_GROWTH_DIVISOR = 48;

  /** Buffers cannot move, so one that lives long pins its segment; theirs stay smaller. */
  private static final int BUFFER_GROWTH_DIVISOR = 250;

  private static final int MOST_SPARES = 4;

  /** Spares are at most this part of the pool. */
  private static final int SPARE_DIVISOR = 128;

  private final Allocator allocator;
  private final Sizes sizes;
  private final Supply supply;
  private final Lanes lanes;
  private final Set<Segment> all = new LinkedHashSet<>();

  Segments(Allocator allocator, Sizes sizes, Supply supply, Lanes lanes) {
    this.allocator = allocator;
    this.sizes = sizes;
    this.supply = supply;
    this.lanes = lanes;
  }

  /** Adds a segment that holds the request to its lane, and returns the free span. */
  @Nullable Span grow(Request request) {
    long generous = generousSize(request);
    Span span = generous > request.size ? add(request.lane, generous, request.zone) : null;
    return span != null ? span : add(request.lane, request.size, request.zone);
  }

  /**
   * Fetches a little ahead for small buffers, while the driver is being called anyway. The blocks
   * that a placement keeps whole lie differently in each step, so the same step can need a little
   * more when it is repeated.
   */
  void topUpSpares() {
    long held = supply.ledger.held();
    long wanted = Math.min(MOST_SPARES, held / SPARE_DIVISOR / SMALL_STEP);
    if (wanted == 0 || !sizes.canSplit || held > supply.ledger.limit() / 2) {
      return;
    }
    for (Span free : lanes.commons.freeSpans()) {
      wanted -= free.segment.zone == Zone.SMALL && free.isWholeSegment() ? 1 : 0;
    }
    while (wanted > 0 && add(lanes.commons, SMALL_STEP, Zone.SMALL) != null) {
      wanted--;
    }
  }

  private long generousSize(Request request) {
    if (!sizes.canSplit) {
      return request.size;
    }
    long step =
        switch (request.zone) {
          case SMALL -> smallStep(supply.ledger.limit());
          case MEDIUM -> mediumStep(request.isForTensor());
          case LARGE -> 0;
        };
    // Programs repeat their sizes, so a multiple of this one is likely to be used up.
    long size = Math.max(1, step / request.size) * request.size;
    long room = supply.ledger.room();
    if (request.zone != Zone.LARGE && room < size + step / 2) {
      size = room;
    }
    size = Math.min(size, sizes.largest) & -sizes.unit;
    while (size > request.size && sizes.charge(size) > room) {
      size = (size - Math.max(sizes.unit, sizes.charge(size) - room)) & -sizes.unit;
    }
    return size < request.size
        ? request.size
        : Math.min(sizes.charge(size), sizes.largest) & -sizes.unit;
  }

  /**
   * Raises a budget that is enough as things lie to one that is likely to be enough in a new run.
   * Shared segments grow with the budget, so there each kind may end in a longer unused tail.
   */
  static long withRoomForTails(long budget, List<Span> staying) {
    Set<Zone> zones = EnumSet.noneOf(Zone.class);
    staying.stream()
        .filter(span -> !span.segment.isVirtual)
        .forEach(span -> zones.add(span.segment.zone));
    long raised = budget;
    for (long before = -1; raised > before; ) {
      before = raised;
      long steps =
          (zones.contains(Zone.SMALL) ? smallStep(before) : 0)
              + (zones.contains(Zone.MEDIUM) ? leastMediumStep(false, before) : 0);
      raised = Sizes.saturatedSum(budget, steps);
    }
    return raised;
  }

  private static long smallStep(long limit) {
    return Math.min(SMALL_STEP, limit / 8);
  }

  private static long leastMediumStep(boolean forTensor, long limit) {
    return Math.min(forTensor ? TENSOR_STEP : BUFFER_STEP, limit / 4);
  }

  private long mediumStep(boolean forTensor) {
    long least = leastMediumStep(forTensor, supply.ledger.limit());
    // Each stream has a tail of its own.
    int divisor =
        forTensor ? TENSOR_GROWTH_DIVISOR : BUFFER_GROWTH_DIVISOR * lanes.streams().size();
    return Math.max(least, supply.ledger.held() / divisor);
  }

  @Nullable Span add(Lane lane, long size, Zone zone) {
    if (size > sizes.largest) {
      return null;
    }
    DeviceMemory memory = supply.fetch(sizes.charge(size), () -> allocator.allocate(size));
    if (memory == null) {
      return null;
    }
    supply.fetchedBytes += sizes.charge(size);
    Segment segment = supply.newSegment(memory, zone, false);
    all.add(segment);
    supply.tap.fetched(segment.base, size);
    return lanes.addFresh(lane, segment.head, segment.base, size);
  }

  /** Frees the segment that a free span of the commons covers. Its work must have finished. */
  long release(Span whole) {
    Segment segment = whole.segment;
    supply.tap.reusing(segment.base, segment.size);
    lanes.removeIdle(whole, whole.offset, whole.size);
    all.remove(segment);
    giveBack(segment);
    return sizes.charge(segment.size);
  }

  void close() {
    for (Segment segment : all) {
      giveBack(segment);
    }
    all.clear();
  }

  private void giveBack(Segment segment) {
    supply.tap.returned(segment.base, segment.size);
    supply.giveBack(sizes.charge(segment.size), segment.memory);
  }
}
