/**
 * Several devices in one process: their links, copies between them, and what goes on which.
 *
 * <p>The planner's search is heuristic. It usually proves a plan best for up to a dozen
 * allocations, and does not try beyond 256. It takes sizes as given, so leave room for the pool's
 * rounding, and it does not model copies that overlap or share a link.
 */
@NullMarked
package dev.headroom.topology;

import org.jspecify.annotations.NullMarked;
