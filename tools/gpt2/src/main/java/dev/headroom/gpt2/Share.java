package dev.headroom.gpt2;

/**
 * One rank's sequences of each batch. The lowest ranks take one more where they do not divide.
 *
 * <p>A rank with none must still gather and reduce in step with the others. It therefore computes
 * on the batch's first sequence, and gives that a weight of zero.
 *
 * @param first where its sequences start in the batch
 * @param owned how many it has
 * @param total how many all ranks have
 */
record Share(int first, int owned, int total) {
  static Share of(int total, int rank, int ranks) {
    int owned = total / ranks + (rank < total % ranks ? 1 : 0);
    return new Share(
        owned == 0 ? 0 : rank * (total / ranks) + Math.min(rank, total % ranks), owned, total);
  }

  /** How many sequences it computes on. */
  int sequences() {
    return Math.max(1, owned);
  }

  /** What each of its tokens' losses weighs in the whole batch's mean. */
  float tokenWeight(int context) {
    return owned == 0 ? 0 : 1f / (float) ((long) total * context);
  }
}
