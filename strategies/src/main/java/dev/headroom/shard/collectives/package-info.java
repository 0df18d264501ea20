/** The built-in provider, whose ranks are threads. */
@NullMarked
package dev.headroom.shard.collectives;

import org.jspecify.annotations.NullMarked;
