package dev.headroom.store;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatCode;
import static org.assertj.core.api.Assertions.assertThatIllegalArgumentException;
import static org.assertj.core.api.Assertions.assertThatIllegalStateException;
import static org.assertj.core.api.Assertions.assertThatIndexOutOfBoundsException;

import dev.headroom.Headroom;
import dev.headroom.Scope;
import dev.headroom.api.ByteSize;
import dev.headroom.api.Device;
import dev.headroom.api.DeviceStream;
import dev.headroom.api.ElementType;
import dev.headroom.api.Lease;
import dev.headroom.api.Shape;
import dev.headroom.api.Tensor;
import dev.headroom.simulated.SimulatedDevice;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.SplittableRandom;
import java.util.function.Function;
import java.util.stream.IntStream;
import org.junit.jupiter.api.Test;

class TilingTest {
  private static final int SEEDS = 500;

  /** The most that a tiling leaves to the debug mode. */
  private static final int GUARDS = 20 << 10;

  @Test
  void tilesCoverEachElementOnceAndTheirHalosEndAtTheEdges() {
    for (int seed = 0; seed < SEEDS; seed++) {
      SplittableRandom random = new SplittableRandom(seed);
      int rank = random.nextInt(5);
      long[] sizes = random.longs(rank, 1, 7).toArray();
      long[] halo = random.longs(rank, 0, 8).map(width -> width * width / 7).toArray();
      Shape shape = Shape.of(sizes);
      Tiling tiling = Tiling.of(shape).halo(halo).extent(random.longs(rank, 1, 8).toArray());

      List<Integer> covered = new ArrayList<>();
      long[] lastReader = new long[(int) shape.elementCount()];
      int previousStart = -1;
      for (Tile tile : tiling) {
        int[] inner = elements(sizes, tile.origin(), tile.extent());
        assertThat(inner[0]).as("seed %d", seed).isGreaterThan(previousStart);
        previousStart = inner[0];
        Arrays.stream(inner).forEach(covered::add);
        for (int element : elements(sizes, tile.haloOrigin(), tile.haloExtent())) {
          lastReader[element] = tile.index();
        }
        for (int axis = 0; axis < rank; axis++) {
          long start = tile.origin()[axis];
          long end = Math.min(sizes[axis], start + tile.extent()[axis] + halo[axis]);
          assertThat(tile.haloOrigin()[axis]).isEqualTo(Math.max(0, start - halo[axis]));
          assertThat(tile.haloOrigin()[axis] + tile.haloExtent()[axis]).isEqualTo(end);
          assertThat(tile.haloOrigin()[axis] + tile.offset()[axis]).isEqualTo(start);
        }
      }

      assertThat(covered.stream().sorted().toList())
          .as("seed %d", seed)
          .isEqualTo(IntStream.range(0, lastReader.length).boxed().toList());
      for (Tile tile : tiling) {
        int[] inner = elements(sizes, tile.origin(), tile.extent());
        assertThat(Arrays.stream(inner).mapToLong(element -> lastReader[element]).max())
            .as("seed %d, %s", seed, tile)
            .hasValue(tile.lastReader());
      }
    }
  }

  @Test
  void fittedTilesLeaveRoomForTwoMoreAndAreNotNeedlesslySmall() {
    int cutBeyondSlabs = 0;
    for (int seed = 0; seed < SEEDS; seed++) {
      SplittableRandom random = new SplittableRandom(seed);
      int rank = random.nextInt(1, 5);
      Shape shape = Shape.of(random.longs(rank, 1, 200).toArray());
      long[] halo = random.longs(rank, 0, 4).toArray();
      long withHalo = random.nextLong(1, 9);
      long inner = random.nextLong(9);
      long least = withHalo * Arrays.stream(halo).reduce(1, (n, h) -> n * (2 * h + 1)) + inner;
      long all = shape.elementCount() * (withHalo + inner);
      long budget = 3 * least + (long) Math.pow((double) all, random.nextDouble());
      Tiling.Builder builder = Tiling.of(shape).halo(halo).bytesPerElement(withHalo, inner);

      Tiling tiling = builder.within(new ByteSize(budget));

      assertThat(tiling.count() == 1 ? all <= budget : all > budget - GUARDS)
          .as("seed %d, %s", seed, tiling)
          .isTrue();
      long room = tiling.count() == 1 ? budget : budget / 3;
      for (long index : random.longs(50, 0, tiling.count()).toArray()) {
        Tile tile = tiling.tile(index);
        assertThat(withHalo * count(tile.haloExtent()) + inner * count(tile.extent()))
            .as("seed %d, %s", seed, tile)
            .isLessThanOrEqualTo(room);
      }
      long[] extent = tiling.extent();
      long doubledWithHalo = 1;
      long doubled = 1;
      for (int axis = 0; axis < rank; axis++) {
        doubled *= Math.min(shape.dimension(axis), 2 * extent[axis]);
        doubledWithHalo *= Math.min(shape.dimension(axis), 2 * (extent[axis] + halo[axis]));
      }
      assertThat(withHalo * doubledWithHalo + inner * doubled)
          .as("seed %d, %s", seed, tiling)
          .isGreaterThanOrEqualTo(Math.min(all, room));
      cutBeyondSlabs += rank > 1 && extent[1] < shape.dimension(1) ? 1 : 0;
    }
    assertThat(cutBeyondSlabs).isBetween(SEEDS / 10, SEEDS * 9 / 10);
  }

