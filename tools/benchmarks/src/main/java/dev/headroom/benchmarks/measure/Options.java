package dev.headroom.benchmarks.measure;

import dev.headroom.api.Backend;
import dev.headroom.api.ByteSize;
import dev.headroom.api.DeviceInfo;
import dev.headroom.cli.Backends;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.nio.file.FileVisitOption;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.Optional;
import java.util.TreeMap;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;
import picocli.CommandLine.Option;

/** The command's options that benchmarks read. */
public final class Options {
  /** The checkout, or the unpacked bundle. */
  public static final Path HOME = Path.of(System.getProperty("headroom.home", "."));

  private static final Path OWN_DATA = HOME.resolve("data");
  private static final Path USUAL_SPILL_FOLDER = Path.of("/var/tmp");
  private static final int DATA_DEPTH = 3;
  private static final ByteSize FEWEST_WEIGHTS = ByteSize.ofMebibytes(16);

  @Option(
      names = "--backend",
      paramLabel = "NAME",
      description = "For link, arrays, train and logging. Default: every one that suits.")
  private @Nullable String backend;

  @Option(
      names = "--device-index",
      paramLabel = "INDEX",
      description =
          "For those and the gpu ones, on each backend that has it. Default: the largest discrete GPU.")
  private @Nullable Integer deviceIndex;

  @Option(
      names = "--data",
      paramLabel = "DIR",
      description = "More inputs, in folders named traces, chains, experts and minimalloc.")
  private @Nullable Path data;

  @Option(
      names = "--python",
      paramLabel = "PROGRAM",
      description = "A Python with PyTorch and NumPy, as a peer. Default: ${DEFAULT-VALUE}.")
  private String python = "python3";

  @Option(
      names = "--spill-dir",
      paramLabel = "DIR",
      description = "The disk to measure. Default: ${DEFAULT-VALUE}.")
  private Path spillFolder = USUAL_SPILL_FOLDER;

  @Option(
      names = "--rounds",
      paramLabel = "N",
      description = "For allocation: the JVMs behind each figure. Default: ${DEFAULT-VALUE}.")
  private int rounds = 3;

  @Option(
      names = "--weights",
      paramLabel = "SIZE",
      description = "For gpu-stream, whose budget is an eighth of it. Default: 16GiB.")
  private @Nullable ByteSize weights;

  @Option(
      names = "--onnx-model",
      paramLabel = "FILE",
      description = "For onnx; up to four. Default: Xenova/all-MiniLM-L6-v2 from the hub's cache.")
  private List<Path> onnxModels = new ArrayList<>();

  @Option(
      names = "--smoke",
      description = "Tiny sizes, to see that everything runs. No goal is judged.")
  private boolean smoke;

  /** Refuses now what a benchmark would refuse half an hour on. */
  public void check() {
    if (deviceIndex != null) {
      var _ = backends();
    }
    if (data != null && !Files.isDirectory(data)) {
      throw new IllegalArgumentException("--data names %s, which is no folder".formatted(data));
    }
    // A machine without the usual folder can still run the other benchmarks.
    if (!spillFolder.equals(USUAL_SPILL_FOLDER)
        && !(Files.isDirectory(spillFolder) && Files.isWritable(spillFolder))) {
      throw new IllegalArgumentException(
          "--spill-dir names %s, which is no folder that you may write".formatted(spillFolder));
    }
    if (rounds < 1) {
      throw new IllegalArgumentException("--rounds must be 1 or more, not " + rounds);
    }
    if (weights != null && weights.bytes() < FEWEST_WEIGHTS.bytes()) {
      throw new IllegalArgumentException("--weights must be %s or more".formatted(FEWEST_WEIGHTS));
    }
  }

  public Optional<String> backend() {
    return Optional.ofNullable(backend);
  }

  /** The backends that the options leave. */
  public List<Backend> backends() {
    return Backends.available(backend, deviceIndex);
  }

  /** Whether the backend has the chosen device, if one was chosen. */
  public boolean allows(Backend candidate) {
    return deviceIndex == null || Backends.has(candidate, deviceIndex);
  }

  /** The chosen device if the backend has it, else its default. */
  public DeviceInfo deviceOf(Backend candidate) {
    return Backends.device(candidate, allows(candidate) ? deviceIndex : null);
  }

  public String python() {
    return python;
  }

  public Path spillFolder() {
    return spillFolder;
  }

  public int rounds() {
    return rounds;
  }

  public Optional<ByteSize> weights() {
    return Optional.ofNullable(weights);
  }

  public List<Path> onnxModels() {
    return onnxModels;
  }

  public boolean isSmoke() {
    return smoke;
  }

  /** A file or folder of the project's own data. */
  public static Path ownData(String name) {
    return OWN_DATA.resolve(name);
  }

  /**
   * The CSV files in folders of one name, by their names up to the first dot. Those under {@code
   * --data} replace the project's own.
   */
  public Map<String, Path> inputs(String folderName) {
    Map<String, Path> found = new TreeMap<>();
    for (Path root : data == null ? List.of(OWN_DATA) : List.of(OWN_DATA, data)) {
      try (Stream<Path> files =
          Files.walk(root.toAbsolutePath().normalize(), DATA_DEPTH, FileVisitOption.FOLLOW_LINKS)) {
        files
            .filter(file -> nameOf(file).matches("[^.].*\\.csv(\\.gz)?"))
            .filter(file -> nameOf(file.getParent()).equals(folderName))
            .sorted()
            .forEach(file -> found.put(file.getFileName().toString().split("\\.", 2)[0], file));
      } catch (IOException e) {
        throw new UncheckedIOException(e);
      }
    }
    return found;
  }

  private static String nameOf(@Nullable Path file) {
    return file == null ? "" : String.valueOf(file.getFileName()).toLowerCase(Locale.ROOT);
  }
}
