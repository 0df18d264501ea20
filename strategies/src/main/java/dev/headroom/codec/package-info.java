/** Encodings that let the host and disk tiers hold more. */
@NullMarked
package dev.headroom.codec;

import org.jspecify.annotations.NullMarked;
