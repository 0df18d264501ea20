/** The commands, their options and their output. */
@NullMarked
package dev.headroom.cli;

import org.jspecify.annotations.NullMarked;
