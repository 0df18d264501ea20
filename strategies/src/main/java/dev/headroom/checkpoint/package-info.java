/** Activation checkpointing. */
@NullMarked
package dev.headroom.checkpoint;

import org.jspecify.annotations.NullMarked;
