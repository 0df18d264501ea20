/** A runtime's statistics as Micrometer meters. */
@NullMarked
package dev.headroom.micrometer;

import org.jspecify.annotations.NullMarked;
