/** Several devices in one process: their links, copies between them, and what goes on which. */
@NullMarked
package dev.headroom.topology;

import org.jspecify.annotations.NullMarked;
