package dev.headroom.api;

import java.util.Arrays;
import org.jspecify.annotations.Nullable;

/** A tensor's dimensions, outermost first. A scalar has none, and any may be zero. Immutable. */
public final class Shape {
  private final long[] dimensions;
  private final long elementCount;

  private Shape(long[] dimensions) {
    this.dimensions = dimensions;
    long count = 1;
    for (long dimension : dimensions) {
      if (dimension < 0) {
        throw new IllegalArgumentException("Negative dimension in " + Arrays.toString(dimensions));
      }
      if (dimension == 0) {
        count = 0;
      }
    }
    for (long dimension : dimensions) {
      if (count != 0 && dimension > Long.MAX_VALUE / count) {
        throw new IllegalArgumentException("Too many elements in " + Arrays.toString(dimensions));
      }
      count *= dimension;
    }
    elementCount = count;
  }

  /**
   * Returns the shape with these dimensions.
   *
   * @throws IllegalArgumentException if one is negative, or their product overflows
   */
  public static Shape of(long... dimensions) {
    return new Shape(dimensions.clone());
  }

  /** The number of dimensions. */
  public int rank() {
    return dimensions.length;
  }

  /** One dimension, counted from the outermost. */
  public long dimension(int axis) {
    return dimensions[axis];
  }

  /** A copy of the dimensions. */
  public long[] toArray() {
    return dimensions.clone();
  }

  /** The product of the dimensions. */
  public long elementCount() {
    return elementCount;
  }

  @Override
  public boolean equals(@Nullable Object other) {
    return other instanceof Shape shape && Arrays.equals(dimensions, shape.dimensions);
  }

  @Override
  public int hashCode() {
    return Arrays.hashCode(dimensions);
  }

  @Override
  public String toString() {
    return Arrays.toString(dimensions);
  }
}
