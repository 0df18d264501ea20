package dev.headroom.benchmarks.arrays;

import dev.headroom.Headroom;
import dev.headroom.Scope;
import dev.headroom.api.Backend;
import dev.headroom.api.ByteSize;
import dev.headroom.api.Device;
import dev.headroom.api.DeviceStream;
import dev.headroom.api.ElementType;
import dev.headroom.api.Lease;
import dev.headroom.api.Shape;
import dev.headroom.api.Tensor;
import dev.headroom.benchmarks.measure.Figure;
import dev.headroom.benchmarks.measure.Interleaved;
import dev.headroom.benchmarks.measure.Trial;
import dev.headroom.benchmarks.measure.Unit;
import dev.headroom.store.LeaseRequest;
import dev.headroom.store.Sink;
import dev.headroom.store.Source;
import dev.headroom.store.Store;
import dev.headroom.store.Tile;
import dev.headroom.store.Tiling;
import java.lang.foreign.MemorySegment;
import java.util.List;
import java.util.SplittableRandom;

/**
 * A tiled product of matrices that are eight budgets together, beside the same with no budget.
 *
 * <p>The matrices have 2,048 by 2,048 floats, in blocks of 256 by 256. It needs {@code
 * libclblast.so.1}.
 */
final class MatrixProduct implements AutoCloseable {
  private static final int BUDGETS = 8;
  private static final int TILES_A_SIDE = 8;

  private final Headroom headroom;
  private final Store store;
  private final DeviceStream stream;
  private final ClBlast blas;
  private final long[] extent;
  private final Tensor a;
  private final Tensor b;
  private final Tensor c;

  /**
   * Over the rows of C, its columns, and the sum, so that a tile of C stays while it is added to.
   */
  private final Tiling steps;

  private long lastUploadedBytes;

  private MatrixProduct(Headroom.Builder runtime, int side, float[] left, float[] right) {
    headroom = runtime.open();
    store = headroom.store();
    stream = headroom.device().newStream();
    long edge = side / TILES_A_SIDE;
    blas = new ClBlast(stream, edge);
    extent = new long[] {edge, edge};
    steps = Tiling.of(Shape.of(side, side, side)).extent(edge, edge, edge);
    Scope scope = headroom.newScope("product");
    Shape square = Shape.of(side, side);
    a = scope.tensor("a", ElementType.FLOAT32, square, Source.of(left));
    b = scope.tensor("b", ElementType.FLOAT32, square, Source.of(right));
    c = scope.tensor("c", ElementType.FLOAT32, square);
  }

  static void run(Trial trial, Backend backend) {
    int side = trial.pick(2048, 512);
    long bytes = 3L * side * side * Float.BYTES;
    SplittableRandom random = new SplittableRandom(1);
    float[] left = smallIntegers(side * side, random);
    float[] right = smallIntegers(side * side, random);
    // One context, so that CLBlast compiles its kernels once.
    try (Device device = backend.open(trial.options().deviceOf(backend).index());
        MatrixProduct budgeted =
            new MatrixProduct(
                Headroom.builder().device(device).deviceBudget(new ByteSize(bytes / BUDGETS)),
                side,
                left,
                right);
        MatrixProduct ample =
            new MatrixProduct(Headroom.builder().device(device), side, left, right)) {
      Interleaved times =
          trial.interleave(
              1,
              7,
              List.of(Interleaved.timed(budgeted::multiply), Interleaved.timed(ample::multiply)));
      float[] expected = PlainJava.product(left, right, side);
      budgeted.check(expected);
      ample.check(expected);
      trial.add(
          Figure.ratio(
                  "CLBlast over eight budgets: time over that with no budget", times.ratio(0, 1))
              .atMost(1.15)
              .beside("budgeted", times.seconds(0), Unit.SECONDS)
              .beside("no budget", times.seconds(1), Unit.SECONDS)
              .beside("matrices", (double) bytes, Unit.BYTES)
              .beside("uploaded", (double) budgeted.lastUploadedBytes, Unit.BYTES)
              .beside("and with no budget", (double) ample.lastUploadedBytes, Unit.BYTES));
    }
  }

  /** Their sums are exact in any order. */
  private static float[] smallIntegers(int count, SplittableRandom random) {
    float[] values = new float[count];
    for (int i = 0; i < count; i++) {
      values[i] = random.nextInt(-8, 9);
    }
    return values;
  }

  private void multiply() {
    long before = store.statistics().bytesToDevice();
    steps.declareOrder(store, stream, this::request);
    for (Tile step : steps) {
      try (Lease lease = request(step).acquire()) {
        blas.multiply(
            lease.memory(block(a, step, 0, 2)),
            lease.memory(block(b, step, 2, 1)),
            startsSum(step) ? 0 : 1,
            lease.memory(block(c, step, 0, 1)),
            lease.scratch());
      }
    }
    stream.synchronize();
    lastUploadedBytes = store.statistics().bytesToDevice() - before;
  }

  private LeaseRequest<Lease> request(Tile step) {
    LeaseRequest<Lease> request =
        store
            .lease(stream)
            .read(block(a, step, 0, 2), block(b, step, 2, 1))
            .scratch(blas.temporaryBytes());
    Tensor sum = block(c, step, 0, 1);
    return startsSum(step) ? request.write(sum) : request.update(sum);
  }

  private static boolean startsSum(Tile step) {
    return step.origin()[2] == 0;
  }

  private Tensor block(Tensor matrix, Tile step, int rowAxis, int columnAxis) {
    long[] at = step.origin();
    return matrix.block(new long[] {at[rowAxis], at[columnAxis]}, extent);
  }

  private void check(float[] expected) {
    float[] result = new float[expected.length];
    store.copyOut(c, Sink.of(result)).join();
    PlainJava.requireEqual(
        "The product", MemorySegment.ofArray(expected), MemorySegment.ofArray(result));
  }

  @Override
  public void close() {
    headroom.close();
    stream.close();
  }
}
