package dev.headroom.gpt2;

import dev.headroom.safetensors.Save;
import java.util.Map;

/**
 * How far a saved run had come, and with what settings.
 *
 * @param steps how many it had done, in all
 * @param batch the sequences in each step
 * @param context the tokens in each sequence
 * @param learningRate AdamW's
 */
public record Progress(long steps, int batch, int context, double learningRate) {
  static Progress of(Save save) {
    return new Progress(
        save.step(),
        save.note("batch", Integer::valueOf),
        save.note("context", Integer::valueOf),
        save.note("learning_rate", Double::valueOf));
  }

  Map<String, String> notes() {
    return Map.of(
        "batch", Integer.toString(batch),
        "context", Integer.toString(context),
        "learning_rate", Double.toString(learningRate));
  }
}
