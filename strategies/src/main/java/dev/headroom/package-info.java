/** The entry point: {@link dev.headroom.Headroom}, and the scopes that own its memory. */
@NullMarked
package dev.headroom;

import org.jspecify.annotations.NullMarked;
