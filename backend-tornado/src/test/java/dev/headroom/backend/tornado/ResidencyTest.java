package dev.headroom.backend.tornado;

import static org.assertj.core.api.Assertions.assertThat;

import dev.headroom.Headroom;
import dev.headroom.Scope;
import dev.headroom.api.DeviceStream;
import dev.headroom.api.ElementType;
import dev.headroom.api.Lease;
import dev.headroom.api.Shape;
import dev.headroom.api.Tensor;
import dev.headroom.store.Sink;
import dev.headroom.store.Source;
import dev.headroom.store.Store;
import java.util.Arrays;
import java.util.List;
import java.util.SplittableRandom;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;
import uk.ac.manchester.tornado.api.TaskGraph;
import uk.ac.manchester.tornado.api.types.arrays.IntArray;

/** A user's task over data eight times the budget, with bytes counted at the OpenCL driver. */
class ResidencyTest {
  private static final int TILE_LENGTH = 1 << 17;
  private static final long TILE_BYTES = (long) Integer.BYTES * TILE_LENGTH;
  private static final int TILES = 64;
  private static final long BUDGET_BYTES = TILES * TILE_BYTES / 8;

  /**
   * TornadoVM writes this many bytes of its own before each kernel, and keeps them for each plan.
   */
  private static final long FRAME_BYTES = 24;

  private final int[] expected = new SplittableRandom(1).ints((long) TILES * TILE_LENGTH).toArray();
  private final int[] addends = new SplittableRandom(2).ints(TILE_LENGTH).toArray();

  private DriverCounts driver;
  private Headroom headroom;
  private Store store;
  private DeviceStream stream;
  private Tensor data;
  private Tensor addend;
  private List<Tensor> tiles;
  private IntArray valuesArgument;
  private IntArray addendArgument;
  private PreparedGraph graph;

  @BeforeEach
  void open() {
    driver = new DriverCounts();
    headroom = Sdk.open(BUDGET_BYTES);
    store = headroom.store();
    stream = headroom.device().newStream();
    Scope scope = headroom.newScope("test");
    data = scope.tensor("data", ElementType.INT32, Shape.of(TILES, TILE_LENGTH));
    addend = scope.tensor("addend", ElementType.INT32, Shape.of(TILE_LENGTH));
    store.copyIn(Source.of(expected), data).join();
    store.copyIn(Source.of(addends), addend).join();
    tiles = IntStream.range(0, TILES).mapToObj(row -> data.rows(row, 1)).toList();
    valuesArgument = Tornado.placeholder(IntArray::fromSegmentShallow, TILE_BYTES);
    addendArgument = Tornado.placeholder(IntArray::fromSegmentShallow, TILE_BYTES);
    graph =
        Tornado.prepare(
            stream,
            new TaskGraph("test").task("t", Tasks::tripleAndAdd, valuesArgument, addendArgument));
  }

  @AfterEach
  void everythingGoesBackToTheDriver() {
    if (headroom != null) {
      headroom.close();
      assertThat(driver.liveBytesOnceAtMost(0)).isZero();
    }
  }

  @Test
  void dataEightTimesTheBudgetGivesTheRightResultWithinIt() {
    int passes = 3;
    for (int launch = 0; launch < passes * TILES; launch++) {
      run(launch % TILES);
    }
    assertResult();

    long uploaded = store.statistics().bytesToDevice();
    long resident =
        Stream.concat(tiles.stream(), Stream.of(addend)).filter(store::isResident).count();
    assertThat(uploaded)
        .as("one upload for each stay on the device")
        .isEqualTo((store.statistics().device().evictions() + resident) * TILE_BYTES)
        .isGreaterThan(passes * (TILES * TILE_BYTES - BUDGET_BYTES));
    long downloaded = store.statistics().bytesFromDevice();

    headroom.close(); // Prefetches may still be on their way.
    // The rest is headers and frames. One more copy of a tile would be twenty times as much.
    assertThat(driver.writtenBytes() - uploaded).isBetween(0L, TILE_BYTES / 20);
    assertThat(driver.readBytes()).isEqualTo(downloaded);
    assertThat(driver.peakBytes()).isBetween(BUDGET_BYTES / 2, BUDGET_BYTES + FRAME_BYTES);
  }

  @Test
  void aResidentTensorIsNotUploadedAgainNorReadBack() {
    run(0);
    run(1);
    stream.synchronize();
    long written = driver.writtenBytes();
    assertThat(written / TILE_BYTES).as("two tiles and the addend").isEqualTo(3);

    int launches = 20;
    for (int launch = 0; launch < launches; launch++) {
      run(launch % 2);
    }
    stream.synchronize();
    assertThat(driver.writtenBytes() - written).isEqualTo(launches * FRAME_BYTES);
    assertThat(driver.readBytes()).isZero();
    assertResult();
  }

  @Test
  void evictedMemoryGoesBackToTheDriverWhileTheGraphLives() {
    IntStream.range(0, 4).forEach(this::run);
    stream.synchronize();
    assertThat(driver.liveBytes() / TILE_BYTES).isEqualTo(5);

    store.evictAll();
    headroom.pool().clear();
    assertThat(driver.liveBytesOnceAtMost(FRAME_BYTES)).isEqualTo(FRAME_BYTES);

    run(0);
    assertResult();
  }

  private void run(int row) {
    Tensor tile = tiles.get(row);
    try (Lease lease = store.lease(stream).update(tile).read(addend).acquire()) {
      graph.bind(valuesArgument, lease, tile).bind(addendArgument, lease, addend).launch();
    }
    for (int i = 0; i < TILE_LENGTH; i++) {
      expected[row * TILE_LENGTH + i] = 3 * expected[row * TILE_LENGTH + i] + addends[i];
    }
  }

  private void assertResult() {
    int[] actual = new int[expected.length];
    store.copyOut(data, Sink.of(actual)).join();
    assertThat(Arrays.mismatch(actual, expected)).as("the first wrong index").isEqualTo(-1);
  }
}
