package dev.headroom.store;

import dev.headroom.api.ByteSize;
import dev.headroom.api.Capabilities;
import dev.headroom.api.Device;
import dev.headroom.api.DeviceStream;
import dev.headroom.api.Lease;
import dev.headroom.api.Shape;
import java.util.Arrays;
import java.util.Iterator;
import java.util.Objects;
import java.util.function.Function;
import java.util.stream.LongStream;
import java.util.stream.Stream;

/**
 * Cuts a shape into {@linkplain Tile tiles} that cover each element once. They come in row-major
 * order, which goes through a file from start to end and lets a tile find part of its halo on the
 * device. Tiles are made when they are asked for. Immutable.
 *
 * {@snippet :
 * Tiling tiling =
 *     Tiling.of(input.shape()).halo(1, 1, 1).bytesPerElement(4, 4).within(ByteSize.parse("1GiB"));
 * for (Tile tile : tiling) {
 *   Tensor in = tile.withHalo(input), out = tile.inner(output);
 *   try (Lease lease = store.lease(stream).read(in).write(out).acquire()) {
 *     launch(kernel, lease.memory(in), lease.memory(out), tile.offset(), stream);
 *   }
 * }
 * }
 */
public final class Tiling implements Iterable<Tile> {
  /** The longest pass that the default eviction policy remembers. */
  private static final int MOST_DECLARED = 1 << 15;

  private final Shape shape;
  private final long[] halo;
  private final long[] extent;
  private final long count;

  private Tiling(Shape shape, long[] halo, long[] extent) {
    this.shape = shape;
    this.halo = halo;
    this.extent = extent;
    long[] grid = new long[extent.length];
    Arrays.setAll(grid, axis -> Math.ceilDiv(shape.dimension(axis), extent[axis]));
    count = Shape.of(grid).elementCount();
  }

  /** Starts describing the tiles of a shape: a tensor's, or the ranges of some nested loops. */
  public static Builder of(Shape shape) {
    return new Builder(shape);
  }

  /** The size of a tile's inner block. The last along an axis may be shorter. */
  public long[] extent() {
    return extent.clone();
  }

  /** The number of tiles, which is 0 if the shape has no elements. */
  public long count() {
    return count;
  }

  /**
   * The tile at a place in the order.
   *
   * @throws IndexOutOfBoundsException if there is none
   */
  public Tile tile(long index) {
    return new Tile(shape, halo, extent, Objects.checkIndex(index, count));
  }

  @Override
  public Iterator<Tile> iterator() {
    return tiles().iterator();
  }

  /**
   * {@linkplain Store#declareOrder Declares} that a stream is about to take one lease for each
   * tile, so that the store fetches ahead from the start. Of very many tiles it declares the first
   * 32,768.
   *
   * @param request makes a tile's request as the loop will, without acquiring it
   */
  public void declareOrder(
      Store store, DeviceStream stream, Function<Tile, LeaseRequest<Lease>> request) {
    store.declareOrder(stream, tiles().limit(MOST_DECLARED).map(request).toList());
  }

  private Stream<Tile> tiles() {
    return LongStream.range(0, count).mapToObj(this::tile);
  }

  @Override
  public String toString() {
    return "%d tiles of %s with a halo of %s"
        .formatted(count, Arrays.toString(extent), Arrays.toString(halo));
  }

  /** Collects what the tiles depend on, on one thread. */
  public static final class Builder {
    private final Shape shape;
    private long[] halo;
    private long haloElementBytes;
    private long innerElementBytes;
    private Capabilities device = Capabilities.builder().build();

    private Builder(Shape shape) {
      this.shape = shape;
      halo = new long[shape.rank()];
    }

    /**
     * Sets how far the work on an element reads to either side along each axis; by default 0.
     *
     * @throws IllegalArgumentException unless there is one for each axis, and none is negative
     */
    public Builder halo(long... widths) {
      halo = checked("halo", widths, 0);
      return this;
    }

    /**
     * Sets what a tile's lease holds for each element, summed over its tensors. A stencil from
     * floats to floats has 4 and 4.
     *
     * @param withHalo the bytes of those leased {@linkplain Tile#withHalo with the halo}
     * @param inner the bytes of those leased {@linkplain Tile#inner without}
     * @throws IllegalArgumentException if either is negative, or both are 0
     */
    public Builder bytesPerElement(long withHalo, long inner) {
      if (withHalo < 0 || inner < 0 || (withHalo == 0 && inner == 0)) {
        throw new IllegalArgumentException(
            "An element takes some bytes, not %d with the halo and %d without"
                .formatted(withHalo, inner));
      }
      haloElementBytes = withHalo;
      innerElementBytes = inner;
      return this;
    }

    /** Keeps tiles within a device's largest buffer, and allows for its alignment. */
    public Builder device(Device device) {
      this.device = device.allocator().capabilities();
      return this;
    }

    /**
     * Chooses tiles for the device memory that their leases may use together. Unless one tile can
     * hold everything, each takes at most a third, so that the next can arrive and the last leave
     * meanwhile. Tiles take more only if even the smallest does. A few KiB are left for the guards
     * of the debug mode, whether that is on or not.
     *
     * <p>It cuts the outermost axis alone, into slabs, and the next too only if slabs do not fit or
     * would be more halo than not; and so on. For an element type that comes in blocks, give an
     * {@link #extent} instead.
     *
     * @throws IllegalArgumentException if one element with its halo does not fit
     * @throws IllegalStateException if {@link #bytesPerElement} has not been called
     */
    public Tiling within(ByteSize budget) {
      if (haloElementBytes == 0 && innerElementBytes == 0) {
        throw new IllegalStateException("To fit tiles to a budget, first set bytesPerElement");
      }
      return shape.elementCount() == 0
          ? clipped(shape.toArray())
          : clipped(fitter().extentWithin(budget.bytes()));
    }

    /**
     * Makes tiles of a given size, or of the shape's along an axis where that is less.
     *
     * @throws IllegalArgumentException unless there is a positive length for each axis; or if, by
     *     {@link #bytesPerElement}, they pass the largest buffer of the {@link #device}
     */
    public Tiling extent(long... lengths) {
      Tiling tiling = clipped(checked("tile", lengths, 1));
      if (tiling.count > 0) {
        fitter().requireAllocatable(tiling.extent);
      }
      return tiling;
    }

    private TileFitter fitter() {
      return new TileFitter(
          shape,
          halo,
          haloElementBytes,
          innerElementBytes,
          device.alignment(),
          device.largestBufferBytes());
    }

    private Tiling clipped(long[] lengths) {
      Arrays.setAll(lengths, axis -> Math.max(1, Math.min(lengths[axis], shape.dimension(axis))));
      return new Tiling(shape, halo, lengths);
    }

    private long[] checked(String what, long[] lengths, long least) {
      long[] copy = lengths.clone();
      if (copy.length != shape.rank() || Arrays.stream(copy).anyMatch(each -> each < least)) {
        throw new IllegalArgumentException(
            "A %s of %s needs %d or more for each of the %d axes, not %s"
                .formatted(what, shape, least, shape.rank(), Arrays.toString(copy)));
      }
      return copy;
    }
  }
}
