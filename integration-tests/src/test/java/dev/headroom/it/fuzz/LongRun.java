package dev.headroom.it.fuzz;

import static java.nio.charset.StandardCharsets.ISO_8859_1;

import java.io.File;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.Collections;
import java.util.List;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import java.util.stream.Stream;

/** Runs Jazzer on parsers in turn, each in a JVM of its own, for {@code scripts/fuzz}. */
public final class LongRun {
  private static final int DEFAULT_SECONDS = 600;

  /** An input that takes longer is a hang. */
  private static final int MOST_SECONDS_FOR_ONE = 20;

  /** They look for calls that no parser makes, and would spend its inputs on them. */
  private static final String UNUSED_SANITIZERS =
      "BigDecimal ClojureLangHooks Deserialization ExpressionLanguageInjection FilePathTraversal LdapInjection NamingContextLookup OsCommandInjection ReflectiveCall RegexInjection ScriptEngineInjection ServerSideRequestForgery SqlInjection TemplateInjection UnsafeSanitizer XPathInjection XmlParserSsrfGuidance";

  private static final String ROW = "%-7s %11s %11s %6s %10s %6s%n";

  private final Parser parser;
  private final Path tools;
  private final Path kept;

  private LongRun(Parser parser, Path tools, Path kept) {
    this.tools = tools;
    this.parser = parser;
    this.kept = kept;
  }

  /**
   * Takes the folders of the seeds, of what is kept and of scratch files, then the script's own.
   */
  public static void main(String[] arguments) throws IOException, InterruptedException {
    List<String> rest = new ArrayList<>(Arrays.asList(arguments).subList(3, arguments.length));
    boolean timed = !rest.isEmpty() && rest.getFirst().matches("[1-9]\\d{0,8}");
    int seconds = timed ? Integer.parseInt(rest.removeFirst()) : DEFAULT_SECONDS;
    List<Parser> parsers;
    try {
      parsers =
          rest.isEmpty() ? List.of(Parser.values()) : rest.stream().map(Parser::named).toList();
    } catch (IllegalArgumentException e) {
      System.err.printf("%s%nUsage: scripts/fuzz [SECONDS] [TARGET...]%n", e.getMessage());
      System.exit(2);
      return;
    }
    System.out.printf(ROW, "target", "executions", "accepted", "edges", "branches", "CPU s");
    boolean clean = true;
    for (Parser parser : parsers) {
      LongRun run =
          new LongRun(
              parser, Path.of(arguments[1], "tools"), Path.of(arguments[1], parser.toString()));
      clean &= run.fuzz(seconds, Path.of(arguments[0], parser.toString()), Path.of(arguments[2]));
    }
    System.exit(clean ? 0 : 1);
  }

  private boolean fuzz(int seconds, Path seeds, Path scratch)
      throws IOException, InterruptedException {
    Path log = Files.createDirectories(kept).resolve("log");
    Process jazzer =
        new ProcessBuilder(command(seconds, seeds, Files.createTempDirectory(scratch, "fuzzed")))
            .directory(kept.toFile())
            .redirectErrorStream(true)
            .redirectOutput(log.toFile())
            .start();
    Runtime.getRuntime().addShutdownHook(new Thread(jazzer::destroyForcibly));
    int status = jazzer.waitFor();
    String said = Files.readString(log, ISO_8859_1);
    if (status != 0) {
      System.out.printf("%-7s FAILED; see %s%n", parser, log);
      said.lines()
          .filter(line -> line.matches("== Java Exc.*|SUMMARY: .*|ERROR: .*|.*Test unit written.*"))
          .forEach(line -> System.out.printf("  %.300s%n", line));
      return false;
    }
    System.out.printf(
        ROW,
        parser,
        figure(said, "stat::number_of_executed_units:"),
        figure(said, "stat::accepted:"),
        figure(said, "DONE +cov:"),
        Coverage.branches(parser, tools, kept, seeds, scratch),
        figure(said, "stat::cpu_seconds:"));
    return true;
  }

  private List<String> command(int seconds, Path seeds, Path scratch) throws IOException {
    List<String> command = Java.command(Limit.SMALL_HEAP);
    Collections.addAll(
        command,
        "-XX:+EnableDynamicAgentLoading",
        "com.code_intelligence.jazzer.Jazzer",
        "--target_class=" + Fuzzed.class.getName(),
        "--target_args=" + parser + " " + scratch.toString().replace(" ", "\\ "),
        "--instrumentation_includes=" + String.join(File.pathSeparator, parser.classes()),
        "--custom_hook_includes=" + String.join(File.pathSeparator, parser.classes()),
        "--disabled_hooks="
            + String.join(
                File.pathSeparator,
                Stream.of(UNUSED_SANITIZERS.split(" ", -1))
                    .map(name -> "com.code_intelligence.jazzer.sanitizers." + name)
                    .toList()),
        "-max_total_time=" + seconds,
        "-max_len=" + parser.longestBytes,
        "-timeout=" + MOST_SECONDS_FOR_ONE,
        "-print_final_stats=1",
        Files.createDirectories(kept.resolve("corpus")).toString(),
        seeds.toString());
    parser.dictionary().ifPresent(name -> command.add("-dict=" + seeds.resolveSibling(name)));
    return command;
  }

  private static String figure(String log, String label) {
    Matcher figure = Pattern.compile(label + " +(\\d+)").matcher(log);
    if (!figure.find()) {
      throw new IllegalStateException("Jazzer did not print " + label);
    }
    return figure.group(1);
  }
}
