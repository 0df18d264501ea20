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
 * @param textPosition the token at which the next step's first row starts
 * @param batch the sequences in each step
 * @param context the tokens in each sequence
 * @param learningRate AdamW's
 * @param dropout the share that was dropped
 * @param seed of the dropout's masks; 0 if there was none
 */
public record Progress(
    long steps,
    long textPosition,
    int batch,
    int context,
    double learningRate,
    double dropout,
    long seed) {
  /** Centuries of the fastest steps, and far from where counting on would overflow. */
  private static final long MOST_STEPS = 1L << 53;

  private static final String POSITION = "text_position";

  /**
   * Reads a save's notes. One that notes no position has read rows of its own size all along.
   *
   * @throws dev.headroom.api.DataException if one is missing, or is what no run could have had
   */
  static Progress of(Save save) {
    boolean dropped = save.hasNote("dropout");
    long steps = note(save, "step", Long::valueOf, count -> count >= 0 && count <= MOST_STEPS);
    int batch = note(save, "batch", Integer::valueOf, rows -> rows > 0);
    int context = note(save, "context", Integer::valueOf, tokens -> tokens > 0);
    return new Progress(
        steps,
        save.hasNote(POSITION)
            ? note(save, POSITION, Long::valueOf, position -> position >= 0)
            : steps * batch * context,
        batch,
        context,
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
    notes.put(POSITION, Long.toString(textPosition));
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
