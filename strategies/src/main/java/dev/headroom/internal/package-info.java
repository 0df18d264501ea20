/** What every package of this module shares, and users do not see. */
@NullMarked
package dev.headroom.internal;

import org.jspecify.annotations.NullMarked;
