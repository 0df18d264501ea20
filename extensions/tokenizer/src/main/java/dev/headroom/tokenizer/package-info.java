/**
 * Byte-level byte-pair tokenizers, read from a model's folder. Start at {@link
 * dev.headroom.tokenizer.Tokenizer}.
 *
 * <p>These parts of a {@code tokenizer.json} are implemented, and any other is refused by name:
 *
 * <ul>
 *   <li>The normalizers NFC, NFD, NFKC, NFKD and Lowercase. Java's tables also cover recent
 *       characters that {@code tokenizers} leaves as they are.
 *   <li>The pre-tokenizers Split, Digits and Punctuation, and ByteLevel once.
 *   <li>BPE without dropout, affixes or byte fallback. A byte that the vocabulary lacks becomes its
 *       unknown token, or is left out if it has none.
 *   <li>The post-processors ByteLevel, TemplateProcessing, RobertaProcessing and BertProcessing.
 *       Truncation and padding are ignored.
 * </ul>
 *
 * <p>As in {@code transformers}, {@code tokenizer_config.json} can override {@code
 * add_prefix_space}, and chooses between GPT-2's and Qwen2's rules for a {@code vocab.json}. Tokens
 * that it, {@code special_tokens_map.json} or {@code added_tokens.json} add count wherever the text
 * spells them. Patterns may read a text 1,000 times over. A GGUF file must have the model {@code
 * gpt2}, with the rules {@code gpt-2}, {@code smollm}, {@code qwen2}, {@code deepseek-r1-qwen},
 * {@code llama-bpe}, {@code llama3} or {@code llama-v3}.
 */
@NullMarked
package dev.headroom.tokenizer;

import org.jspecify.annotations.NullMarked;
