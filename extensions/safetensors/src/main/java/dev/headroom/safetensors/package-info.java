/** Reads and writes safetensors files, single and sharded. Start at {@link Safetensors}. */
@NullMarked
package dev.headroom.safetensors;

import org.jspecify.annotations.NullMarked;
