package dev.headroom.benchmarks.arrays;

import dev.headroom.Headroom;
import dev.headroom.api.Backend;
import dev.headroom.api.ByteSize;
import dev.headroom.api.DeviceStream;
import dev.headroom.api.ElementType;
import dev.headroom.api.Lease;
import dev.headroom.api.Shape;
import dev.headroom.api.Tensor;
import dev.headroom.benchmarks.measure.Figure;
import dev.headroom.benchmarks.measure.Interleaved;
import dev.headroom.benchmarks.measure.Scratch;
import dev.headroom.benchmarks.measure.Trial;
import dev.headroom.benchmarks.measure.Unit;
import dev.headroom.npy.Npy;
import dev.headroom.store.LeaseRequest;
import dev.headroom.store.Source;
import dev.headroom.store.Store;
import dev.headroom.store.StoreStatistics;
import dev.headroom.store.Tile;
import dev.headroom.store.Tiling;
import java.io.EOFException;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.lang.foreign.Arena;
import java.lang.foreign.MemorySegment;
import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.nio.channels.FileChannel;
import java.nio.file.Path;
import java.nio.file.StandardOpenOption;
import java.util.ArrayList;
import java.util.List;
import java.util.function.DoubleSupplier;
import java.util.function.Function;

/**
 * Changes every element of a file that is sixteen times the device's budget, and the host's.
 *
 * <p>The file has 256 MiB, and is flushed at the end. Plain Java reads, changes and writes it in
 * pieces of 1 MiB, and forces it to the disk.
 */
final class FileUpdate {
  private static final int BUDGETS = 16;
  private static final int PIECE_BYTES = 1 << 20;

  private final Trial trial;
  private final Backend backend;
  private final Path file;
  private final long bytes;
  private final ByteSize budget;
  private final int[] expected;

  private FileUpdate(Trial trial, Backend backend, Path file, Shape shape) {
    this.trial = trial;
    this.backend = backend;
    this.file = file;
    bytes = ElementType.INT32.byteSize(shape);
    budget = new ByteSize(bytes / BUDGETS);
    expected = PlainJava.randomInts(shape.elementCount());
    try (Headroom headroom = trial.runtime(backend).open()) {
      Source values = Source.of(expected);
      Npy.save(
          file,
          headroom.store(),
          headroom.newScope("file").tensor("x", ElementType.INT32, shape, values));
    }
  }

  static void run(Trial trial, Backend backend) throws IOException {
    Shape shape = trial.pick(Shape.of(256, 512, 512), Shape.of(128, 128, 256));
    long edge = trial.pick(64, 16);
    try (Scratch scratch = new Scratch(trial.options().spillFolder())) {
      FileUpdate update = new FileUpdate(trial, backend, scratch.resolve("volume.npy"), shape);
      update.measure("slabs", Tiling.of(shape).bytesPerElement(0, 4).within(update.budget));
      update.measure(
          "blocks of %d×%<d×%<d".formatted(edge), Tiling.of(shape).extent(edge, edge, edge));
      NumPyExchange.checkResult(trial, update.file, shape, update.expected);
    }
  }

  private void measure(String tiles, Tiling tiling) {
    List<StoreStatistics> runs = new ArrayList<>();
    Interleaved times =
        trial.interleave(
            1,
            5,
            List.<DoubleSupplier>of(
                () -> checked(update(tiling, runs)), () -> checked(updateInJava())));
    long downloaded = runs.stream().mapToLong(StoreStatistics::bytesFromDevice).max().orElseThrow();
    long uploaded = runs.stream().mapToLong(StoreStatistics::bytesToDevice).max().orElseThrow();
    long spilled =
        runs.stream().mapToLong(run -> run.disk().peakReservedBytes()).max().orElseThrow();
    trial.add(
        Figure.ratio(tiles + " in place: downloaded over the file", (double) downloaded / bytes)
            .atMost(1)
            .beside("uploaded", (double) uploaded / bytes, Unit.RATIO)
            .beside("file", (double) bytes, Unit.BYTES));
    trial.add(Figure.of(tiles + " in place: spilled", (double) spilled, Unit.BYTES).atMost(0));
    trial.add(
        Figure.ratio(tiles + " in place: time over plain Java's", times.ratio(0, 1))
            .beside("Headroom", times.seconds(0), Unit.SECONDS)
            .beside("Java", times.seconds(1), Unit.SECONDS));
  }

  private double update(Tiling tiling, List<StoreStatistics> runs) {
    try (Headroom headroom =
            trial
                .runtime(backend)
                .deviceBudget(budget)
                .hostBudget(budget)
                .spillFolder(trial.options().spillFolder())
                .open();
        DeviceStream stream = headroom.device().newStream();
        Kernels kernels = Kernels.on(stream, runs.isEmpty() ? trial : trial.silent())) {
      Store store = headroom.store();
      long start = System.nanoTime();
      Tensor volume = Npy.openWritable(file, headroom.newScope("file"));
      Function<Tile, LeaseRequest<Lease>> request =
          tile -> store.lease(stream).update(tile.inner(volume));
      tiling.declareOrder(store, stream, request);
      for (Tile tile : tiling) {
        try (Lease lease = request.apply(tile).acquire()) {
          kernels.advance(lease.memory(tile.inner(volume)));
        }
      }
      store.flush(volume).join();
      double seconds = (System.nanoTime() - start) / 1e9;
      volume.close();
      runs.add(store.statistics());
      return seconds;
    }
  }

  /** The same change, from start to end through one small buffer, and as durable. */
  private double updateInJava() {
    long start = System.nanoTime();
    ByteBuffer piece = ByteBuffer.allocateDirect(PIECE_BYTES).order(ByteOrder.nativeOrder());
    int[] values = new int[PIECE_BYTES / Integer.BYTES];
    try (FileChannel channel =
        FileChannel.open(file, StandardOpenOption.READ, StandardOpenOption.WRITE)) {
      for (long at = channel.size() - bytes; at < channel.size(); at += PIECE_BYTES) {
        for (piece.clear(); piece.hasRemaining(); ) {
          if (channel.read(piece, at + piece.position()) < 0) {
            throw new EOFException(file.toString());
          }
        }
        piece.clear().asIntBuffer().get(0, values).put(0, PlainJava.advance(values));
        while (piece.hasRemaining()) {
          channel.write(piece, at + piece.position());
        }
      }
      channel.force(false);
    } catch (IOException e) {
      throw new UncheckedIOException(e);
    }
    return (System.nanoTime() - start) / 1e9;
  }

  /** Passes an update's time on, if the file has changed as it should. */
  private double checked(double seconds) {
    try (FileChannel channel = FileChannel.open(file);
        Arena arena = Arena.ofConfined()) {
      PlainJava.requireEqual(
          "Updating the file",
          MemorySegment.ofArray(PlainJava.advance(expected)),
          channel.map(FileChannel.MapMode.READ_ONLY, channel.size() - bytes, bytes, arena));
    } catch (IOException e) {
      throw new UncheckedIOException(e);
    }
    return seconds;
  }
}
