package dev.headroom.benchmarks.arrays;

import dev.headroom.Headroom;
import dev.headroom.Scope;
import dev.headroom.api.Backend;
import dev.headroom.api.ByteSize;
import dev.headroom.api.DeviceStream;
import dev.headroom.api.ElementType;
import dev.headroom.api.Lease;
import dev.headroom.api.Shape;
import dev.headroom.api.Tensor;
import dev.headroom.benchmarks.measure.Figure;
import dev.headroom.benchmarks.measure.Trial;
import dev.headroom.benchmarks.measure.Unit;
import dev.headroom.store.LeaseRequest;
import dev.headroom.store.Sink;
import dev.headroom.store.Source;
import dev.headroom.store.Store;
import dev.headroom.store.Tile;
import dev.headroom.store.Tiling;
import java.lang.foreign.MemorySegment;
import java.util.function.Function;

/**
 * What a stencil uploads, going back and forth between two volumes of eight budgets each.
 *
 * <p>The stencil is a star of 25 points with a halo of 4, on 512 by 256 by 256 integers, in slabs
 * of 8 planes or in blocks. The figure is the worst of three passes.
 */
final class StencilPasses {
  private static final int BUDGETS = 8;
  private static final int PASSES = 3;
  private static final long PLANES = 512;

  private final Trial trial;
  private final Backend backend;
  private final Shape shape;
  private final int[] input;
  private final int[] expected;

  private StencilPasses(Trial trial, Backend backend, Shape shape) {
    this.trial = trial;
    this.backend = backend;
    this.shape = shape;
    input = PlainJava.randomInts(shape.elementCount());
    int[] volume = input;
    for (int pass = 0; pass < PASSES; pass++) {
      volume = PlainJava.stencil(volume, shape.toArray(), new long[3], shape.toArray());
    }
    expected = volume;
  }

  static void run(Trial trial, Backend backend) {
    long side = trial.pick(256, 64);
    long edge = side / 4;
    StencilPasses passes = new StencilPasses(trial, backend, Shape.of(PLANES, side, side));
    trial.add(passes.measure("slabs of 8 planes", 8, side, side).atMost(1.05));
    trial.add(passes.measure("blocks of %d×%<d×%<d".formatted(edge), edge, edge, edge));
  }

  private Figure measure(String tiles, long... extent) {
    long bytes = ElementType.INT32.byteSize(shape);
    int halo = PlainJava.RADIUS;
    Tiling tiling = Tiling.of(shape).halo(halo, halo, halo).extent(extent);
    try (Headroom headroom =
            trial
                .runtime(backend)
                .deviceBudget(new ByteSize(bytes / BUDGETS))
                .hostBudget(new ByteSize(4 * bytes))
                .open();
        DeviceStream stream = headroom.device().newStream();
        Kernels kernels = Kernels.on(stream, trial)) {
      Store store = headroom.store();
      Scope scope = headroom.newScope("stencil");
      Tensor[] volumes = {
        scope.tensor("even", ElementType.INT32, shape, Source.of(input)),
        scope.tensor("odd", ElementType.INT32, shape)
      };
      long most = 0;
      long start = System.nanoTime();
      for (int pass = 0; pass < PASSES; pass++) {
        long before = store.statistics().bytesToDevice();
        pass(store, stream, kernels, tiling, volumes[pass % 2], volumes[1 - pass % 2]);
        most = Math.max(most, store.statistics().bytesToDevice() - before);
      }
      double seconds = (System.nanoTime() - start) / 1e9;
      int[] result = new int[input.length];
      store.copyOut(volumes[PASSES % 2], Sink.of(result)).join();
      PlainJava.requireEqual(
          "The stencil in " + tiles,
          MemorySegment.ofArray(expected),
          MemorySegment.ofArray(result));

      long leased = 0;
      for (Tile tile : tiling) {
        leased += ElementType.INT32.byteSize(Shape.of(tile.haloExtent()));
      }
      return Figure.ratio(tiles + ", halo of 4: volumes uploaded a pass", (double) most / bytes)
          .beside("leased with halos", (double) leased / bytes, Unit.RATIO)
          .beside(
              "downloaded",
              (double) store.statistics().bytesFromDevice() / PASSES / bytes,
              Unit.RATIO)
          .beside("volume", (double) bytes, Unit.BYTES)
          .beside("pass", seconds / PASSES, Unit.SECONDS);
    }
  }

  private static void pass(
      Store store, DeviceStream stream, Kernels kernels, Tiling tiling, Tensor in, Tensor out) {
    Function<Tile, LeaseRequest<Lease>> request =
        tile -> store.lease(stream).read(tile.withHalo(in)).write(tile.inner(out));
    tiling.declareOrder(store, stream, request);
    for (Tile tile : tiling) {
      try (Lease lease = request.apply(tile).acquire()) {
        kernels.stencil(tile, lease.memory(tile.withHalo(in)), lease.memory(tile.inner(out)));
      }
    }
    stream.synchronize();
  }
}
