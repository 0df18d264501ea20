package dev.headroom.benchmarks;

import dev.headroom.Headroom;
import dev.headroom.Scope;
import dev.headroom.api.ByteSize;
import dev.headroom.api.DeviceStream;
import dev.headroom.api.ElementType;
import dev.headroom.api.Shape;
import dev.headroom.api.Tensor;
import dev.headroom.benchmarks.measure.Commands;
import dev.headroom.benchmarks.measure.Figure;
import dev.headroom.benchmarks.measure.Interleaved;
import dev.headroom.benchmarks.measure.Scratch;
import dev.headroom.benchmarks.measure.Trial;
import dev.headroom.benchmarks.measure.Unit;
import dev.headroom.report.Report;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.nio.charset.StandardCharsets;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.Optional;
import java.util.Random;
import java.util.function.DoubleSupplier;
import java.util.stream.IntStream;
import java.util.stream.Stream;

/**
 * The page of a real run's million events: its size, and the time to write and to open it.
 *
 * <p>Opening is timed from the start of headless Chromium to its exit.
 */
final class ReportBenchmark {
  private static final int TENSORS = 1000;
  private static final int STEPS = 110;
  private static final int LEAST_EVENTS = 1_000_000;
  private static final int ROUNDS = 3;

  private ReportBenchmark() {}

  static void run(Trial trial) throws IOException {
    int steps = trial.count(STEPS);
    trial.note("%d sweeps over %,d tensors, of which a quarter fit", steps, TENSORS);
    try (Scratch folder = new Scratch()) {
      Path log = folder.resolve("run.hrlog");
      Path page = folder.resolve("report.html");
      record(log, steps);
      long start = System.nanoTime();
      Report read = Report.of(log);
      read.writePage(page);
      double seconds = (System.nanoTime() - start) / 1e9;
      // How many a sweep makes depends on the store, so fewer must not pass unseen.
      trial.add(
          Figure.of("events", (double) read.eventCount(), Unit.COUNT)
              .atLeast(trial.count(LEAST_EVENTS)));
      trial.add(
          Figure.of("the page's size", (double) Files.size(page), Unit.BYTES)
              .atMost(10 << 20)
              .beside("log", (double) Files.size(log), Unit.BYTES)
              .beside("predictions", read.predictions().size(), Unit.COUNT)
              .beside("written in", seconds, Unit.SECONDS));
      open(
          trial,
          page,
          Files.writeString(folder.resolve("blank.html"), "<body data-ready-millis=\"0\">"));
    }
  }

  private static void record(Path log, int steps) {
    Random random = new Random(0);
    try (Headroom headroom =
        Headroom.builder()
            .backend("host")
            .deviceBudget(ByteSize.ofMebibytes(2))
            .eventLog(log)
            .open()) {
      Scope scope = headroom.newScope("model");
      DeviceStream stream = headroom.device().newStream();
      List<Tensor> tensors =
          IntStream.range(0, TENSORS)
              .mapToObj(
                  i ->
                      scope.tensor(
                          "t" + i, ElementType.UINT8, Shape.of(1024L * (1 + random.nextInt(16)))))
              .toList();
      for (int step = 1; step <= steps; step++) {
        headroom.diagnostics().mark("step " + step);
        tensors.forEach(tensor -> headroom.store().lease(stream).update(tensor).acquire().close());
      }
    }
  }

  private static void open(Trial trial, Path page, Path blank) {
    Optional<String> chromium =
        Stream.of("chromium", "google-chrome").filter(Commands::isInstalled).findFirst();
    if (chromium.isEmpty()) {
      trial.unmeasured("opening the page", "chromium is not on the PATH");
      return;
    }
    List<DoubleSupplier> pages =
        Stream.of(page, blank)
            .map(file -> Interleaved.timed(() -> load(chromium.get(), file)))
            .toList();
    Interleaved times = trial.interleave(1, ROUNDS, pages);
    trial.add(
        Figure.of(
                "opening it, from starting headless Chromium to its exit",
                times.seconds(0),
                Unit.SECONDS)
            .atMost(3)
            .beside("a blank page", times.seconds(1), Unit.SECONDS));
  }

  private static void load(String chromium, Path page) {
    List<String> command = new ArrayList<>(List.of(chromium, "--headless", "--dump-dom"));
    command.addAll(
        List.of(
            // This waits until the page has nothing left to do, and no longer.
            "--virtual-time-budget=60000",
            "--window-size=1366,900",
            "--disable-gpu",
            "--disable-quic",
            "--no-first-run",
            "--disable-background-networking",
            "--disable-component-update",
            "--disable-sync",
            "--user-data-dir=" + page.resolveSibling("profile")));
    if (System.getProperty("user.name").equals("root")) {
      command.add("--no-sandbox");
    }
    command.add(page.toUri().toString());
    try {
      Process browser =
          new ProcessBuilder(command).redirectError(ProcessBuilder.Redirect.DISCARD).start();
      String shown = new String(browser.getInputStream().readAllBytes(), StandardCharsets.UTF_8);
      if (browser.onExit().join().exitValue() != 0 || !shown.contains("<body data-ready-millis=")) {
        throw new IllegalStateException("Chromium did not finish drawing " + page.getFileName());
      }
    } catch (IOException e) {
      throw new UncheckedIOException(e);
    }
  }
}
