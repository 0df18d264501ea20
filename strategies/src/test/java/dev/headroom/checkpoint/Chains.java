package dev.headroom.checkpoint;

import java.util.SplittableRandom;

/** Chains to plan for. */
final class Chains {
  private Chains() {}

  /** Sizes and costs that differ a hundredfold, with zeros among them. */
  static Chain random(long seed, int length) {
    SplittableRandom random = new SplittableRandom(seed);
    Chain.Builder chain = Chain.builder();
    for (int i = 1; i <= length; i++) {
      chain.stage("s" + i, (double) figure(random), figure(random), 3 * figure(random));
      if (seed % 3 == 0) {
        chain.scratchBytes(figure(random), figure(random), figure(random));
      }
    }
    double rate = Math.pow(10, random.nextDouble(-1, 2));
    return chain.build().withLinkRates(rate, rate);
  }

  static Chain uniform(int length, double cost, long output, long saved) {
    Chain.Builder chain = Chain.builder();
    for (int i = 1; i <= length; i++) {
      chain.stage("s" + i, cost, output, saved);
    }
    return chain.build();
  }

  static long peakKeepingAll(Chain chain) {
    return CheckpointPolicy.named("none").schedule(chain, 0).peakBytes();
  }

  private static long figure(SplittableRandom random) {
    return random.nextInt(10) == 0 ? 0 : (long) Math.pow(10, random.nextDouble(2, 4));
  }
}
