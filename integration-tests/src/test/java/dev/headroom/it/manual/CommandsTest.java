package dev.headroom.it.manual;

import static org.assertj.core.api.Assertions.assertThat;

import dev.headroom.api.Budget;
import dev.headroom.api.ByteSize;
import dev.headroom.cli.Main;
import dev.headroom.it.support.Run;
import java.io.IOException;
import java.lang.reflect.Constructor;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.Objects;
import java.util.Optional;
import java.util.regex.Pattern;
import java.util.stream.Stream;
import org.commonmark.node.Code;
import org.commonmark.node.FencedCodeBlock;
import org.commonmark.node.Node;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.platform.commons.support.ReflectionSupport;
import picocli.CommandLine;
import picocli.CommandLine.ParameterException;

/** The manual's commands are parsed as the command line would parse them, and not run. */
class CommandsTest {
  /** Up to a comment, a pipe, a redirection or the next command. */
  private static final Pattern COMMAND =
      Pattern.compile("(?m)(?:\\./|^)headroom +(.*?)(?= +[#|>&]|;|$)");

  private static final Pattern WORD = Pattern.compile("'[^']*'|\"[^\"]*\"|\\S+");
  private static final Pattern PLACEHOLDER = Pattern.compile("[A-Z]+(\\.\\.\\.)?|\\.\\.\\.");

  /** A command in a block must be whole. One in a sentence may lack arguments. */
  private record Command(String place, List<String> words, boolean isWhole) {}

  @Test
  void everyCommandParses() throws IOException {
    List<Command> commands =
        Page.allIn(Run.ROOT).stream().flatMap(CommandsTest::commandsOn).toList();
    assertThat(commands).anyMatch(Command::isWhole).anyMatch(command -> !command.isWhole());
    assertThat(commands.stream().flatMap(command -> faultOf(command).stream())).isEmpty();
  }

  @Test
  void aWrongCommandIsNamedWithItsPageAndLine(@TempDir Path root) throws IOException {
    String text =
        """
        `./headroom plan`, `./headroom replay TRACE --budget SIZE` and `./headroom COMMAND` will do.
        `./headroom replay --tiny`, `./headroom learn` and `./headroom benchmark nothing` will not.

        ```sh
        mpiexec -n 2 ./headroom generate --prompt 'a b' \\
          --model data/gpt2-tiny > out  # fine
        ./headroom train a.txt --device-budget plenty
        ./headroom train data/none.txt
        ./headroom generate
        ```
        """;
    Page page = new Page(root, Files.writeString(root.resolve("a.md"), text));
    assertThat(commandsOn(page).flatMap(command -> faultOf(command).stream()))
        .satisfiesExactly(
            fault -> assertThat(fault).startsWith("a.md:2").contains("--tiny"),
            fault -> assertThat(fault).startsWith("a.md:2").contains("learn"),
            fault -> assertThat(fault).startsWith("a.md:2").contains("nothing"),
            fault -> assertThat(fault).startsWith("a.md:7").contains("plenty"),
            fault -> assertThat(fault).startsWith("a.md:8").contains("data/none.txt"),
            fault -> assertThat(fault).startsWith("a.md:9").contains("--model"));
  }

  private static Stream<Command> commandsOn(Page page) {
    return page.all(Node.class)
        .flatMap(
            node ->
                switch (node) {
                  case Code code -> commandsIn(page, Page.lineOf(node), code.getLiteral(), false);
                  case FencedCodeBlock block ->
                      Snippet.isJava(block)
                          ? Stream.<Command>of()
                          : commandsIn(page, Page.lineOf(node) + 1, block.getLiteral(), true);
                  default -> Stream.<Command>of();
                });
  }

  private static Stream<Command> commandsIn(Page page, int line, String text, boolean isWhole) {
    // Continued lines are joined without moving any character.
    return COMMAND
        .matcher(text.replace("\\\n", "  "))
        .results()
        .map(
            match -> {
              long above = text.chars().limit(match.start()).filter(c -> c == '\n').count();
              List<String> words =
                  WORD.matcher(match.group(1))
                      .results()
                      .map(word -> word.group().replaceAll("['\"]", ""))
                      .toList();
              return new Command(page.name() + ":" + (line + above), words, isWhole);
            });
  }

  private static Optional<String> faultOf(Command command) {
    try {
      check(command.words(), command.isWhole());
      return Optional.empty();
    } catch (ParameterException | IllegalArgumentException e) {
      return Optional.of(command.place() + ": " + e.getMessage());
    }
  }

  private static void check(List<String> words, boolean isWhole) {
    String name = words.getFirst();
    if (isPlaceholder(name) || name.equals("--help")) {
      return;
    }
    CommandLine parser = parserOf(name);
    List<String> arguments = words.subList(1, words.size());
    for (String word : arguments) {
      if (word.startsWith("data/") && !Files.exists(Run.ROOT.resolve(word))) {
        throw new IllegalArgumentException("There is no " + word);
      }
      if (word.startsWith("--")
          && parser.getCommandSpec().findOption(word.split("=", 2)[0]) == null) {
        throw new IllegalArgumentException(name + " has no option " + word);
      }
    }
    if (name.equals("benchmark")) {
      arguments.stream()
          .takeWhile(word -> !word.startsWith("-"))
          .filter(word -> !isPlaceholder(word))
          .forEach(word -> requireBenchmark(word.split(":", 2)[0]));
    }
    if (isWhole) {
      CommandLine top = Objects.requireNonNullElse(parser.getParent(), parser);
      top.registerConverter(Budget.class, Budget::parse)
          .registerConverter(ByteSize.class, ByteSize::parse)
          .setCaseInsensitiveEnumValuesAllowed(true)
          .parseArgs((top.getSubcommands().isEmpty() ? arguments : words).toArray(String[]::new));
    }
  }

  private static boolean isPlaceholder(String word) {
    return PLACEHOLDER.matcher(word).matches();
  }

  private static CommandLine parserOf(String name) {
    if (name.equals("benchmark")) {
      return benchmarkParser();
    }
    CommandLine parser = new CommandLine(Main.class).getSubcommands().get(name);
    if (parser == null) {
      throw new IllegalArgumentException("There is no command " + name);
    }
    return parser;
  }

  private static CommandLine benchmarkParser() {
    try {
      Constructor<?> main = dev.headroom.benchmarks.Main.class.getDeclaredConstructor(List.class);
      main.setAccessible(true);
      return new CommandLine(main.newInstance(List.of()));
    } catch (ReflectiveOperationException e) {
      throw new LinkageError("Cannot make the benchmark command", e);
    }
  }

  private static void requireBenchmark(String name) {
    Class<?> registry =
        ReflectionSupport.tryToLoadClass("dev.headroom.benchmarks.Benchmark")
            .getOrThrow(IllegalStateException::new);
    ReflectionSupport.invokeMethod(
        ReflectionSupport.findMethod(registry, "named", String.class).orElseThrow(), null, name);
  }
}
