package dev.headroom.report;

/**
 * Cells of time or of addresses, within which detail is merged. Their width is 0 for none, and then
 * doubles, so that each cell is made of whole earlier ones.
 */
final class Cells {
  private static final long NARROWEST = 1000;

  private Cells() {}

  static long wider(long width) {
    return width > Long.MAX_VALUE / 2 ? Long.MAX_VALUE : Math.max(NARROWEST, 2 * width);
  }

  static boolean same(long one, long other, long width) {
    return width > 0 && one / width == other / width;
  }

  /** How many items merging leaves at most, so that its cost is spread over the next ones. */
  static int afterMerging(int limit) {
    return limit / 4 * 3;
  }
}