  @Test
  void furtherAxesAreCutOnlyWhenSlabsAreMoreHaloThanNot() {
    Tiling.Builder volume = Tiling.of(Shape.of(512, 512, 512)).halo(4, 4, 4).bytesPerElement(4, 4);

    assertThat(volume.within(ByteSize.parse("72MiB")).extent()).containsExactly(8, 512, 512);
    assertThat(volume.within(ByteSize.parse("71MiB")).extent()).containsExactly(64, 74, 512);
    assertThat(volume.within(ByteSize.parse("1MiB")).extent()).containsExactly(31, 29, 32);
  }

  @Test
  void withoutAHaloEachTileIsConsecutive() {
    Tiling.Builder volume = Tiling.of(Shape.of(10, 100, 1000)).bytesPerElement(0, 1);

    assertThat(volume.within(new ByteSize(900_000)).extent()).containsExactly(3, 100, 1000);
    assertThat(volume.within(new ByteSize(90_000)).extent()).containsExactly(1, 25, 1000);
    assertThat(volume.within(new ByteSize(900)).extent()).containsExactly(1, 1, 250);
  }

  @Test
  void tilesKeepToTheDevicesLargestBufferAndAlignment() {
    try (Device device = SimulatedDevice.builder().largestBufferBytes(4096).build()) {
      Tiling.Builder rows = Tiling.of(Shape.of(96, 256)).bytesPerElement(4, 4).device(device);

      assertThat(rows.within(ByteSize.parse("1GiB")).extent()).containsExactly(3, 256);
      assertThat(rows.extent(4, 256).count()).isEqualTo(24);
      assertThat(rows.within(new ByteSize(3 * 1000)).extent()).containsExactly(1, 64);
      assertThatIllegalArgumentException()
          .isThrownBy(() -> rows.extent(5, 256))
          .withMessageContaining("at most 4 KiB at once");
      assertThatIllegalArgumentException()
          .isThrownBy(() -> rows.halo(20, 20).within(ByteSize.parse("1GiB")))
          .withMessageContaining("at most 4 KiB at once");
    }
  }

  @Test
  void theTilesOfTensorsThatJustFillTheBudgetFitWithTheDebugModesGuards() {
    ByteSize budget = ByteSize.ofMebibytes(1);
    try (Headroom headroom =
        Headroom.builder().backend("host").deviceBudget(budget).debugMemory(true).open()) {
      Shape shape = Shape.of(512, 256);
      Scope scope = headroom.newScope("s");
      Tensor a = scope.tensor("a", ElementType.FLOAT32, shape);
      Tensor b = scope.tensor("b", ElementType.FLOAT32, shape);
      DeviceStream stream = headroom.device().newStream();

      for (Tile tile : Tiling.of(shape).bytesPerElement(0, 8).within(budget)) {
        LeaseRequest<Lease> request =
            headroom.store().lease(stream).read(tile.inner(a)).update(tile.inner(b));
        assertThatCode(() -> request.acquire().close()).doesNotThrowAnyException();
      }
    }
  }

  @Test
  void aTightBudgetIsRefusedOnlyWhenOneElementDoesNotFit() {
    Tiling.Builder square = Tiling.of(Shape.of(99, 99)).halo(2, 2).bytesPerElement(4, 4);

    assertThat(square.within(new ByteSize(104)).extent()).containsExactly(1, 1);
    assertThatIllegalArgumentException()
        .isThrownBy(() -> square.within(new ByteSize(103)))
        .withMessageContainingAll("halo of [2, 2]", "needs 104 B", "budget is 103 B");
  }

  @Test
  void hugeShapesNeitherOverflowNorListTheirTiles() {
    Tiling many =
        Tiling.of(Shape.of(Long.MAX_VALUE)).halo(1).bytesPerElement(8, 8).within(new ByteSize(144));
    assertThat(many.count()).isEqualTo(1L << 62);
    assertThat(many.iterator().next().haloExtent()).containsExactly(3);
    assertThat(many.tile(many.count() - 1).haloExtent()).containsExactly(2);
    assertThatIndexOutOfBoundsException().isThrownBy(() -> many.tile(many.count()));

    Tile wide = Tiling.of(Shape.of(9)).halo(Long.MAX_VALUE).extent(2).tile(1);
    assertThat(wide.haloExtent()).containsExactly(9);
  }

