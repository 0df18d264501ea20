/** The sharded store. {@link dev.headroom.shard.internal.Courier} says how ranks stay in step. */
@NullMarked
package dev.headroom.shard.internal;

import org.jspecify.annotations.NullMarked;
