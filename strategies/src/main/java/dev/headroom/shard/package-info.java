/**
 * State that is split over ranks, and the collective operations that put it together again.
 *
 * <p>Summing takes up to 4 MiB of scratch memory on each rank, or 64 KiB for each other rank if
 * that is more, outside the budgets. Between threads, a segment of a confined arena costs one more
 * copy. Messages pass through the pinned host tier, and not directly between GPUs. Small tensors,
 * such as biases, are gathered from further ahead, so that they share one message. If a lease of
 * the caller's own holds up a message that it waits for, it gets an {@code IllegalStateException}
 * within a second, and may close the lease and wait again. After any other failure a sharded store
 * can only be closed.
 *
 * <p>With N ranks, W bytes of float32 weights and at most L of them in one lease, a step with AdamW
 * gathers 2W(N - 1)/N and reduces half of that. It uploads 2W + W/N and downloads W + W/N, if
 * shards and activations fit on the device. Gathered copies take at most 2L, and a sixteenth of W
 * or 256 MiB, whichever is less. A checkpoint policy gathers a stage again each time that it
 * recomputes it.
 *
 * <p>{@code Job.join} takes a process for one of several if the environment has a rank with a size
 * above 1 of the same name, such as {@code RANK} and {@code WORLD_SIZE}, or a rank above 0 whose
 * name can mean nothing else, such as {@code MPI_RANK}. A launcher that sets no such variable
 * cannot be told from a shell.
 */
@NullMarked
package dev.headroom.shard;

import org.jspecify.annotations.NullMarked;
