package dev.headroom.cli;

import dev.headroom.api.DataException;
import dev.headroom.api.HeadroomException;
import dev.headroom.report.Report;
import dev.headroom.shard.Job;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.attribute.FileTime;
import java.util.ArrayList;
import java.util.List;
import java.util.Objects;
import java.util.Optional;
import java.util.stream.IntStream;
import org.jspecify.annotations.Nullable;
import picocli.CommandLine.Option;

/** Logs a run, and writes a report for each of its ranks however it ends. */
final class Recording {
  @Option(
      names = "--report",
      paramLabel = "FILE",
      description = "Write an HTML page of where the memory went, even if the run fails.")
  private @Nullable Path page;

  @Option(
      names = "--event-log",
      paramLabel = "FILE",
      description = "Keep the event log, for the report and replay commands.")
  private @Nullable Path keptLog;

  /** One rank's log, and when an earlier run wrote that file, if one did. */
  private record RankLog(int rank, Path file, @Nullable FileTime staleTime) {}

  private record Failure(String message, boolean isBadInput) {}

  private final List<RankLog> unreported = new ArrayList<>();
  private final EarlierLogs earlier = new EarlierLogs();
  private boolean hasBegun;
  private @Nullable Path temporaryFolder;
  private @Nullable Path log;

  /** Where this process's first runtime logs to, during {@link #around}. */
  Optional<Path> log() {
    return Optional.ofNullable(log);
  }

  /** Runs a command that opens so many runtimes. */
  void around(String title, int runtimes, Output output, Runnable command) {
    if (page == null && keptLog == null) {
      command.run();
      return;
    }
    Thread hook = new Thread(() -> interrupted(title, output));
    Runtime.getRuntime().addShutdownHook(hook);
    boolean isBadInput = false;
    try {
      prepare(runtimes);
      command.run();
      finish(title, null, output);
    } catch (RuntimeException | Error thrown) {
      Throwable failure = Failures.unwrap(thrown);
      String message = Objects.requireNonNullElse(failure.getMessage(), failure.toString());
      isBadInput = Failures.isBadInput(failure);
      finishQuietly(title, new Failure(message, isBadInput), output);
      throw thrown;
    } finally {
      settleEarlierLogs(isBadInput, output);
      removeHook(hook);
    }
  }

  /** Says that the input is good and the work starts, so that earlier files may be replaced. */
  synchronized void begin(Output output) {
    hasBegun = true;
    earlier.settle(false, output);
  }

  private synchronized void settleEarlierLogs(boolean putsBack, Output output) {
    earlier.settle(putsBack || earlier.areUnreplaced(), output);
  }

  /** After Ctrl-C, the log so far is reported as one that was cut short. */
  private void interrupted(String title, Output output) {
    if (page != null) {
      output.line("stopping once the report is written");
      finishQuietly(title, null, output);
    }
    settleEarlierLogs(true, output);
  }

  private static void removeHook(Thread hook) {
    try {
      Runtime.getRuntime().removeShutdownHook(hook);
    } catch (IllegalStateException _) {
      // It is running already.
    }
  }

  private synchronized void prepare(int runtimes) {
    int first = Job.launchedRank().orElse(0);
    // Every process checks rank 0's names, so that a mistake in them stops all alike.
    requireWritable(0);
    IntStream.range(Math.max(1, first), first + runtimes).forEach(this::requireWritable);
    Path base = keptLog != null ? keptLog : newTemporaryLog(Objects.requireNonNull(page));
    log = logOf(base, first);
    IntStream.range(first, first + runtimes).forEach(rank -> earlier.setAside(logOf(base, rank)));
    for (int rank = first; page != null && rank < first + runtimes; rank++) {
      unreported.add(new RankLog(rank, logOf(base, rank), timeOf(logOf(base, rank))));
    }
  }

  private void requireWritable(int rank) {
    if (page != null) {
      OutputFiles.requireWritable("--report", pageOf(page, rank), OutputFiles.Kind.PAGE);
      OutputFiles.requireDifferent("--report", pageOf(page, rank), "--event-log", keptLog);
    }
    if (keptLog != null) {
      OutputFiles.requireWritable("--event-log", logOf(keptLog, rank), OutputFiles.Kind.LOG);
    }
  }

  private static Path pageOf(Path named, int rank) {
    return rank == 0 ? named : OutputFiles.beforeExtension(named, "." + rank);
  }

  /** Beside the page, where a killed run leaves it to be found, and not in a /tmp in memory. */
  private Path newTemporaryLog(Path beside) {
    Path folder = OutputFiles.folderOf(beside);
    try {
      temporaryFolder = Files.createTempDirectory(folder, "headroom-log-");
      return temporaryFolder.resolve("run.hrlog");
    } catch (IOException e) {
      throw new DataException(
          "Cannot keep a log in %s (%s); put it elsewhere with --event-log".formatted(folder, e),
          e);
    }
  }

  /** As a group of runtimes names them. */
  private static Path logOf(Path base, int rank) {
    return rank == 0 ? base : base.resolveSibling(base.getFileName() + "." + rank);
  }

  private static @Nullable FileTime timeOf(Path file) {
    try {
      return Files.getLastModifiedTime(file);
    } catch (IOException _) {
      return null;
    }
  }

  /** A failure to report must not hide the run's own. */
  private void finishQuietly(String title, @Nullable Failure failure, Output output) {
    try {
      finish(title, failure, output);
    } catch (HeadroomException e) {
      output.line("no report: %s", Output.printable(String.valueOf(e.getMessage())));
    }
  }

  private synchronized void finish(String title, @Nullable Failure failure, Output output) {
    List<RankLog> ranks = List.copyOf(unreported);
    unreported.clear();
    boolean hasPeers = ranks.size() > 1 || Job.launchedRank().isPresent();
    for (RankLog own : ranks) {
      FileTime written = timeOf(own.file);
      if (written != null && !written.equals(own.staleTime)) {
        report(own, hasPeers ? title + ", rank " + own.rank : title, failure, output);
      }
    }
    // Not reached if a page could not be written, so that its log is not lost too.
    if (temporaryFolder != null && !ranks.isEmpty()) {
      try {
        for (RankLog own : ranks) {
          Files.deleteIfExists(own.file);
        }
        Files.delete(temporaryFolder);
      } catch (IOException e) {
        throw new DataException("Cannot remove %s: %s".formatted(temporaryFolder, e), e);
      }
    }
  }

  private void report(RankLog own, String title, @Nullable Failure failure, Output output) {
    // A mistyped option should not replace the last run's page with an empty one.
    if (failure != null && failure.isBadInput && !hasBegun) {
      return;
    }
    Report.Builder builder = Report.builder(own.file).title(title);
    Optional.ofNullable(failure).map(Failure::message).ifPresent(builder::failure);
    Report report = builder.read();
    Path file = pageOf(Objects.requireNonNull(page), own.rank);
    report.writePage(file);
    output.line("report         %s: %s", file, report.headline());
  }
}
