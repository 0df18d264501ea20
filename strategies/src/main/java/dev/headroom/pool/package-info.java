/** The stream-ordered pool that holds all device memory. */
@NullMarked
package dev.headroom.pool;

import org.jspecify.annotations.NullMarked;
