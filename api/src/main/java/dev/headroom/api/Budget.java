package dev.headroom.api;

/**
 * A limit on a tier's memory: a {@link ByteSize}, or a share of all that the tier has. Immutable.
 */
public sealed interface Budget permits ByteSize, Share {
  /** The limit in bytes, on a tier of the given size. */
  long bytesOutOf(long totalBytes);

  /**
   * Returns a share of the tier.
   *
   * @throws IllegalArgumentException unless it is above 0 and at most 100
   */
  static Budget ofPercent(double percent) {
    return new Share(percent);
  }

  /**
   * Reads a share such as {@code 80%}, or a size as {@link ByteSize#parse} does.
   *
   * @throws IllegalArgumentException if the text is neither
   */
  static Budget parse(String text) {
    return text.strip().endsWith("%") ? Share.parse(text) : ByteSize.parse(text);
  }
}
