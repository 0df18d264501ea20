/**
 * The {@code host} backend, which needs no driver. {@link dev.headroom.backend.host.Host} unwraps
 * its memory and launches kernels.
 *
 * <p>Allocations are rounded to whole pages, and cost memory only from their first use. Slices
 * start at multiples of 64. On Linux, memory comes from {@code mmap} with transparent huge pages,
 * and free memory is {@code MemAvailable}, lowered to what the control groups leave. Elsewhere it
 * comes from {@code malloc}, and macOS tells its free memory only with the option {@code memory}.
 * Granules have 2 MiB, and each scattered one counts against {@code vm.max_map_count}, whose usual
 * value allows about 128 GiB.
 *
 * <p>There may be up to 4,096 devices, and all openings of one through the same backend share its
 * memory and its link. The simulated link paces uploads, downloads and copies between devices, and
 * streams that share a direction take turns of 4 ms. A device with a link is not host-addressable.
 *
 * <p>A kernel that synchronizes or closes its own stream gets an {@code IllegalStateException}. One
 * that touches unmapped addresses gets an {@code InternalError}, or in native code ends the JVM.
 */
@NullMarked
package dev.headroom.backend.host;

import org.jspecify.annotations.NullMarked;
