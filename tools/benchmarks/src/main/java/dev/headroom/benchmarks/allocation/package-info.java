/** The cost of freeing one block and allocating another, beside other allocators on the JVM. */
@NullMarked
package dev.headroom.benchmarks.allocation;

import org.jspecify.annotations.NullMarked;
