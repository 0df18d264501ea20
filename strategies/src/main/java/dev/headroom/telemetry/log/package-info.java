/**
 * Reads and writes the event log. This is not API: the file's format is fixed, and these types
 * follow its newest version. Only the report and the command line may use them.
 */
@NullMarked
package dev.headroom.telemetry.log;

import org.jspecify.annotations.NullMarked;
