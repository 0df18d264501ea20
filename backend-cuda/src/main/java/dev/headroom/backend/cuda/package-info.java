/**
 * The {@code cuda} backend. {@link dev.headroom.backend.cuda.Cuda} connects it to a program's own
 * JCuda code.
 *
 * <p>A call is cheapest when the device's context is already current. A virtual thread's waits,
 * allocations and mappings move to a short-lived platform thread. Allocations and slices are
 * aligned to 256 bytes. Peer access is enabled both ways, and stays enabled. Only pinned memory is
 * copied asynchronously. After a kernel fault, waits throw and closing does not.
 *
 * <p>The driver packs small requests into shared pages of 2 MiB, whose unused part a budget does
 * not count. Copies and fills span adjacent granules in one call, which {@code cuda.h} neither
 * promises nor forbids. Strided planes or rows that lie further apart than the device's maximum
 * pitch take a call each.
 *
 * <p>WSL2's {@code NOT_READY} from {@code cuMemSetAccess} and Windows's {@code ALREADY_MAPPED} from
 * {@code cuMemHostAlloc} count as running out of memory. On Windows the driver may hold work back
 * until something polls or waits for it. A program may bring JCuda's natives itself, but on the
 * module path JCuda cannot see them, so Headroom must load it first.
 */
@NullMarked
package dev.headroom.backend.cuda;

import org.jspecify.annotations.NullMarked;
