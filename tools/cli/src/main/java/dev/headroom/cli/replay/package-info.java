/**
 * Runs traces of allocations through the real pool, on a device that has no memory.
 *
 * <p>The device aligns and rounds as the CUDA backend does. It ends a replay with status 1 if the
 * pool passes the budget, overlaps two buffers, or takes away memory that is in use. Work finishes
 * at once and events run on one thread, so the waits of a real device do not show. An event log's
 * evictions stay those of the logged run.
 */
@NullMarked
package dev.headroom.cli.replay;

import org.jspecify.annotations.NullMarked;
