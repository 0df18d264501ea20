package dev.headroom.it.compatibility;

import java.util.ArrayList;
import java.util.List;
import java.util.Set;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import java.util.stream.Stream;

/**
 * A word of a code span that may name a type or member.
 *
 * @param qualifier the word before its dot, {@link #RESULT}, or empty if it has no dot
 */
record Mention(String qualifier, String name, boolean isCall) {
  private static final String RESULT = "()";
  private static final Pattern WORD = Pattern.compile("(?:(?<=(\\.|::))|\\b)([A-Za-z]\\w*)(\\()?");

  /** Leaves out the names of variables and arguments, and the words of commands. */
  static List<Mention> allIn(String span) {
    List<Mention> mentions = new ArrayList<>();
    String before = "";
    int end = 0;
    for (Matcher word = WORD.matcher(span); word.find(); end = word.end()) {
      String name = word.group(2);
      boolean isSelected = word.group(1) != null;
      boolean isCall = word.group(3) != null;
      if (isSelected || isCall || isCapitalised(name) || name.equals(span)) {
        boolean follows = isSelected && word.start() - end == word.group(1).length();
        mentions.add(new Mention(follows ? before : isSelected ? RESULT : "", name, isCall));
      }
      before = name;
    }
    return mentions;
  }

  /** A plain word, such as {@code host}, is as often a key or an option's value. */
  boolean looksLikeJava() {
    return isCall || name.chars().anyMatch(Character::isUpperCase);
  }

  /**
   * All that a reader could take it for, with every overload.
   *
   * @param atHand the types in which to look, unless the qualifier tells which
   */
  List<Declaration> meanings(Exports exports, Set<String> atHand) {
    List<Declaration> namesakes = exports.named(name);
    if (namesakes.isEmpty()) {
      return namesakes;
    }
    List<Declaration> ofQualifier = among(exports, ownersNamedByQualifier(exports));
    if (!ofQualifier.isEmpty() || isCapitalised(qualifier)) {
      return ofQualifier;
    }
    List<Declaration> types =
        namesakes.stream().filter(each -> each.isType() && !each.type().contains("$")).toList();
    return types.isEmpty() ? among(exports, atHand.stream()) : types;
  }

  /** A variable may be named after its type, and a type's setting is given by its builder. */
  private Stream<String> ownersNamedByQualifier(Exports exports) {
    return exports.types().stream()
        .filter(type -> Declaration.simpleName(type).equalsIgnoreCase(qualifier))
        .flatMap(type -> isCall ? Stream.of(type) : Stream.of(type, type + "$Builder"));
  }

  private List<Declaration> among(Exports exports, Stream<String> types) {
    boolean isOnAnObject = !qualifier.isEmpty() && !isCapitalised(qualifier);
    return types
        .flatMap(
            type -> Stream.concat(exports.membersOf(type), exports.typeNamed(type + "$" + name)))
        .filter(exports.named(name)::contains)
        .filter(each -> !(isOnAnObject && each.text().startsWith("static ")))
        .toList();
  }

  private static boolean isCapitalised(String word) {
    return !word.isEmpty() && Character.isUpperCase(word.charAt(0));
  }
}
