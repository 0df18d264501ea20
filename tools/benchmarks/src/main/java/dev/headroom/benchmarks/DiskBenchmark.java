package dev.headroom.benchmarks;

import dev.headroom.Headroom;
import dev.headroom.Scope;
import dev.headroom.api.ByteSize;
import dev.headroom.api.DeviceStream;
import dev.headroom.api.ElementType;
import dev.headroom.api.Shape;
import dev.headroom.api.Tensor;
import dev.headroom.benchmarks.measure.CannotRunException;
import dev.headroom.benchmarks.measure.Figure;
import dev.headroom.benchmarks.measure.Interleaved;
import dev.headroom.benchmarks.measure.Trial;
import dev.headroom.benchmarks.measure.Unit;
import dev.headroom.store.Source;
import dev.headroom.store.Store;
import java.io.IOException;
import java.nio.ByteBuffer;
import java.nio.channels.FileChannel;
import java.nio.charset.StandardCharsets;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.StandardOpenOption;
import java.util.ArrayList;
import java.util.List;
import java.util.SplittableRandom;

/**
 * Streaming spilled tensors to the device, against {@code dd} with direct I/O on the same disk.
 *
 * <p>It leases 1 GiB in turn. The store keeps four direct reads in flight and {@code dd} one, which
 * some disks reward far more.
 */
final class DiskBenchmark {
  private static final int TENSOR_BYTES = 8 << 20;
  private static final ByteSize BUDGET = ByteSize.ofMebibytes(64);

  private DiskBenchmark() {}

  static void run(Trial trial) throws IOException {
    Path folder = trial.options().spillFolder();
    int count = trial.pick(128, 20);
    long totalBytes = (long) count * TENSOR_BYTES;
    trial.note(
        "%s in %s, through %s each of device and host", new ByteSize(totalBytes), folder, BUDGET);
    Path file = Files.createTempFile(folder, "headroom-dd", null);
    file.toFile().deleteOnExit();
    try (Headroom headroom =
            Headroom.builder()
                .backend("host")
                .deviceBudget(BUDGET)
                .hostBudget(BUDGET)
                .spillFolder(folder)
                .open();
        DeviceStream stream = headroom.device().newStream()) {
      List<Tensor> tensors = fill(headroom.newScope("spilled"), count, file);
      Store store = headroom.store();
      Interleaved times =
          trial.interleave(
              2,
              7,
              List.of(
                  () -> secondsForAll(store, stream, tensors), Interleaved.timed(() -> dd(file))));
      trial.add(
          Figure.ratio("rate over that of dd with direct I/O", times.ratio(1, 0))
              .atLeast(0.85)
              .beside("leases", totalBytes / times.seconds(0), Unit.BYTES_PER_SECOND)
              .beside("dd", totalBytes / times.seconds(1), Unit.BYTES_PER_SECOND));
    } finally {
      Files.delete(file);
    }
  }

  private static List<Tensor> fill(Scope scope, int count, Path file) throws IOException {
    SplittableRandom random = new SplittableRandom(0);
    byte[] bytes = new byte[TENSOR_BYTES];
    List<Tensor> tensors = new ArrayList<>();
    try (FileChannel channel = FileChannel.open(file, StandardOpenOption.WRITE)) {
      while (tensors.size() < count) {
        random.nextBytes(bytes);
        tensors.add(scope.tensor("t" + tensors.size(), ElementType.UINT8, Shape.of(TENSOR_BYTES)));
        scope.store().copyIn(Source.of(bytes), tensors.getLast()).join();
        for (ByteBuffer buffer = ByteBuffer.wrap(bytes); buffer.hasRemaining(); ) {
          channel.write(buffer);
        }
      }
      channel.force(true);
    }
    return tensors;
  }

  /**
   * Sweeps once. What the device and host still held is not the disk's work, so the time is scaled.
   */
  private static double secondsForAll(Store store, DeviceStream stream, List<Tensor> tensors) {
    long before = store.statistics().bytesFromDisk();
    long start = System.nanoTime();
    for (Tensor tensor : tensors) {
      store.lease(stream).read(tensor).acquire().close();
    }
    stream.synchronize();
    double seconds = (System.nanoTime() - start) / 1e9;
    return seconds * tensors.size() * TENSOR_BYTES / (store.statistics().bytesFromDisk() - before);
  }

  private static void dd(Path file) {
    try {
      Process dd =
          new ProcessBuilder(
                  "dd", "if=" + file, "of=/dev/null", "bs=" + TENSOR_BYTES, "iflag=direct")
              .redirectErrorStream(true)
              .start();
      String said = new String(dd.getInputStream().readAllBytes(), StandardCharsets.UTF_8);
      if (dd.onExit().join().exitValue() != 0) {
        throw new IOException(said.strip());
      }
    } catch (IOException e) {
      throw new CannotRunException(
          "dd cannot read with direct I/O there (%s); choose another --spill-dir"
              .formatted(e.getMessage()));
    }
  }
}
