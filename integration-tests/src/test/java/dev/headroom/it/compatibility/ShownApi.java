package dev.headroom.it.compatibility;

import static java.util.stream.Collectors.toSet;

import dev.headroom.it.manual.UserDoc;
import java.io.IOException;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.Collection;
import java.util.HashSet;
import java.util.List;
import java.util.Locale;
import java.util.Set;
import java.util.function.Function;
import java.util.regex.MatchResult;
import java.util.regex.Pattern;
import java.util.stream.Stream;

/**
 * The part of the exported API that the user docs show.
 *
 * <p>Class files say exactly what a page's Java uses. A bare name in a code span is read as a
 * reader would: it means that member of every type that the page names, uses, or reaches through a
 * member that it shows. If there is none and it looks like Java, it is sought in the other pages'
 * types, and last in all.
 */
final class ShownApi {
  private static final Pattern FIRST_WORD = Pattern.compile("^[\\w-]+");
  private static final Pattern CAPITALS = Pattern.compile("\\b[A-Z][A-Z\\d_]+\\b");

  private record Reading(List<Mention> mentions, Set<Declaration> found) {}

  private final Exports exports;
  private final Set<Declaration> shown = new HashSet<>();
  private final Set<String> spans = new HashSet<>();

  /** Class files inline constants, and JSON and settings spell them in lower case. */
  private final Set<String> constants = new HashSet<>();

  ShownApi(Exports exports, List<UserDoc> docs) throws IOException {
    this.exports = exports;
    List<Reading> readings = new ArrayList<>();
    for (UserDoc doc : docs) {
      readings.add(read(doc));
    }
    Set<String> ofAllPages = typesIn(readings.stream().flatMap(each -> each.found().stream()));
    for (Reading reading : readings) {
      resolveStrays(reading, ofAllPages);
      shown.addAll(reading.found());
    }
    grow(shown, types -> types.stream().flatMap(this::comingWith));
  }

  /** Compares one module's declarations with its record. */
  void check(Promises promises, List<Declaration> module) throws IOException {
    Set<String> recordedTypes =
        promises.lines().stream().map(line -> Declaration.parse(line).type()).collect(toSet());
    boolean isUsed = module.stream().anyMatch(shown::contains);
    promises.compareWith(
        linesOf(module.stream()),
        linesOf(module.stream().filter(each -> shown.contains(each) || showsClause(each, isUsed))),
        linesOf(
            module.stream()
                .filter(each -> each.bindsImplementers() && recordedTypes.contains(each.type()))));
  }

  private boolean showsClause(Declaration each, boolean isModuleUsed) {
    return each.type().equals(Declaration.MODULE)
        && (isModuleUsed || spans.contains(each.text()))
        && exports.typesIn(each).flatMap(exports::typeNamed).allMatch(shown::contains);
  }

  private Reading read(UserDoc doc) throws IOException {
    spans.addAll(doc.spans());
    noteConstants(FIRST_WORD, doc.spans());
    noteConstants(CAPITALS, doc.blocks());
    Set<Declaration> onPage = new HashSet<>();
    for (Path file : doc.classes()) {
      onPage.addAll(ClassReferences.of(file, exports));
    }
    List<Mention> mentions =
        doc.spans().stream().flatMap(span -> Mention.allIn(span).stream()).distinct().toList();
    grow(onPage, types -> meanings(mentions, types));
    return new Reading(mentions, onPage);
  }

  /** The types that these bring to the page give its other names more meanings in turn. */
  private void resolveStrays(Reading page, Set<String> ofAllPages) {
    Set<String> atHand = typesIn(page.found().stream());
    for (Mention mention : page.mentions()) {
      if (mention.looksLikeJava() && mention.meanings(exports, atHand).isEmpty()) {
        List<Declaration> near = mention.meanings(exports, ofAllPages);
        page.found().addAll(near.isEmpty() ? mention.meanings(exports, exports.types()) : near);
      }
    }
    grow(page.found(), types -> meanings(page.mentions(), types));
  }

  private void noteConstants(Pattern word, List<String> texts) {
    texts.stream()
        .flatMap(text -> word.matcher(text).results())
        .map(MatchResult::group)
        .forEach(name -> constants.add(name.toUpperCase(Locale.ROOT).replace('-', '_')));
  }

  /** Adds what the types of the found declarations lead to, until nothing is new. */
  private void grow(Set<Declaration> found, Function<Set<String>, Stream<Declaration>> step) {
    if (found.addAll(step.apply(typesIn(found.stream())).toList())) {
      grow(found, step);
    }
  }

  private Set<String> typesIn(Stream<Declaration> declarations) {
    return declarations
        .flatMap(each -> Stream.concat(Stream.of(each.type()), exports.typesIn(each)))
        .collect(toSet());
  }

  private Stream<Declaration> meanings(Collection<Mention> mentions, Set<String> types) {
    return mentions.stream().flatMap(mention -> mention.meanings(exports, types).stream());
  }

  /** The type itself, its named constants, and what one cannot use it without. */
  private Stream<Declaration> comingWith(String type) {
    Stream<Declaration> members =
        exports
            .membersOf(type)
            .filter(
                each ->
                    each.bindsImplementers()
                        || each.text().endsWith(" close()")
                        || (each.isConstant() && constants.contains(each.name())));
    return Stream.of(exports.typeNamed(type), members, endsOfBuilder(type)).flatMap(each -> each);
  }

  /** The calls that start and finish a builder. */
  private Stream<Declaration> endsOfBuilder(String type) {
    if (!type.endsWith("$Builder")) {
      return Stream.of();
    }
    String built = type.substring(0, type.lastIndexOf('$'));
    return Stream.concat(
        exports.membersOf(built).filter(each -> each.name().equals("builder")),
        exports.membersOf(type).filter(each -> each.text().contains(built + " ")));
  }

  private static Set<String> linesOf(Stream<Declaration> declarations) {
    return declarations.map(Declaration::line).collect(toSet());
  }
}
