/** The search for a cheap assignment of items to devices. It works on numbers alone. */
@NullMarked
package dev.headroom.topology.internal.assignment;

import org.jspecify.annotations.NullMarked;
