package dev.headroom.tokenizer;

/**
 * Text that is one token wherever it stands, such as {@code <|endoftext|>}.
 *
 * @param isSingleWord whether it counts only with no letter, digit or underscore beside it
 * @param stripsLeft whether it swallows the white space before it
 * @param stripsRight whether it swallows the white space after it
 * @param isNormalized whether it is looked for after the text is normalised, and not before
 */
record AddedToken(
    String text,
    boolean isSingleWord,
    boolean stripsLeft,
    boolean stripsRight,
    boolean isNormalized) {
  static AddedToken plain(String text, boolean isSpecial) {
    return new AddedToken(text, false, false, false, !isSpecial);
  }

  /** Reads either its text alone or an object with its settings. */
  static AddedToken of(Setting token, boolean isSpecial) {
    if (token.isText()) {
      return plain(token.text(), isSpecial);
    }
    return new AddedToken(
        token.get("content").text(),
        token.get("single_word").flag(false),
        token.get("lstrip").flag(false),
        token.get("rstrip").flag(false),
        token.get("normalized").flag(!token.get("special").flag(isSpecial)));
  }
}
