/**
 * Llama-style models, whose weights stay as stored and whose caches grow and fork.
 *
 * <p>{@code Linear} leases a matrix in tiles of rows, in its stored type. A tile is about a 32nd of
 * the weights or 32 MiB, whichever is less. {@code Chat} is a scope of growable tensors, to which
 * {@code Attention} appends, and {@code Generator} reads a common prefix once and forks it. A pass
 * takes up to 128 tokens, and moves the weights that are not resident.
 *
 * <p>Activations and caches are float32. On OpenCL and CUDA, the other prompts of a batch can
 * change the rounding of a prompt's attention. Of {@code generation_config.json}, the end tokens
 * and the repetition penalty apply, what only sampling reads is not used, and whatever else changes
 * a greedy choice is refused. So are a tensor that is missing, extra or of the wrong shape, and an
 * unknown key in the rotary settings or under a GGUF file's architecture.
 */
@NullMarked
package dev.headroom.llama;

import org.jspecify.annotations.NullMarked;
