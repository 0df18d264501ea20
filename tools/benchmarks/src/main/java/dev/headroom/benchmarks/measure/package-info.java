/** What every benchmark uses: its options, its peers' processes, timings and figures. */
@NullMarked
package dev.headroom.benchmarks.measure;

import org.jspecify.annotations.NullMarked;
