package dev.headroom.shard;

import dev.headroom.api.ElementType;
import dev.headroom.api.Shape;
import java.util.Objects;

/**
 * How one tensor is split over the ranks: flattened, and cut into equal pieces in rank order. The
 * piece is rounded up, to whole blocks of the element type, so the last ranks may own fewer
 * elements or none. A rank that does not exist, or an index outside the tensor or the piece, throws
 * {@link IndexOutOfBoundsException}.
 *
 * @param elementType of the tensor
 * @param shape of the whole tensor
 * @param ranks how many share it
 */
public record Split(ElementType elementType, Shape shape, int ranks) {
  /** Checks that there is a rank, and that the elements fill whole blocks. */
  public Split {
    if (ranks < 1) {
      throw new IllegalArgumentException("A tensor needs at least one rank, not " + ranks);
    }
    var _ = elementType.byteSize(shape);
  }

  /** The elements of a full piece. */
  public long pieceElements() {
    long block = elementType.blockElements();
    return Math.ceilDiv(shape.elementCount() / block, ranks) * block;
  }

  /** How many ranks own any elements. They are the lowest ones. */
  public int partitionCount() {
    return shape.elementCount() == 0 ? 0 : owner(shape.elementCount() - 1) + 1;
  }

  /** The rank that owns an element of the whole tensor. */
  public int owner(long globalIndex) {
    return (int) (Objects.checkIndex(globalIndex, shape.elementCount()) / pieceElements());
  }

  /** The elements that a rank owns. If it owns none, the range is empty and lies at the end. */
  public Range range(int rank) {
    long total = shape.elementCount();
    if (Objects.checkIndex(rank, ranks) >= partitionCount()) {
      return new Range(total, 0);
    }
    long first = rank * pieceElements();
    return new Range(first, Math.min(pieceElements(), total - first));
  }

  /** Where an element of the whole tensor lies in its owner's piece. */
  public long localIndex(long globalIndex) {
    return Objects.checkIndex(globalIndex, shape.elementCount()) % pieceElements();
  }

  /** Where an element of a rank's piece lies in the whole tensor. */
  public long globalIndex(int rank, long localIndex) {
    Range range = range(rank);
    return range.first() + Objects.checkIndex(localIndex, range.count());
  }

  /** The size of a rank's piece. */
  public long byteSize(int rank) {
    return elementType.byteSize(Shape.of(range(rank).count()));
  }
}
