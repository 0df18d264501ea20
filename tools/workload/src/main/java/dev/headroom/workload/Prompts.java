package dev.headroom.workload;

import dev.headroom.api.DataException;
import dev.headroom.tokenizer.Tokenizer;
import java.util.Arrays;
import java.util.BitSet;
import org.jspecify.annotations.Nullable;

/** What continuing a prompt takes, whatever the model. */
public final class Prompts {
  private Prompts() {}

  /**
   * The likeliest token, or the lowest of several equally likely.
   *
   * @throws DataException if a logit is NaN, which leaves no token the likeliest
   */
  public static int likeliest(float[] logits) {
    int best = 0;
    for (int i = 0; i < logits.length; i++) {
      if (Float.isNaN(logits[i])) {
        throw new DataException(
            "The model's logits hold NaN, so its weights or settings are damaged; copy it again");
      }
      if (logits[i] > logits[best]) {
        best = i;
      }
    }
    return best;
  }

  /** The different tokens of a prompt. */
  public static BitSet distinct(int[] tokens) {
    return Arrays.stream(tokens).collect(BitSet::new, BitSet::set, BitSet::or);
  }

  /** Makes the tokens that a text holds less likely, as {@code transformers} does. */
  public static void penalise(float[] logits, BitSet inText, float penalty) {
    inText.stream()
        .forEach(id -> logits[id] = logits[id] < 0 ? logits[id] * penalty : logits[id] / penalty);
  }

  /** Refuses an empty prompt, and one that leaves too few positions. */
  public static void requireRoom(int positions, int promptTokens, int tokens) {
    if (promptTokens == 0) {
      throw new IllegalArgumentException("The prompt is empty; give at least one character");
    }
    Sizes.requirePositive("number of tokens", tokens);
    int room = positions - promptTokens;
    if (tokens > room) {
      throw new IllegalArgumentException(
          "A prompt of %d tokens and %d more pass the model's %d positions; %s"
              .formatted(
                  promptTokens,
                  tokens,
                  positions,
                  room > 0 ? "ask for at most " + room : "shorten the prompt"));
    }
  }

  /** No tile would embed such a token. */
  public static void requireInVocabulary(
      int[] tokens, int vocabulary, @Nullable Tokenizer tokenizer) {
    for (int token : tokens) {
      if (token < 0 || token >= vocabulary) {
        throw new IllegalArgumentException(
            "Token %d ('%s') is outside the model's vocabulary of %d; leave it out, or use the tokenizer that the model was trained with"
                .formatted(
                    token,
                    Excerpt.of(tokenizer == null ? "" : tokenizer.decode(token)),
                    vocabulary));
      }
    }
  }
}
