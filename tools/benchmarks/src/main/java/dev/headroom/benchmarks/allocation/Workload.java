package dev.headroom.benchmarks.allocation;

/**
 * What a thread keeps live, and replaces one block at a time. Sizes are spread evenly over the
 * doublings between the two bounds.
 */
enum Workload {
  FOUR_KIB("4 KiB", 256, 256, 4 << 10, 4 << 10, true),
  MIXED("256 B to 4 MiB", 256, 256, 256, 4 << 20, true),
  THOUSAND_HELD("256 at random, the rest held", 1_000, 256, 64, 1 << 10, true),
  MILLION_HELD("256 at random, the rest held", 1_000_000, 256, 64, 1 << 10, true),
  THOUSAND("all, oldest first", 1_000, 1_000, 64, 1 << 10, false),
  MILLION("all, oldest first", 1_000_000, 1_000_000, 64, 1 << 10, false),
  THOUSAND_AT_RANDOM("all, at random", 1_000, 1_000, 64, 1 << 10, true),
  MILLION_AT_RANDOM("all, at random", 1_000_000, 1_000_000, 64, 1 << 10, true);

  final String label;
  final int liveBlocks;
  final int replacedBlocks;
  final int smallest;
  final int largest;
  final boolean freesAtRandom;

  Workload(
      String label,
      int liveBlocks,
      int replacedBlocks,
      int smallest,
      int largest,
      boolean freesAtRandom) {
    this.label = label;
    this.liveBlocks = liveBlocks;
    this.replacedBlocks = replacedBlocks;
    this.smallest = smallest;
    this.largest = largest;
    this.freesAtRandom = freesAtRandom;
  }
}
