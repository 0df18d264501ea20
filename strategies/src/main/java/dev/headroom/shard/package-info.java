/** State that is split over ranks, and the collective operations that put it together again. */
@NullMarked
package dev.headroom.shard;

import org.jspecify.annotations.NullMarked;
