/** Tensors that move between tiers, and the leases that hold them on the device. */
@NullMarked
package dev.headroom.store;

import org.jspecify.annotations.NullMarked;
