package dev.headroom.tokenizer;

/** Text that may be read only so often, so that a file's pattern cannot backtrack without end. */
final class MeteredText implements CharSequence {
  /** Published patterns read each character fewer than 20 times. */
  private static final long READS_PER_CHARACTER = 1000;

  /** The pattern has read too much. */
  static final class Exhausted extends RuntimeException {
    private static final long serialVersionUID = 1;
  }

  private final String text;
  private long readsLeft;

  MeteredText(String text) {
    this.text = text;
    readsLeft = READS_PER_CHARACTER * (text.length() + READS_PER_CHARACTER);
  }

  @Override
  public char charAt(int index) {
    if (--readsLeft < 0) {
      throw new Exhausted();
    }
    return text.charAt(index);
  }

  @Override
  public int length() {
    return text.length();
  }

  @Override
  public CharSequence subSequence(int start, int end) {
    return text.subSequence(start, end);
  }

  @Override
  public String toString() {
    return text;
  }
}
