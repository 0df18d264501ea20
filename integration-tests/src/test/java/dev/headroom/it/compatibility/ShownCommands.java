package dev.headroom.it.compatibility;

import static java.util.stream.Collectors.toSet;

import dev.headroom.it.manual.UserDoc;
import java.io.IOException;
import java.util.Collection;
import java.util.List;
import java.util.Set;
import java.util.regex.MatchResult;
import java.util.regex.Pattern;
import java.util.stream.Stream;

/**
 * The flags and JSON keys that the user docs show. One is shown if the code of a single page names
 * it, its command, and the keys that it lies under.
 */
final class ShownCommands {
  private static final Pattern WORD = Pattern.compile("[\\w-]+");

  /** The parts of a line that no page would spell out. */
  private static final Pattern DETAILS = Pattern.compile("( argument |, values ).*");

  private final List<Set<String>> pages;

  ShownCommands(List<UserDoc> docs) {
    pages =
        docs.stream()
            .map(doc -> wordsOf(Stream.concat(doc.spans().stream(), doc.blocks().stream())))
            .toList();
  }

  /** Takes lines such as {@code plan --json, values 0} and {@code plan .steps[].op}. */
  void check(Promises promises, Collection<String> built) throws IOException {
    Set<String> commands = promises.lines().stream().map(ShownCommands::commandOf).collect(toSet());
    promises.compareWith(
        built,
        built.stream()
            .filter(line -> isRequired(line) ? shows(commandOf(line)) : shows(line))
            .toList(),
        built.stream()
            .filter(line -> isRequired(line) && commands.contains(commandOf(line)))
            .toList());
  }

  static String commandOf(String line) {
    return line.split(" ", 2)[0];
  }

  private static boolean isRequired(String line) {
    return line.endsWith(", required");
  }

  private boolean shows(String line) {
    Set<String> words = wordsOf(Stream.of(DETAILS.matcher(line).replaceFirst("")));
    return pages.stream().anyMatch(page -> page.containsAll(words));
  }

  private static Set<String> wordsOf(Stream<String> texts) {
    return texts
        .flatMap(text -> WORD.matcher(text).results())
        .map(MatchResult::group)
        .collect(toSet());
  }
}
