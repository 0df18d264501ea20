/** Speed and traffic, each measured beside a peer or a limit in the same run. */
@NullMarked
package dev.headroom.benchmarks;

import org.jspecify.annotations.NullMarked;
