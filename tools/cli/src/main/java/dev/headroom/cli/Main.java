package dev.headroom.cli;

import dev.headroom.api.Budget;
import dev.headroom.api.ByteSize;
import dev.headroom.cli.plan.PlanCommand;
import dev.headroom.cli.replay.ReplayCommand;
import dev.headroom.shard.Job;
import java.io.PrintStream;
import java.io.PrintWriter;
import java.nio.charset.StandardCharsets;
import java.util.function.Consumer;
import java.util.function.Function;
import picocli.CommandLine;
import picocli.CommandLine.Command;
import picocli.CommandLine.Option;
import picocli.CommandLine.ScopeType;
import picocli.CommandLine.TypeConversionException;

/** The {@code headroom} command. */
@Command(
    name = "headroom",
    description = "Runs GPU work in less memory than it needs.",
    synopsisSubcommandLabel = "COMMAND",
    subcommands = {
      DevicesCommand.class,
      CheckCommand.class,
      TrainCommand.class,
      GenerateCommand.class,
      PlanCommand.class,
      ReplayCommand.class,
      ReportCommand.class,
      CompletionCommand.class
    },
    footer = {
      "  benchmark   Measures Headroom beside its peers.",
      "",
      "Exit status: 0 done, 2 bad usage or input, 3 a budget cannot be met,",
      "128 plus its number for a signal, 1 anything else."
    })
public final class Main {
  @Option(
      names = {"-h", "--help"},
      usageHelp = true,
      scope = ScopeType.INHERIT,
      description = "Show this help.")
  boolean help;

  private Main() {}

  public static void main(String[] arguments) {
    StandardError.reclaim();
    PrintWriter out = writer(System.out);
    PrintWriter err = writer(System.err);
    int rank = Job.launchedRank().orElse(-1);
    if (rank <= 0) {
      Plugins.warnAboutUnusable(err);
    }
    System.exit(rank < 0 ? run(arguments, out, err) : new Rank(rank, out, err).run(arguments));
  }

  /** Runs a command, and returns its exit status. */
  public static int run(String[] arguments, PrintWriter out, PrintWriter err) {
    return run(arguments, out, err, _ -> {});
  }

  static int run(String[] arguments, PrintWriter out, PrintWriter err, Consumer<Throwable> failed) {
    try {
      return new CommandLine(new Main())
          .registerConverter(Budget.class, text -> convert(text, Budget::parse))
          .registerConverter(ByteSize.class, text -> convert(text, ByteSize::parse))
          .setExpandAtFiles(false)
          .setCaseInsensitiveEnumValuesAllowed(true)
          .setOut(out)
          .setErr(err)
          .setParameterExceptionHandler(
              (problem, _) -> {
                failed.accept(problem);
                return Failures.reportUsage(problem, err);
              })
          .setExecutionExceptionHandler(
              (failure, _, _) -> {
                failed.accept(failure);
                return Failures.report(failure, err);
              })
          .execute(arguments);
    } catch (OutOfMemoryError | LinkageError e) {
      failed.accept(e);
      return Failures.report(e, err);
    } finally {
      out.flush();
      err.flush();
    }
  }

  private static <T> T convert(String text, Function<String, T> parser) {
    try {
      return parser.apply(text);
    } catch (IllegalArgumentException e) {
      throw new TypeConversionException(e.getMessage());
    }
  }

  private static PrintWriter writer(PrintStream stream) {
    return new PrintWriter(stream, true, StandardCharsets.UTF_8);
  }
}
