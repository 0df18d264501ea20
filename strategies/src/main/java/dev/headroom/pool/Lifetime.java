package dev.headroom.pool;

/**
 * When a buffer is live, on any clock. One may start at the moment when another ends, and take its
 * place.
 *
 * @param start when it is allocated
 * @param end when it is freed, which is later
 * @param byteSize its size as it will be requested
 */
public record Lifetime(long start, long end, long byteSize) {
  /** Checks that it lasts, and that its size is not negative. */
  public Lifetime {
    if (end <= start) {
      throw new IllegalArgumentException(
          "A lifetime ends after it starts, but this one runs from %d to %d".formatted(start, end));
    }
    if (byteSize < 0) {
      throw new IllegalArgumentException("A size cannot be negative: " + byteSize);
    }
  }
}
