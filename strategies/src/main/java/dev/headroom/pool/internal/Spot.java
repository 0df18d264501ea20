package dev.headroom.pool.internal;

/** Where in a free span a block can go. */
record Spot(Span free, long offset) {}
