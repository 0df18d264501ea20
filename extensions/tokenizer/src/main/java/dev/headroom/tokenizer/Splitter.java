package dev.headroom.tokenizer;

import java.util.function.Consumer;

/** A rule that cuts text into words, across which nothing is merged. */
@FunctionalInterface
interface Splitter {
  Splitter NONE = (text, words) -> words.accept(text);

  /** Hands over the words of a text that is not empty, in order. None of them is empty. */
  void split(String text, Consumer<String> words);

  /** Cuts each of its words further. */
  default Splitter then(Splitter next) {
    return (text, words) -> split(text, word -> next.split(word, words));
  }

  /**
   * Spells the words in the {@link ByteAlphabet}.
   *
   * @param addsSpace whether a text's first word gets a space before it, as the others have
   */
  static Splitter byteLevel(boolean addsSpace, Splitter rule) {
    return (text, words) ->
        rule.split(
            addsSpace && !text.startsWith(" ") ? " " + text : text,
            word -> words.accept(ByteAlphabet.spell(word)));
  }
}
