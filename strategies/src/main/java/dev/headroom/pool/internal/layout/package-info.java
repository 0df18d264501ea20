/** Assigns offsets to buffers ahead of time, from sizes and lifetimes alone. */
@NullMarked
package dev.headroom.pool.internal.layout;

import org.jspecify.annotations.NullMarked;
