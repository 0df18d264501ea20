package dev.headroom.tokenizer;

import static java.nio.charset.StandardCharsets.UTF_8;

import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.function.Consumer;
import java.util.stream.IntStream;

/**
 * Byte-level byte pairs, as Hugging Face's {@code tokenizers} computes them. Added tokens are cut
 * out of the text; the rest is normalised and split into words; each word's bytes are then merged.
 */
final class PairTokenizer extends Tokenizer {
  /** A language's common words, which make up nearly all of a text, in some megabytes. */
  private static final int MOST_REMEMBERED_WORDS = 1 << 16;

  /** The tokens that go before and after every text. */
  record Frame(List<Integer> before, List<Integer> after) {
    static final Frame NONE = new Frame(List.of(), List.of());
  }

  private final Vocabulary vocabulary;
  private final AddedTokens added;
  private final Splitter splitter;
  private final Frame frame;

  PairTokenizer(Vocabulary vocabulary, AddedTokens added, Splitter splitter, Frame frame) {
    this.vocabulary = vocabulary;
    this.added = added;
    this.splitter = splitter;
    this.frame = frame;
  }

  @Override
  protected int[] encode(byte[] text) {
    IntStream.Builder tokens = IntStream.builder();
    Map<String, int[]> remembered = new HashMap<>();
    Consumer<String> words =
        word -> {
          if (remembered.size() == MOST_REMEMBERED_WORDS) {
            remembered.clear();
          }
          for (int token : remembered.computeIfAbsent(word, vocabulary::encode)) {
            tokens.add(token);
          }
        };
    frame.before.forEach(tokens::add);
    added.split(new String(text, UTF_8), tokens, part -> splitter.split(part, words));
    frame.after.forEach(tokens::add);
    return tokens.build().toArray();
  }

  @Override
  protected byte[] bytesOf(int token) {
    return added
        .textOf(token)
        .map(text -> text.getBytes(UTF_8))
        .orElseGet(() -> vocabulary.bytesOf(token));
  }
}
