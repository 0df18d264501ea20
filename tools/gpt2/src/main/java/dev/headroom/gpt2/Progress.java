package dev.headroom.gpt2;

import dev.headroom.safetensors.Save;
import java.util.HashMap;
import java.util.Map;
import java.util.function.Function;
import java.util.function.Predicate;

/**
 * How far a saved run had come, and with what settings.
 *
 * @param steps how many it had done, in all
 * @param batch the sequences in each step
 * @param context the tokens in each sequence
 * @param learningRate AdamW's
 * @param dropout the share that was dropped
 * @param seed of the dropout's masks; 0 if there was none
 */
public record Progress(
    long steps, int batch, int context, double learningRate, double dropout, long seed) {
  /** Centuries of the fastest steps, and far from where counting on would overflow. */
  private static final long MOST_STEPS = 1L << 53;

  /**
   * Reads a save's notes.
   *
   * @throws dev.headroom.api.DataException if one is missing, or is what no run could have had
   */
  static Progress of(Save save) {
    boolean dropped = save.hasNote("dropout");
    return new Progress(
        note(save, "step", Long::valueOf, steps -> steps >= 0 && steps <= MOST_STEPS),
        note(save, "batch", Integer::valueOf, batch -> batch > 0),
        note(save, "context", Integer::valueOf, context -> context > 0),
        note(save, "learning_rate", Double::valueOf, rate -> rate >= 0 && Double.isFinite(rate)),
        dropped ? note(save, "dropout", Double::valueOf, share -> share >= 0 && share < 1) : 0,
        dropped ? save.note("seed", Long::valueOf) : 0);
  }

  private static <T> T note(
      Save save, String key, Function<String, T> parser, Predicate<T> isPossible) {
    return save.note(
        key,
        text -> {
          T value = parser.apply(text);
          if (!isPossible.test(value)) {
            throw new IllegalArgumentException(key + " is out of range");
          }
          return value;
        });
  }

  Map<String, String> notes() {
    Map<String, String> notes = new HashMap<>();
    notes.put("batch", Integer.toString(batch));
    notes.put("context", Integer.toString(context));
    notes.put("learning_rate", Double.toString(learningRate));
    if (dropout > 0) {
      notes.put("dropout", Double.toString(dropout));
      notes.put("seed", Long.toString(seed));
    }
    return notes;
  }
}
