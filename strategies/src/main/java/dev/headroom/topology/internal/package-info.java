/** Copies between devices, and the search behind the assignment planner. */
@NullMarked
package dev.headroom.topology.internal;

import org.jspecify.annotations.NullMarked;
