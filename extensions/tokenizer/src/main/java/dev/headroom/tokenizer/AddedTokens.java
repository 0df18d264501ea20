package dev.headroom.tokenizer;

import java.util.Collection;
import java.util.HashMap;
import java.util.Map;
import java.util.Optional;
import java.util.function.Consumer;
import java.util.function.IntConsumer;
import java.util.function.UnaryOperator;

/** A tokenizer's added tokens. Some are sought before the text is normalised, and some after. */
final class AddedTokens {
  private final UnaryOperator<String> normalizer;
  private final AddedTokenFinder inRawText = new AddedTokenFinder();
  private final AddedTokenFinder inNormalText = new AddedTokenFinder();
  private final Map<String, Integer> ids = new HashMap<>();
  private final Map<Integer, String> beyondVocabulary = new HashMap<>();

  /**
   * A token that the vocabulary lacks takes the next free id. That is how {@code tokenizers}
   * numbers them, whatever ids their files note.
   */
  AddedTokens(
      Collection<AddedToken> tokens, Vocabulary vocabulary, UnaryOperator<String> normalizer) {
    this.normalizer = normalizer;
    for (AddedToken token : tokens) {
      Optional<Integer> known = vocabulary.idOf(token.text());
      int id = known.orElse(vocabulary.size() + beyondVocabulary.size());
      ids.put(token.text(), id);
      if (known.isEmpty()) {
        beyondVocabulary.put(id, token.text());
      }
      if (token.isNormalized()) {
        inNormalText.add(normalizer.apply(token.text()), token, id);
      } else {
        inRawText.add(token.text(), token, id);
      }
    }
  }

  Optional<Integer> idOf(String text) {
    return Optional.ofNullable(ids.get(text));
  }

  /** Empty for a token that the vocabulary spells. */
  Optional<String> textOf(int token) {
    return Optional.ofNullable(beyondVocabulary.get(token));
  }

  /** Hands over the added tokens of a text, and the normalised parts between them, in order. */
  void split(String text, IntConsumer tokens, Consumer<String> between) {
    inRawText.split(
        text, tokens, part -> inNormalText.split(normalizer.apply(part), tokens, between));
  }
}
