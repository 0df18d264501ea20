package dev.headroom.gpt2;

import dev.headroom.api.Shape;
import dev.headroom.tokenizer.Tokenizer;
import java.util.Arrays;

/**
 * The sizes of a GPT-2 model.
 *
 * @param vocabulary how many different tokens there are
 * @param positions the longest sequence
 * @param layers each has one attention and one MLP
 * @param width of the embeddings
 * @param heads which divide the width between them
 * @param innerWidth of an MLP's hidden layer
 * @param epsilon what layer normalisation adds to the variance
 */
public record Config(
    int vocabulary,
    int positions,
    int layers,
    int width,
    int heads,
    int innerWidth,
    float epsilon) {
  /** Far above any real model, and low enough that a mistyped count is refused at once. */
  private static final int MOST_LAYERS = 10_000;

  static final float DEFAULT_EPSILON = 1e-5f;

  /**
   * Checks the sizes.
   *
   * @throws IllegalArgumentException if they make no model, or a tensor too large for the kernels
   */
  public Config {
    requirePositive("vocabulary", vocabulary);
    requirePositive("context", positions);
    requirePositive("number of layers", layers);
    requirePositive("width", width);
    requirePositive("number of heads", heads);
    requirePositive("inner width", innerWidth);
    if (width % heads != 0) {
      throw new IllegalArgumentException(
          "%d heads do not divide a width of %d; make the width a multiple of the heads"
              .formatted(heads, width));
    }
    if (layers > MOST_LAYERS) {
      throw new IllegalArgumentException(
          "%d layers are too many; use at most %d".formatted(layers, MOST_LAYERS));
    }
    if (!(epsilon >= 0 && Float.isFinite(epsilon))) {
      throw new IllegalArgumentException("The epsilon must be 0 or more, not " + epsilon);
    }
    long longest = Math.max(Math.max(vocabulary, positions), Math.max(3L * width, innerWidth));
    requireIndexable("A weight", "use a smaller width or context", longest, width);
  }

  /** A model of bytes, with GPT-2's proportions. */
  public static Config ofBytes(int positions, int layers, int width, int heads) {
    return new Config(
        Tokenizer.BYTE_VOCABULARY,
        positions,
        layers,
        width,
        heads,
        defaultInnerWidth(width),
        DEFAULT_EPSILON);
  }

  /** How many numbers the model learns, with the tied embedding counted once. */
  public long parameterCount() {
    long layer = width * (4L * width + 2L * innerWidth + 9) + innerWidth;
    return layers * layer + width * (2L + vocabulary + positions);
  }

  static int defaultInnerWidth(int width) {
    return Math.clamp(4L * width, 1, Integer.MAX_VALUE);
  }

  static void requirePositive(String what, int value) {
    if (value < 1) {
      throw new IllegalArgumentException(
          "The %s must be at least 1, not %d".formatted(what, value));
    }
  }

  /** The kernels index a tensor with an int. */
  static Shape requireIndexable(String what, String remedy, long... dimensions) {
    double elements = 1;
    for (long dimension : dimensions) {
      elements *= (double) dimension;
    }
    if (elements > Integer.MAX_VALUE) {
      throw new IllegalArgumentException(
          "%s of shape %s would pass the limit of %d elements; %s"
              .formatted(what, Arrays.toString(dimensions), Integer.MAX_VALUE, remedy));
    }
    return Shape.of(dimensions);
  }
}
