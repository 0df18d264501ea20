/** What the pool and the store tell of their work, and where that goes. Not exported. */
@NullMarked
package dev.headroom.telemetry.internal;

import org.jspecify.annotations.NullMarked;
