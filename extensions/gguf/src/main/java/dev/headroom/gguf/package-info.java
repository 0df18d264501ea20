/**
 * Opens GGUF models, in one file or split. Start at {@link Gguf}.
 *
 * <p>Each part must state its own number, and the same counts of parts and tensors. Withdrawn
 * types, tensors that overlap or are not aligned, repeated names and arrays of arrays are refused.
 * A count or length is checked against its limit and the file's size before anything is allocated
 * for it.
 */
@NullMarked
package dev.headroom.gguf;

import org.jspecify.annotations.NullMarked;
