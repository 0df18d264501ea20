package dev.headroom.it.manual;

import dev.headroom.it.support.Run;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import org.commonmark.node.FencedCodeBlock;
import org.commonmark.node.HtmlBlock;

/**
 * Java from a page or from Javadoc: a whole program, members of a class, or statements.
 *
 * @param line where the code starts in its file
 * @param given declarations of the names that it uses, beyond those of {@link Surroundings}
 * @param output how a program's output starts, from a {@code text} block right after it
 */
record Snippet(String file, int line, String code, String given, String output) {
  private static final Pattern GIVEN = Pattern.compile("(?s)<!-- given:(.*)-->\\s*");
  private static final Pattern JAVADOC = Pattern.compile("\\{@snippet[^\\n]*\\n");

  /** A comment {@code <!-- given: Tensor x; -->} just before a block declares names for it. */
  static List<Snippet> allOn(Page page) {
    return page.all(FencedCodeBlock.class)
        .filter(Snippet::isJava)
        .map(
            block ->
                new Snippet(
                    page.name(),
                    Page.lineOf(block) + 1,
                    block.getLiteral(),
                    givenBefore(block),
                    block.getNext() instanceof FencedCodeBlock next && next.getInfo().equals("text")
                        ? next.getLiteral()
                        : ""))
        .toList();
  }

  static boolean isJava(FencedCodeBlock block) {
    return block.getInfo().equals("java");
  }

  private static String givenBefore(FencedCodeBlock block) {
    Matcher comment =
        GIVEN.matcher(block.getPrevious() instanceof HtmlBlock html ? html.getLiteral() : "");
    return comment.matches() ? comment.group(1) : "";
  }

  static List<Snippet> allInJavadoc(Path source) throws IOException {
    String text = Files.readString(source);
    List<Snippet> snippets = new ArrayList<>();
    for (Matcher tag = JAVADOC.matcher(text); tag.find(); ) {
      snippets.add(
          new Snippet(
              Run.ROOT.relativize(source).toString(),
              (int) text.substring(0, tag.end()).lines().count() + 1,
              text.substring(tag.end(), closingBrace(text, tag.end())).replaceAll("(?m)^ *\\*", ""),
              Surroundings.ofJavadoc(source),
              ""));
    }
    return snippets;
  }

  private static int closingBrace(String text, int from) {
    int depth = 1;
    for (int at = from; ; at++) {
      if (text.charAt(at) == '{') {
        depth++;
      } else if (text.charAt(at) == '}' && --depth == 0) {
        return at;
      }
    }
  }

  boolean isProgram() {
    return code.contains("void main(");
  }

  boolean isMembers() {
    return code.stripLeading().startsWith("public ") || code.stripLeading().startsWith("@");
  }

  boolean needsTornadoVm() {
    return code.contains("Tornado.");
  }

  @Override
  public String toString() {
    return file + ":" + line;
  }
}
