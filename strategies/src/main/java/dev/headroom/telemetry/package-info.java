/**
 * Where the memory went: marks for the event log, leak reports, the debug mode and the management
 * bean.
 */
@NullMarked
package dev.headroom.telemetry;

import org.jspecify.annotations.NullMarked;
