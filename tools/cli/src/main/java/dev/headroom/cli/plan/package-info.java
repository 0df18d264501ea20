/** The {@code plan} command. */
@NullMarked
package dev.headroom.cli.plan;

import org.jspecify.annotations.NullMarked;
