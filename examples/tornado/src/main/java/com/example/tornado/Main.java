package com.example.tornado;

import dev.headroom.Headroom;
import dev.headroom.api.ByteSize;
import dev.headroom.api.DeviceStream;
import dev.headroom.api.ElementType;
import dev.headroom.api.Lease;
import dev.headroom.api.Shape;
import dev.headroom.api.Tensor;
import dev.headroom.backend.tornado.PreparedGraph;
import dev.headroom.backend.tornado.Tornado;
import dev.headroom.store.Sink;
import dev.headroom.store.Source;
import dev.headroom.store.Store;
import java.util.stream.IntStream;
import uk.ac.manchester.tornado.api.TaskGraph;
import uk.ac.manchester.tornado.api.annotations.Parallel;
import uk.ac.manchester.tornado.api.types.arrays.IntArray;

/** Runs a TornadoVM task over 64 MiB, tile by tile, in 8 MiB of device memory. */
public final class Main {
  private static final int TILES = 64;
  private static final int TILE_LENGTH = 1 << 18;

  private Main() {}

  /** An ordinary task, which knows nothing of Headroom. */
  public static void scale(IntArray values, int factor) {
    for (@Parallel int i = 0; i < values.getSize(); i++) {
      values.set(i, values.get(i) * factor);
    }
  }

  static void main() {
    int[] numbers = IntStream.range(0, TILES * TILE_LENGTH).toArray();
    ByteSize budget = ByteSize.parse("8MiB");
    try (Headroom headroom = Headroom.builder().backend("tornado").deviceBudget(budget).open()) {
      Store store = headroom.store();
      Shape shape = Shape.of(TILES, TILE_LENGTH);
      Tensor data = headroom.newScope("demo").tensor("data", ElementType.INT32, shape);
      store.copyIn(Source.of(numbers), data).join();

      // The task is compiled once, for an array that stands for each tile in turn.
      IntArray values = Tornado.placeholder(IntArray::fromSegmentShallow, data.byteSize() / TILES);
      TaskGraph tasks = new TaskGraph("demo").task("scale", Main::scale, values, 3);
      DeviceStream stream = headroom.device().newStream();
      try (PreparedGraph graph = Tornado.prepare(stream, tasks)) {
        for (int row = 0; row < TILES; row++) {
          Tensor tile = data.rows(row, 1);
          try (Lease lease = store.lease(stream).update(tile).acquire()) {
            graph.bind(values, lease, tile).launch();
          }
        }
      }

      store.copyOut(data, Sink.of(numbers)).join();
      if (IntStream.range(0, numbers.length).anyMatch(i -> numbers[i] != 3 * i)) {
        throw new IllegalStateException("The result is wrong");
      }
      IO.println(
          "TornadoVM scaled %s within %s, and %s were uploaded"
              .formatted(
                  new ByteSize(data.byteSize()),
                  budget,
                  new ByteSize(store.statistics().bytesToDevice())));
    }
  }
}
