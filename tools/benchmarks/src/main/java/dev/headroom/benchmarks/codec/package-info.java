/** The codecs' speed and ratios, beside a plain copy and plain zstd. */
@NullMarked
package dev.headroom.benchmarks.codec;

import org.jspecify.annotations.NullMarked;
