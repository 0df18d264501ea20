/**
 * Byte-level byte-pair tokenizers, read from a model's folder. Start at {@link
 * dev.headroom.tokenizer.Tokenizer}.
 */
@NullMarked
package dev.headroom.tokenizer;

import org.jspecify.annotations.NullMarked;
