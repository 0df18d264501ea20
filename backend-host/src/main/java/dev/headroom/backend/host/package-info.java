/**
 * The {@code host} backend, which needs no driver. {@link dev.headroom.backend.host.Host} unwraps
 * its memory and launches kernels.
 */
@NullMarked
package dev.headroom.backend.host;

import org.jspecify.annotations.NullMarked;
