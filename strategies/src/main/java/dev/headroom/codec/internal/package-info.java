/** The built-in codecs, which are reached by name like any other. */
@NullMarked
package dev.headroom.codec.internal;

import org.jspecify.annotations.NullMarked;
