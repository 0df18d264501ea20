/** The store's workings. Not exported. */
@NullMarked
package dev.headroom.store.internal;

import org.jspecify.annotations.NullMarked;
