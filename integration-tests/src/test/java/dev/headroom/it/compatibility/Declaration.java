package dev.headroom.it.compatibility;

import java.util.stream.Stream;

/**
 * An exported type or member, or a clause of a module.
 *
 * @param type the binary name of the type that it is or belongs to, or {@link #MODULE}
 * @param text as javap prints it
 * @param descriptor a member's, as class files have it; otherwise empty
 * @param bindsImplementers whether it constrains a program that implements the type
 */
record Declaration(String type, String text, String descriptor, boolean bindsImplementers) {
  static final String MODULE = "module";
  private static final String SEPARATOR = ": ";

  /** With only what a line of the record tells. */
  static Declaration parse(String line) {
    String[] parts = line.split(SEPARATOR, 2);
    return new Declaration(parts[0], parts[1], "", false);
  }

  static String simpleName(String type) {
    return type.substring(Math.max(type.lastIndexOf('.'), type.lastIndexOf('$')) + 1);
  }

  String line() {
    return type + SEPARATOR + text;
  }

  boolean isType() {
    return text.contains("class " + type) || text.contains("interface " + type);
  }

  boolean isConstant() {
    return text.startsWith("static final ") && !text.contains("(");
  }

  /** A member's name as class files have it, or a type's simple name. */
  String name() {
    if (isType()) {
      return simpleName(type);
    }
    String head = text.split("\\(| = ", 2)[0];
    String name = head.substring(head.lastIndexOf(' ') + 1);
    return name.equals(type) ? "<init>" : name;
  }

  /** Among these are the names of the types that it mentions. */
  Stream<String> words() {
    return Stream.of(text.replace("...", "").split("[^\\w.$]+"));
  }
}
