package dev.headroom.benchmarks.arrays;

import dev.headroom.api.Backend;
import dev.headroom.api.Device;
import dev.headroom.api.DeviceMemory;
import dev.headroom.api.DeviceStream;
import dev.headroom.api.ElementType;
import dev.headroom.api.PinnedMemory;
import dev.headroom.api.Shape;
import dev.headroom.api.StridedCopy;
import dev.headroom.benchmarks.measure.Figure;
import dev.headroom.benchmarks.measure.Interleaved;
import dev.headroom.benchmarks.measure.Trial;
import dev.headroom.benchmarks.measure.Unit;
import dev.headroom.store.Tile;
import dev.headroom.store.Tiling;
import java.lang.foreign.MemorySegment;
import java.util.ArrayList;
import java.util.List;
import java.util.function.DoubleSupplier;
import java.util.stream.IntStream;

/**
 * What small blocks cost their caller and the driver, and how fast they move.
 *
 * <p>It leases the 512 blocks of 32 by 32 by 32 integers in a volume of 64 MiB in host memory. The
 * caller's time covers making the view, acquiring and closing, in a shuffled order. Under a budget
 * each lease then picks a victim with no order to go by, and the compiler has not finished, so a
 * longer run is faster. Calls are counted at the backend's interface.
 *
 * <p>The rates are for all blocks in row-major order. Their peer is the faster of JOCL's blocking
 * and other {@code Rect} calls, JCuda's {@code cuMemcpy3DAsync}, or on the host a copy for each
 * row.
 */
final class BlockMoves {
  private static final long EDGE = 32;
  private static final int WARM_UP_ROUNDS = 20;
  private static final int ROUNDS = 31;
  private static final double MOST_SECONDS = 50e-6;

  /** A copy, an event, a wait and a slice, and what it takes to release them. */
  private static final double MOST_CALLS = 10;

  private final Trial trial;
  private final Device device;
  private final Shape shape;
  private final long bytes;
  private final int[] values;
  private final Tiling tiling;
  private final List<StridedCopy> layouts = new ArrayList<>();

  private BlockMoves(Trial trial, Device device, long side) {
    this.trial = trial;
    this.device = device;
    shape = Shape.of(side, side, side);
    bytes = ElementType.INT32.byteSize(shape);
    values = PlainJava.randomInts(shape.elementCount());
    tiling = Tiling.of(shape).extent(EDGE, EDGE, EDGE);
    long row = EDGE * Integer.BYTES;
    long pitch = side * Integer.BYTES;
    for (Tile tile : tiling) {
      long[] at = tile.origin();
      long start = (at[0] * side + at[1]) * pitch + at[2] * Integer.BYTES;
      layouts.add(
          new StridedCopy(
              row,
              EDGE,
              EDGE,
              new StridedCopy.Side(start, pitch, side * pitch),
              new StridedCopy.Side(tile.index() * EDGE * EDGE * row, row, EDGE * row)));
    }
  }

  static void run(Trial trial, Backend backend) {
    try (Device device = backend.open(trial.options().deviceOf(backend).index())) {
      BlockMoves moves = new BlockMoves(trial, device, trial.pick(256, 128));
      moves.measureLeases("with room", 2 * moves.bytes);
      moves.measureLeases("in an eighth", moves.bytes / 8);
      moves.measureRates();
    }
  }

  private void measureLeases(String room, long budgetBytes) {
    try (StoredBlocks blocks = new StoredBlocks(device, budgetBytes, shape, values, tiling)) {
      Interleaved times =
          trial.interleave(WARM_UP_ROUNDS, ROUNDS, List.<DoubleSupplier>of(() -> leaseAll(blocks)));
      trial.add(
          Figure.of(
                  "32×32×32 from the host, %s: the caller's time".formatted(room),
                  times.seconds(0) / (double) tiling.count(),
                  Unit.SECONDS)
              .atMost(MOST_SECONDS));
    }
    // Apart from the timing, since counting is slow.
    CallCounter counter = new CallCounter(device);
    try (StoredBlocks blocks =
        new StoredBlocks(counter.device(), budgetBytes, shape, values, tiling)) {
      var _ = leaseAll(blocks);
      blocks.startFromHost();
      blocks.shuffle();
      long calls = counter.calls();
      long copies = counter.copies();
      blocks.leaseEach();
      blocks.await();
      trial.add(
          Figure.ratio(
                  "32×32×32 from the host, %s: driver calls".formatted(room),
                  (double) (counter.calls() - calls) / tiling.count())
              .atMost(MOST_CALLS)
              .beside(
                  "of them copies",
                  (double) (counter.copies() - copies) / tiling.count(),
                  Unit.RATIO));
    }
  }

