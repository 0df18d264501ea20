/** The built-in eviction policies. Pure: they see lists of uses, and no device. Not exported. */
@NullMarked
package dev.headroom.store.eviction;

import org.jspecify.annotations.NullMarked;
