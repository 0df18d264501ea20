package dev.headroom.benchmarks;

import dev.headroom.api.Backend;
import dev.headroom.benchmarks.allocation.AllocationBenchmark;
import dev.headroom.benchmarks.codec.CodecBenchmark;
import dev.headroom.cli.Backends;
import dev.headroom.cli.Failures;
import dev.headroom.cli.StandardError;
import dev.headroom.cli.link.LinkRates;
import java.io.PrintWriter;
import java.nio.charset.StandardCharsets;
import java.nio.file.Path;
import java.util.List;
import java.util.concurrent.Callable;
import org.jspecify.annotations.Nullable;
import picocli.CommandLine;
import picocli.CommandLine.Command;
import picocli.CommandLine.Option;
import picocli.CommandLine.Parameters;

/** The {@code headroom benchmark} command. */
@Command(
    name = "headroom benchmark",
    sortOptions = false,
    description = "Measures Headroom beside its peers.")
public final class Main implements Callable<Integer> {
  @SuppressWarnings("IdentifierName") // These are the words that users type.
  enum Name {
    link,
    train,
    paced,
    plan,
    checkpoint,
    logging,
    report,
    sweep,
    disk,
    lease,
    staged,
    assignment,
    gather,
    ranks,
    codec,
    allocation
  }

  @Parameters(paramLabel = "NAME", description = "Any of: ${COMPLETION-CANDIDATES}. Default: all.")
  private List<Name> names = List.of(Name.values());

  @Option(
      names = "--backend",
      paramLabel = "NAME",
      description = "For link, train and logging. Default: every available one.")
  private @Nullable String backendName;

  @Option(
      names = "--python",
      paramLabel = "PROGRAM",
      description =
          "A Python with PyTorch and transformers, as the peer for train. Default: ${DEFAULT-VALUE}.")
  private String python = "python3";

  @Option(
      names = "--spill-dir",
      paramLabel = "DIR",
      description = "The disk to measure. Default: ${DEFAULT-VALUE}.")
  private Path spillFolder = Path.of("/var/tmp");

  @Option(
      names = "--rounds",
      paramLabel = "N",
      description = "For allocation, at about three minutes each. Default: ${DEFAULT-VALUE}.")
  private int rounds = 3;

  @Option(
      names = {"-h", "--help"},
      usageHelp = true,
      description = "Show this help.")
  boolean help;

  private final Path data = Path.of(System.getProperty("headroom.home", "."), "data");
  private final Report report = new Report(System.out);

  private Main() {}

  public static void main(String[] arguments) {
    StandardError.reclaim();
    PrintWriter err = new PrintWriter(System.err, true, StandardCharsets.UTF_8);
    System.exit(
        new CommandLine(new Main())
            .setCaseInsensitiveEnumValuesAllowed(true)
            .setParameterExceptionHandler((problem, _) -> Failures.reportUsage(problem, err))
            .setExecutionExceptionHandler((failure, _, _) -> Failures.report(failure, err))
            .execute(arguments));
  }

  @Override
  public Integer call() throws Exception {
    List<Backend> backends = Backends.available(backendName);
    Path text = data.resolve("text/shakespeare.txt");
    for (Name name : names) {
      switch (name) {
        case link -> backends.forEach(this::link);
        case train ->
            backends.forEach(backend -> TrainingBenchmark.budgeted(report, backend, text, python));
        case paced -> TrainingBenchmark.paced(report, text);
        case plan -> PlanBenchmark.run(report);
        case checkpoint -> CheckpointBenchmark.run(report, text);
        case logging -> {
          for (Backend backend : backends) {
            LoggingBenchmark.run(report, backend, text);
          }
        }
        case report -> ReportBenchmark.run(report);
        case sweep -> SweepBenchmark.run(report);
        case disk -> DiskBenchmark.run(report, spillFolder);
        case staged -> StagedCopyBenchmark.run(report);
        case assignment -> AssignmentBenchmark.run(report);
        case lease -> LeaseBenchmark.run(report);
        case gather -> GatherBenchmark.run(report);
        case ranks -> RanksBenchmark.run(report, text);
        case codec -> {
          report.heading("codec");
          CodecBenchmark.run(report.out(), data.resolve("gpt2-tiny"));
        }
        case allocation -> {
          report.heading("allocation");
          AllocationBenchmark.run(report.out(), rounds);
        }
      }
    }
    return 0;
  }

  private void link(Backend backend) {
    report.heading("link, on " + Report.describe(backend));
    LinkRates.measure(backend, 0).lines().forEach(line -> report.line("%s", line));
  }
}
