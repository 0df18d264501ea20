package dev.headroom.gpt2;

import dev.headroom.api.Tensor;
import java.util.List;

/**
 * What one pass works on. An activation has a row for each token, sequence after sequence.
 *
 * @param length the new tokens in each sequence
 * @param firstPosition how many earlier tokens the caches hold
 * @param caches in generation, for each layer, a row of keys and values for each position
 */
record Batch(int sequences, int length, int firstPosition, List<Tensor> caches) {
  int rows() {
    return sequences * length;
  }

  boolean isGenerating() {
    return !caches.isEmpty();
  }
}
