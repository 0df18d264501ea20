package dev.headroom.benchmarks;

import dev.headroom.Headroom;
import dev.headroom.Scope;
import dev.headroom.api.ByteSize;
import dev.headroom.api.DeviceStream;
import dev.headroom.api.ElementType;
import dev.headroom.api.Shape;
import dev.headroom.api.Tensor;
import java.io.File;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.nio.charset.StandardCharsets;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.Comparator;
import java.util.List;
import java.util.Optional;
import java.util.Random;
import java.util.function.DoubleSupplier;
import java.util.stream.IntStream;
import java.util.stream.Stream;

/** The page of a real run's million events: its size, and the time to write and to open it. */
final class ReportBenchmark {
  private static final int TENSORS = 1000;
  private static final int STEPS = 72;
  private static final int ROUNDS = 3;

  private ReportBenchmark() {}

  static void run(Report report) throws IOException {
    report.heading(
        "report, of %d sweeps over %,d tensors of which a quarter fit".formatted(STEPS, TENSORS));
    Path folder = Files.createTempDirectory("headroom-report");
    try {
      Path log = folder.resolve("run.hrlog");
      Path page = folder.resolve("report.html");
      record(log);
      long start = System.nanoTime();
      var read = dev.headroom.report.Report.of(log);
      read.writePage(page);
      report.line(
          "%,d events in %s, written as a page in %.1f s with %d predictions",
          read.eventCount(),
          new ByteSize(Files.size(log)),
          (System.nanoTime() - start) / 1e9,
          read.predictions().size());
      report.line("page    %s (goal: under 10 MiB)", new ByteSize(Files.size(page)));
      open(
          report,
          page,
          Files.writeString(folder.resolve("blank.html"), "<body data-ready-millis=\"0\">"));
    } finally {
      try (Stream<Path> files = Files.walk(folder)) {
        for (Path file : files.sorted(Comparator.reverseOrder()).toList()) {
          Files.deleteIfExists(file);
        }
      }
    }
  }

  private static void record(Path log) {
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
      for (int step = 1; step <= STEPS; step++) {
        headroom.diagnostics().mark("step " + step);
        tensors.forEach(tensor -> headroom.store().lease(stream).update(tensor).acquire().close());
      }
    }
  }

  private static void open(Report report, Path page, Path blank) {
    Optional<Path> chromium =
        Stream.of(System.getenv().getOrDefault("PATH", "").split(File.pathSeparator, -1))
            .flatMap(
                folder -> Stream.of(Path.of(folder, "chromium"), Path.of(folder, "google-chrome")))
            .filter(Files::isExecutable)
            .findFirst();
    if (chromium.isEmpty()) {
      report.line("opening is not timed, since chromium is not on the PATH");
      return;
    }
    List<DoubleSupplier> pages =
        Stream.of(page, blank)
            .map(file -> Interleaved.timed(() -> load(chromium.get(), file)))
            .toList();
    Interleaved times = Interleaved.run(1, ROUNDS, pages);
    report.line(
        "opens   in %.2f s from starting headless Chromium to its exit (goal: within 3 s)",
        times.seconds(0));
    report.line("        %.1f x a blank page's %.2f s", times.ratio(0, 1), times.seconds(1));
  }

  private static void load(Path chromium, Path page) {
    List<String> command =
        new ArrayList<>(List.of(chromium.toString(), "--headless", "--dump-dom"));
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
