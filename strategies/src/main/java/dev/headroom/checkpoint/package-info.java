/**
 * Activation checkpointing: a {@link dev.headroom.checkpoint.CheckpointPolicy} plans a schedule, a
 * {@link dev.headroom.checkpoint.ChainExecutor} runs it, and an {@link
 * dev.headroom.checkpoint.ActivationStore} serves programs that drive the loop themselves.
 */
@NullMarked
package dev.headroom.checkpoint;

import org.jspecify.annotations.NullMarked;
