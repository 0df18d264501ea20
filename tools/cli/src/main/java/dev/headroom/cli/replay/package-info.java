/** Runs traces of allocations through the real pool, on a device that has no memory. */
@NullMarked
package dev.headroom.cli.replay;

import org.jspecify.annotations.NullMarked;
