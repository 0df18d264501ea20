package dev.headroom.shard;

/**
 * Consecutive elements of a tensor, in row-major order.
 *
 * @param first the index of the first one
 * @param count how many there are, perhaps none
 */
public record Range(long first, long count) {
  /** Checks that neither number is negative. */
  public Range {
    if (first < 0 || count < 0 || first + count < 0) {
      throw new IllegalArgumentException(
          "No tensor has a range of %d elements at %d".formatted(count, first));
    }
  }

  /** The index after the last element. */
  public long end() {
    return first + count;
  }

  /** Whether it has no elements. */
  public boolean isEmpty() {
    return count == 0;
  }

  /** The elements that another range has too. The result lies within this one, even if empty. */
  public Range intersection(Range other) {
    long start = Math.clamp(other.first, first, end());
    return new Range(start, Math.clamp(other.end(), start, end()) - start);
  }

  @Override
  public String toString() {
    return "[%d, %d)".formatted(first, end());
  }
}
