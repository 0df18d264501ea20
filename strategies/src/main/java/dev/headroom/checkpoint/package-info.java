/**
 * Activation checkpointing: a {@link dev.headroom.checkpoint.CheckpointPolicy} plans a schedule, a
 * {@link dev.headroom.checkpoint.ChainExecutor} runs it, and an {@link
 * dev.headroom.checkpoint.ActivationStore} serves programs that drive the loop themselves.
 *
 * <h2>Policies</h2>
 *
 * <p>{@code optimal} searches the nested schedules, in which an output that is kept stays until the
 * backward pass that reads it (Beaumont et al., 2019). It always finds the smallest budget that any
 * of them fits, and up to about 20 stages also the cheapest. Beyond that it approximates, which at
 * 100 stages costs about 0.1% of a pass. It never recomputes more than {@code every:N}, {@code
 * dynamic} or {@code sqrt} (Chen et al., 2016).
 *
 * <p>{@code auto} simulates kernels, downloads and uploads as three queues, for {@code optimal}'s
 * schedule and about 200 mixtures of offloading and recomputing. It takes the fastest that the host
 * and disk have room for. Online, {@code sqrt} keeps the outputs whose number is a square, and
 * {@code dynamic} keeps one while the bytes in use are within its share.
 *
 * <h2>The memory model</h2>
 *
 * <p>The chain's input counts as no bytes. A backward step needs the stage's input and record, and
 * holds the gradients of both its output and its input while it runs. The peak is the most bytes on
 * the device during any step.
 *
 * <h2>The executor</h2>
 *
 * <p>In its first pass, the executor stays within its budget by dropping its oldest records and
 * then offloading its oldest outputs, or dropping those too if the host and disk are full. If
 * tensors grow later, it offloads the excess and plans again. Without a budget, a policy aims at
 * what the other tensors leave of 90% of the device budget, but never below half of that budget,
 * nor below 1.5 times the least that the policy needs. A stage never returns its input, so leave
 * out one that does nothing.
 */
@NullMarked
package dev.headroom.checkpoint;

import org.jspecify.annotations.NullMarked;
