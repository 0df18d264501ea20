/** The {@code lossless} codec, which is reached by name. */
@NullMarked
package dev.headroom.zstd;

import org.jspecify.annotations.NullMarked;
