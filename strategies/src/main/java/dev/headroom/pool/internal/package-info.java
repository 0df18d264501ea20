/** The pool's workings. Not exported. */
@NullMarked
package dev.headroom.pool.internal;

import org.jspecify.annotations.NullMarked;