  @Test
  void anEmptyShapeHasNoTilesAndAScalarHasOne() {
    ByteSize budget = new ByteSize(4);
    assertThat(Tiling.of(Shape.of(7, 0)).bytesPerElement(0, 4).within(budget)).isEmpty();
    assertThat(Tiling.of(Shape.of(7, 0)).extent(2, 2)).isEmpty();
    assertThat(Tiling.of(Shape.of()).bytesPerElement(0, 4).within(budget)).hasSize(1);
  }

  @Test
  void aWrongDescriptionIsNamed() {
    Tiling.Builder square = Tiling.of(Shape.of(8, 8));

    assertThatIllegalArgumentException()
        .isThrownBy(() -> square.halo(1))
        .withMessageContaining("each of the 2 axes");
    assertThatIllegalArgumentException().isThrownBy(() -> square.halo(1, -1));
    assertThatIllegalArgumentException().isThrownBy(() -> square.extent(1, 0));
    assertThatIllegalArgumentException().isThrownBy(() -> square.bytesPerElement(0, 0));
    assertThatIllegalArgumentException().isThrownBy(() -> square.bytesPerElement(-1, 4));
    assertThatIllegalStateException()
        .isThrownBy(() -> square.within(ByteSize.parse("1MiB")))
        .withMessageContaining("bytesPerElement");
  }

  @Test
  void aTileGivesItsBlocksOfATensorOfThatShapeAlone() {
    try (Headroom headroom = Headroom.builder().backend("host").open()) {
      Source counting = Source.of(IntStream.range(0, 20).toArray());
      Tensor grid =
          headroom.newScope("s").tensor("grid", ElementType.INT32, Shape.of(4, 5), counting);
      Tile tile = Tiling.of(grid.shape()).halo(1, 1).extent(2, 3).tile(1);
      int[] inner = new int[4];
      int[] withHalo = new int[9];

      headroom.store().copyOut(tile.inner(grid), Sink.of(inner)).join();
      headroom.store().copyOut(tile.withHalo(grid), Sink.of(withHalo)).join();

      assertThat(inner).containsExactly(3, 4, 8, 9);
      assertThat(withHalo).containsExactly(2, 3, 4, 7, 8, 9, 12, 13, 14);
      assertThatIllegalArgumentException()
          .isThrownBy(() -> tile.inner(grid.rows(0, 3)))
          .withMessageContainingAll("[3, 5]", "[4, 5]");
    }
  }

  @Test
  void thePolicyLearnsTheOrderAndOfVeryManyTilesTheFirst() {
    List<List<EvictionPolicy.Use>> declared = new ArrayList<>();
    try (Device device = SimulatedDevice.builder().build();
        Headroom headroom =
            Headroom.builder()
                .device(device)
                .deviceBudget(ByteSize.parse("1MiB"))
                .eviction(new Listening(declared))
                .open()) {
      Store store = headroom.store();
      DeviceStream stream = device.newStream();
      Tensor line = headroom.newScope("s").tensor("line", ElementType.UINT8, Shape.of(100_000));
      Function<Tile, LeaseRequest<Lease>> request =
          tile -> store.lease(stream).read(line.range(tile.origin()[0], tile.extent()[0]));

      Tiling.of(line.shape()).extent(45_000).declareOrder(store, stream, request);
      assertThat(declared)
          .map(uses -> uses.getFirst().byteSize())
          .containsExactly(45_000L, 45_000L, 10_000L);

      declared.clear();
      Tiling.of(line.shape()).extent(1).declareOrder(store, stream, request);
      assertThat(declared).hasSize(32_768);
    }
  }

  private record Listening(List<List<Use>> order)
      implements EvictionPolicy, EvictionPolicy.Forecast {
    @Override
    public String name() {
      return "listening";
    }

    @Override
    public Forecast newForecast() {
      return this;
    }

    @Override
    public void leased(Object sequence, List<Use> uses) {}

    @Override
    public long distance(Object item) {
      return UNKNOWN;
    }

    @Override
    public void declared(Object sequence, List<List<Use>> leases) {
      order.addAll(leases);
    }
  }

  private static long count(long[] extent) {
    return Shape.of(extent).elementCount();
  }

  /** The row-major places of a block's elements, in order. */
  private static int[] elements(long[] sizes, long[] origin, long[] extent) {
    IntStream places = IntStream.of(0);
    for (int axis = 0; axis < sizes.length; axis++) {
      int size = (int) sizes[axis];
      int first = (int) origin[axis];
      int end = first + (int) extent[axis];
      places = places.flatMap(outer -> IntStream.range(first, end).map(i -> outer * size + i));
    }
    return places.toArray();
  }
}
