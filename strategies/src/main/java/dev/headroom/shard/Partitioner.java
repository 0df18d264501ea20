package dev.headroom.shard;

import dev.headroom.api.ElementType;
import dev.headroom.api.Shape;
import java.util.LinkedHashMap;
import java.util.Map;
import java.util.Objects;
import java.util.function.ToLongFunction;

/**
 * Splits a model's tensors over the ranks, and adds up what one rank gets. It is arithmetic alone,
 * so it can size a job of any number of ranks on any machine. One thread at a time uses it, and it
 * needs no closing.
 *
 * {@snippet :
 * Partitioner partitioner = new Partitioner(0, 512);
 * Split weight = partitioner.add("w", ElementType.BFLOAT16, Shape.of(8192, 28672));
 * int owner = weight.owner(123_456_789);
 * long bytes = partitioner.localByteSize(12); // with float32 master weights and two moments
 * }
 */
public final class Partitioner {
  private final int rank;
  private final int ranks;
  private final Map<String, Split> splits = new LinkedHashMap<>();

  /**
   * Starts with no tensors.
   *
   * @param rank the one that the <i>local</i> figures are for
   * @throws IllegalArgumentException if the rank is not from 0 to {@code ranks - 1}
   */
  public Partitioner(int rank, int ranks) {
    if (rank < 0 || rank >= ranks) {
      throw new IllegalArgumentException(
          "There is no rank %d among %d; ranks count from 0".formatted(rank, ranks));
    }
    this.rank = rank;
    this.ranks = ranks;
  }

  /**
   * Splits one more tensor.
   *
   * @throws IllegalArgumentException if the name is taken
   */
  public Split add(String name, ElementType type, Shape shape) {
    Objects.requireNonNull(name, "name");
    Split split = new Split(type, shape, ranks);
    if (splits.putIfAbsent(name, split) != null) {
      throw new IllegalArgumentException("Tensor '%s' has been split already".formatted(name));
    }
    return split;
  }

  /** The elements of all tensors. */
  public long elementCount() {
    return sum(split -> split.shape().elementCount());
  }

  /** The elements that this rank owns. */
  public long localElementCount() {
    return sum(split -> split.range(rank).count());
  }

  /** The size of all tensors. */
  public long byteSize() {
    return sum(split -> split.elementType().byteSize(split.shape()));
  }

  /** The size of this rank's pieces. */
  public long localByteSize() {
    return sum(split -> split.byteSize(rank));
  }

  /**
   * The size of this rank's pieces, with state that is split the same way.
   *
   * @param stateBytesPerElement such as 8 for Adam's two moments in float32
   */
  public long localByteSize(int stateBytesPerElement) {
    if (stateBytesPerElement < 0) {
      throw new IllegalArgumentException(
          "State cannot have %d bytes".formatted(stateBytesPerElement));
    }
    return Math.addExact(
        localByteSize(), Math.multiplyExact(localElementCount(), stateBytesPerElement));
  }

  private long sum(ToLongFunction<Split> figure) {
    return splits.values().stream().mapToLong(figure).reduce(0, Math::addExact);
  }
}
