package dev.headroom.pool.internal;

import dev.headroom.api.AllocationRefusedException;
import dev.headroom.api.DeviceMemory;
import dev.headroom.order.Fence;
import dev.headroom.order.Timeline;
import org.jspecify.annotations.Nullable;

/**
 * Addresses that are lent to one borrower only, so that it finds them vacant whenever it returns.
 * Its loans go back through {@link Lending#takeBack}, and their granules then move on to others.
 */
public final class FixedRange {
  /** Small beside the 128 TiB that a process has, and larger than any card. */
  private static final long LARGEST_BYTES = 512L << 30;

  /** What a library frees leaves gaps, which take addresses but no memory. */
  private static final int ADDRESS_FACTOR = 4;

  private final DevicePool pool;
  private final Segment segment;
  private final long address;

  private FixedRange(DevicePool pool, Segment segment) {
    this.pool = pool;
    this.segment = segment;
    address = segment.memory.deviceAddress().orElse(pool.granules.smallestBytes());
  }

  /**
   * Reserves one that no budget of this device could fill.
   *
   * @throws UnsupportedOperationException if the pool has no virtual memory
   */
  public static FixedRange reserve(DevicePool pool) {
    if (!pool.granules.exist()) {
      throw new UnsupportedOperationException(
          "A region needs virtual memory, but " + pool.whyNoVirtualMemory().orElseThrow());
    }
    long budget = Math.min(pool.usableBudgetBytes(), LARGEST_BYTES);
    long wanted =
        Math.min(LARGEST_BYTES, Math.max(ADDRESS_FACTOR * budget, pool.device.info().totalBytes()));
    return pool.lanes.withAll(
        () -> {
          pool.requireOpen();
          pool.idle.release(
              Long.MAX_VALUE,
              free -> free.segment.isFixed && !free.segment.isClaimed,
              Fence::isPassed);
          for (long size = wanted; size >= budget; size /= 2) {
            Segment range = pool.granules.reservePrivate(size);
            if (range != null) {
              range.isFixed = true;
              range.isClaimed = true;
              return new FixedRange(pool, range);
            }
          }
          throw new AllocationRefusedException(
              "There are no addresses left for a region: " + pool.supply.refusal);
        });
  }

  /** Where it starts among the pool's offsets. */
  public long base() {
    return segment.base;
  }

  public long byteSize() {
    return segment.size;
  }

  /** Its first byte as kernels see it. Where the device shows no addresses, it only is not null. */
  public long address() {
    return address;
  }

  /** What the start of a view must be a multiple of. */
  public long alignment() {
    return pool.allocator().capabilities().alignment();
  }

  public boolean canAddressPinnedMemory() {
    return pool.granules.source().canAddressPinnedMemory();
  }

  /** A view of some of its bytes, for {@link Lending#closeView}. */
  public DeviceMemory view(long start, long byteSize) {
    return segment.memory.slice(start, byteSize);
  }

  /**
   * Lends whole granules, none of which is lent now. It may wait for the device.
   *
   * @param isLasting whether they are likely to come back together, so that large ones will do
   * @return null if only giving something back can help
   */
  public Lending.@Nullable Loan lend(long start, long size, boolean isLasting, Timeline user) {
    return pool.slowPath.attempt(
        () -> pool.slowPath.request(pool.lanes.commons, user, size),
        request -> place(segment.base + start, request, isLasting),
        true,
        (span, request) -> pool.lending.takeOver(span, request.earlierUse));
  }

  private @Nullable Span place(long offset, Request request, boolean isLasting) {
    Granules granules = pool.granules;
    long unit = isLasting ? granules.unitFor(request) : granules.smallestBytes();
    long fetched = pool.supply.fetchedBytes;
    Spot spot = granules.mapAt(segment, offset, request, unit);
    if (spot == null && request.obstacle == Fence.NONE) {
      pool.lanes.gatherAll();
      // Plain allocations cannot move, but their share of the budget can become granules.
      pool.idle.release(Long.MAX_VALUE, free -> !free.segment.isVirtual, request::outlast);
      spot = granules.mapAt(segment, offset, request, unit);
    }
    if (spot == null) {
      return null;
    }
    request.missed = pool.supply.fetchedBytes > fetched;
    request.earlierUse = pool.lanes.pending.remove(offset, request.size);
    return pool.lanes.commons.take(spot.free(), offset, request.size);
  }

  /** Gives up its addresses, which go once nothing is mapped there. It needs no lock. */
  public void close() {
    segment.isClaimed = false;
  }
}
