package dev.headroom.gpt2;

import dev.headroom.safetensors.Save;
import java.util.HashMap;
import java.util.Map;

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
  static Progress of(Save save) {
    boolean dropped = save.hasNote("dropout");
    return new Progress(
        save.step(),
        save.note("batch", Integer::valueOf),
        save.note("context", Integer::valueOf),
        save.note("learning_rate", Double::valueOf),
        dropped ? save.note("dropout", Double::valueOf) : 0,
        dropped ? save.note("seed", Long::valueOf) : 0);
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
