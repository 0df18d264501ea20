package dev.headroom.pool.internal;

import dev.headroom.api.UnifiedAllocator;
import dev.headroom.api.UnifiedMemory;
import dev.headroom.order.Fence;
import dev.headroom.order.Timeline;
import java.util.List;
import java.util.Objects;
import java.util.function.BiFunction;
import java.util.function.Function;
import java.util.function.Supplier;
import java.util.stream.IntStream;
import org.jspecify.annotations.Nullable;

/** Serves the requests that take every lock: loans, and what a lane cannot serve alone. */
final class SlowPath {
  /** How often a request waits with the locks released, before it stops others from overtaking. */
  private static final int POLITE_WAITS = 4;

  private final DevicePool pool;
  private final Lanes lanes;
  private final Sizes sizes;
  private final Supply supply;
  private final Segments segments;
  private final IdleMemory idle;
  private final Placer placer;

  SlowPath(DevicePool pool, Segments segments, IdleMemory idle, Placer placer) {
    this.pool = pool;
    lanes = pool.lanes;
    sizes = pool.sizes;
    supply = pool.supply;
    this.segments = segments;
    this.idle = idle;
    this.placer = placer;
  }

  Request request(Lane lane, Timeline user, long size) {
    return new Request(lane, user, size, pool.virtual);
  }

  /**
   * Runs the slow path, and finishes with the span under the same locks. If the device must be
   * waited for, it releases them meanwhile, so that other threads can still free and allocate.
   */
  <T> @Nullable T attempt(
      Supplier<Request> newRequest, boolean mayBlock, BiFunction<Span, Request, T> finish) {
    return attempt(newRequest, placer::place, mayBlock, finish);
  }

  /** The same with another way to find the span. */
  <T> @Nullable T attempt(
      Supplier<Request> newRequest,
      Function<Request, @Nullable Span> place,
      boolean mayBlock,
      BiFunction<Span, Request, T> finish) {
    for (int waits = 0; ; waits++) {
      Request request;
      lanes.lockAll();
      try {
        pool.requireOpen();
        request = newRequest.get();
        request.mayBlock = waits == POLITE_WAITS;
        request.mayRemap = mayBlock;
        Span span = place.apply(request);
        if (span != null) {
          T result = finish.apply(span, request);
          if (request.missed) {
            request.lane.tally.missed();
          }
          lanes.settlePeak();
          return result;
        }
      } finally {
        lanes.unlockAll();
      }
      if (!mayBlock || request.obstacle == Fence.NONE) {
        return null;
      }
      request.obstacle.stall();
    }
  }

  /** Takes a span of the commons for each size, or none. Needs every lock. */
  @Nullable List<Together.Placed> takeTogether(long[] byteSizes, Timeline firstUser) {
    pool.requireOpen();
    Together together = new Together(lanes, sizes, placer, byteSizes, firstUser, pool.virtual);
    if (!together.placeOneByOne()
        && !together.placeAfresh(sizes.pack(byteSizes), supply, segments, idle)) {
      return null;
    }
    return IntStream.range(0, byteSizes.length)
        .mapToObj(index -> Objects.requireNonNull(together.get(index)))
        .toList();
  }

  /** Allocates unified memory, giving idle memory back to make room. Needs every lock. */
  @Nullable UnifiedMemory tryFetchUnified(UnifiedAllocator from, long byteSize, long charge) {
    pool.requireOpen();
    pool.unified.release(Long.MAX_VALUE, Fence::isPassed);
    UnifiedMemory memory = pool.unified.fetch(from, byteSize, charge);
    if (memory != null) {
      return memory;
    }
    lanes.gatherAll();
    long shortfall = charge - supply.ledger.room();
    if (idle.bytes() < Math.max(1, shortfall)) {
      return null;
    }
    // If the driver refused, the budget's room says nothing about how much must go.
    idle.release(shortfall > 0 ? shortfall : Long.MAX_VALUE, _ -> true, DevicePool::waitFor);
    return pool.unified.fetch(from, byteSize, charge);
  }
}