  private static double leaseAll(StoredBlocks blocks) {
    blocks.startFromHost();
    blocks.shuffle();
    double seconds = Interleaved.timed(blocks::leaseEach).getAsDouble();
    blocks.await();
    return seconds;
  }

  private void measureRates() {
    try (StoredBlocks blocks = new StoredBlocks(device, 2 * bytes, shape, values, tiling);
        PinnedMemory pinnedVolume = device.allocator().allocatePinned(bytes);
        PinnedMemory pinnedBlocks = device.allocator().allocatePinned(bytes);
        DeviceMemory onDevice = device.allocator().allocate(bytes);
        DeviceStream stream = device.newStream()) {
      MemorySegment volume = pinnedVolume.segment().copyFrom(MemorySegment.ofArray(values));
      MemorySegment packed = pinnedBlocks.segment();
      List<RawBlocks> peers = RawBlocks.of(stream, volume, onDevice);

      Runnable arrive =
          () -> {
            blocks.leaseEach();
            blocks.await();
          };
      trial.add(rate(true, after(blocks::startFromHost, arrive), peers, stream));
      blocks.readInto(packed);
      PlainJava.requireEqual("Leasing blocks", packed(values), packed);
      device.transfer().download(stream, onDevice, 0, packed.fill((byte) 0));
      stream.synchronize();
      PlainJava.requireEqual(peers.getFirst().name(), packed(values), packed);

      int[] changed = PlainJava.advance(values.clone());
      device.transfer().upload(stream, packed.copyFrom(packed(changed)), onDevice, 0);
      stream.synchronize();
      trial.add(rate(false, after(() -> blocks.overwrite(packed), blocks::evict), peers, stream));
      PlainJava.requireEqual("Evicting blocks", MemorySegment.ofArray(changed), blocks.contents());
      PlainJava.requireEqual(peers.getFirst().name(), MemorySegment.ofArray(changed), volume);
    }
  }

  private Figure rate(
      boolean toDevice, DoubleSupplier store, List<RawBlocks> peers, DeviceStream stream) {
    List<DoubleSupplier> contestants = new ArrayList<>(List.of(store));
    for (RawBlocks peer : peers) {
      contestants.add(
          Interleaved.timed(
              () -> {
                peer.copy(layouts, toDevice);
                stream.synchronize();
              }));
    }
    Interleaved times = trial.interleave(WARM_UP_ROUNDS, ROUNDS, contestants);
    int best =
        IntStream.rangeClosed(1, peers.size())
            .reduce((a, b) -> times.seconds(a) <= times.seconds(b) ? a : b)
            .orElseThrow();
    String peer = peers.get(best - 1).name();
    return Figure.ratio(
            "blocks %s the device: rate over %s".formatted(toDevice ? "to" : "from", peer),
            times.ratio(best, 0))
        .atLeast(0.80)
        .beside("Headroom", (double) bytes / times.seconds(0), Unit.BYTES_PER_SECOND)
        .beside(peer, (double) bytes / times.seconds(best), Unit.BYTES_PER_SECOND);
  }

  private static DoubleSupplier after(Runnable preparation, Runnable timed) {
    return () -> {
      preparation.run();
      return Interleaved.timed(timed).getAsDouble();
    };
  }

  /** A volume's blocks, one after another. */
  private MemorySegment packed(int[] volume) {
    MemorySegment packed = MemorySegment.ofArray(new int[volume.length]);
    new RawBlocks.Rows(MemorySegment.ofArray(volume), packed).copy(layouts, true);
    return packed;
  }
}
