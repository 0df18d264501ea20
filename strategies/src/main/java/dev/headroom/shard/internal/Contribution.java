package dev.headroom.shard.internal;

import dev.headroom.api.Tensor;

/**
 * This rank's gradient of a part, and the tensor for its share of the sum.
 *
 * @param adds whether the sum is added to what that tensor holds
 */
record Contribution(Part part, Tensor gradient, Tensor sum, boolean adds) {
  long floatBytes() {
    return part.range().count() * Float.BYTES;
  }

  /** The same, for some of its elements. */
  Contribution restrictedTo(Part piece) {
    return new Contribution(
        piece,
        Part.slice(gradient, part.range(), piece.range()),
        Part.slice(sum, part.owned(), piece.range()),
        adds);
  }
}
