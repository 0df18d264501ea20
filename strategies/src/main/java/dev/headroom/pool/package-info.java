/**
 * The stream-ordered pool that holds all device memory.
 *
 * <h2>Locks and streams</h2>
 *
 * <p>Freeing and allocating on one stream takes no lock that another stream uses. Shared locks are
 * taken for a new peak, extra alignment, a scope with a limit, a large buffer without virtual
 * memory, a fresh start, or the first call on one of many streams after a pause. A request's time
 * grows with the streams that are in use, and not with those that are merely open, unless it must
 * search memory with unfinished work.
 *
 * <p>A stream takes other streams' free memory before the pool grows. If one of those then runs
 * short, it keeps its free memory until the budget is full. So two busy streams do not pass the
 * same blocks back and forth, and hundreds of them reserve more than one would.
 *
 * <h2>Granules and allocations</h2>
 *
 * <p>A driver charges for each granule, but one live byte pins a whole one. So on CUDA granules are
 * up to tens of MiB while the budget is roomy, and shrink to 2 MiB as it fills. They move only once
 * it is full. With plain allocations, the pool splits large ones while the budget is roomy, and
 * afterwards reuses one only for a buffer that nearly fills it. Placements do not apply on a
 * backend without sub-allocation, and {@code numa-aware} uses no virtual memory.
 *
 * <p>An empty pool keeps its plain allocations, and uses one wherever a new pool would ask for that
 * size. It keeps its granules too, unless they had to move; then it waits for the earlier work and
 * gives everything back. What it keeps can tip a different job that fits a new pool with nothing to
 * spare, and {@code Pool.clear} removes it.
 *
 * <h2>Lending</h2>
 *
 * <p>The store gives back free parts of its arenas when a buffer finds no room, on a trim, and
 * after the idle age. If buffers are taken during leases, the pool leaves room for the largest of
 * them when it lends. The unoccupied part of an arena is reserved but not live.
 *
 * <h2>Static plans</h2>
 *
 * <p>A buffer that is still open when the recorded step ends gets no place, and neither do requests
 * after the first 1,048,576. After a miss, a plan looks up to 64 requests ahead for the point where
 * the step carries on. Its memory counts as live throughout, so leave room for fallbacks. Without
 * sub-allocation only buffers of one size share a place, which can need far more than the pool.
 * Planned and declared buffers have the device's own alignment, and cannot be shared. Nor can
 * unified buffers, which go back to the driver at the next unified allocation, shortage or trim.
 */
@NullMarked
package dev.headroom.pool;

import org.jspecify.annotations.NullMarked;
