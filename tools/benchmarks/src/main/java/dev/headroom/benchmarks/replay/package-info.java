/** The pool's use of memory, on the simulated device of {@code headroom replay}. */
@NullMarked
package dev.headroom.benchmarks.replay;

import org.jspecify.annotations.NullMarked;
