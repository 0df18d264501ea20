package dev.headroom.it.fuzz;

import java.io.File;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Collections;
import java.util.List;
import java.util.regex.Pattern;
import java.util.stream.Stream;

/**
 * Counts the branches that a target's seeds and corpus reach, by replaying them under JaCoCo.
 * Jazzer's own report lists code that certainly ran as missed, in the larger targets.
 */
public final class Coverage {
  private Coverage() {}

  /** The replay. It takes the parser's name, an empty folder, and folders of inputs. */
  public static void main(String[] arguments) throws IOException {
    try (Target target = Parser.named(arguments[0]).open(Path.of(arguments[1]))) {
      for (String folder : List.of(arguments).subList(2, arguments.length)) {
        try (Stream<Path> inputs = Files.list(Path.of(folder))) {
          for (Path input : inputs.toList()) {
            var _ = target.takes(Files.readAllBytes(input));
          }
        }
      }
    }
  }

  /** Those reached and all, as in {@code 45/46}. */
  static String branches(Parser parser, Path tools, Path kept, Path seeds, Path scratch)
      throws IOException, InterruptedException {
    Path counts = kept.resolve("coverage.exec");
    Path table = kept.resolve("coverage.csv");
    run(
        kept,
        "-javaagent:%s=append=false,destfile=%s,includes=%s"
            .formatted(
                tools.resolve("org.jacoco.agent-runtime.jar"),
                counts.getFileName(),
                String.join(":", parser.classes())),
        Coverage.class.getName(),
        parser.toString(),
        Files.createTempDirectory(scratch, "replayed").toString(),
        kept.resolve("corpus").toString(),
        seeds.toString());
    Stream<String> report =
        Stream.of(
            "-jar",
            tools.resolve("org.jacoco.cli-nodeps.jar").toString(),
            "report",
            counts.toString(),
            "--csv",
            table.toString());
    Stream<String> ours =
        Stream.of(System.getProperty("java.class.path").split(File.pathSeparator, -1))
            .map(Path::of)
            .filter(
                entry ->
                    Files.isDirectory(entry) || ("" + entry.getFileName()).startsWith("headroom-"))
            .flatMap(entry -> Stream.of("--classfiles", entry.toString()));
    run(kept, Stream.concat(report, ours).toArray(String[]::new));
    return sum(parser, Files.readAllLines(table));
  }

  private static String sum(Parser parser, List<String> rows) {
    Pattern wanted =
        Pattern.compile(String.join("|", parser.classes()).replace(".", "\\.").replace("*", ".*"));
    List<String> columns = List.of(rows.getFirst().split(",", -1));
    int missed = 0;
    int reached = 0;
    for (String row : rows) {
      String[] cells = row.split(",", -1);
      if (wanted
          .matcher(cells[columns.indexOf("PACKAGE")] + "." + cells[columns.indexOf("CLASS")])
          .matches()) {
        missed += Integer.parseInt(cells[columns.indexOf("BRANCH_MISSED")]);
        reached += Integer.parseInt(cells[columns.indexOf("BRANCH_COVERED")]);
      }
    }
    return reached + "/" + (reached + missed);
  }

  private static void run(Path kept, String... arguments) throws IOException, InterruptedException {
    List<String> command = Java.command(Limit.SMALL_HEAP);
    command.add("-XX:TieredStopAtLevel=1");
    Collections.addAll(command, arguments);
    File log = kept.resolve("coverage.log").toFile();
    ProcessBuilder process = new ProcessBuilder(command).directory(kept.toFile());
    if (process.redirectErrorStream(true).redirectOutput(log).start().waitFor() != 0) {
      throw new IOException("Coverage could not be measured; see " + log);
    }
  }
}
