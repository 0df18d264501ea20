package dev.headroom.it.manual;

import java.io.IOException;
import java.io.UncheckedIOException;
import java.net.URI;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.HashSet;
import java.util.List;
import java.util.Locale;
import java.util.Optional;
import java.util.Set;
import java.util.regex.Pattern;
import java.util.stream.Stream;
import org.commonmark.node.Code;
import org.commonmark.node.FencedCodeBlock;
import org.commonmark.node.Heading;
import org.commonmark.node.HtmlBlock;
import org.commonmark.node.HtmlInline;
import org.commonmark.node.Image;
import org.commonmark.node.Link;
import org.commonmark.node.Node;
import org.commonmark.parser.IncludeSourceSpans;
import org.commonmark.parser.Parser;
import org.commonmark.renderer.text.TextContentRenderer;

/** A Markdown page of the manual, in the checkout or in an archive. */
public final class Page {
  private static final Parser PARSER =
      Parser.builder().includeSourceSpans(IncludeSourceSpans.BLOCKS_AND_INLINES).build();
  private static final Pattern HTML_LINK = Pattern.compile("\\b(?:href|src|srcset)=\"([^\"]*)\"");

  private final Path root;
  private final Path file;
  private final List<Node> nodes = new ArrayList<>();

  Page(Path root, Path file) {
    this.root = root;
    this.file = file;
    try {
      collect(PARSER.parse(Files.readString(file)));
    } catch (IOException e) {
      throw new UncheckedIOException(e);
    }
  }

  /** The README, and every page under docs/, data/ and examples/. */
  public static List<Page> allIn(Path root) throws IOException {
    List<Page> pages = new ArrayList<>();
    for (String place : List.of("README.md", "docs", "data", "examples")) {
      try (Stream<Path> files = Files.walk(root.resolve(place))) {
        files
            .filter(file -> file.toString().endsWith(".md"))
            .sorted()
            .forEach(file -> pages.add(new Page(root, file)));
      }
    }
    return pages;
  }

  private void collect(Node node) {
    nodes.add(node);
    for (Node child = node.getFirstChild(); child != null; child = child.getNext()) {
      collect(child);
    }
  }

  Path file() {
    return file;
  }

  public String name() {
    return root.relativize(file).toString();
  }

  <T extends Node> Stream<T> all(Class<T> type) {
    return nodes.stream().filter(type::isInstance).map(type::cast);
  }

  static int lineOf(Node node) {
    return node.getSourceSpans().getFirst().getLineIndex() + 1;
  }

  String placeOf(Node node) {
    return name() + ":" + lineOf(node);
  }

  /** The relative links that lead to no file under the root, or to no heading. */
  public Stream<String> brokenLinks() {
    return nodes.stream()
        .flatMap(
            node ->
                linksOf(node)
                    .flatMap(link -> faultOf(link).stream())
                    .map(fault -> placeOf(node) + ": " + fault));
  }

  /** The words of its code, in blocks and in sentences. */
  public Stream<String> codeWords() {
    return Stream.concat(
            all(FencedCodeBlock.class).map(FencedCodeBlock::getLiteral),
            all(Code.class).map(Code::getLiteral))
        .flatMap(Pattern.compile("\\s+")::splitAsStream);
  }

  Stream<Path> linkedFiles() {
    return nodes.stream().flatMap(Page::linksOf).map(this::targetOf);
  }

  private static Stream<URI> linksOf(Node node) {
    Stream<String> links =
        switch (node) {
          case Link link -> Stream.of(link.getDestination());
          case Image image -> Stream.of(image.getDestination());
          case HtmlBlock html -> linksIn(html.getLiteral());
          case HtmlInline html -> linksIn(html.getLiteral());
          default -> Stream.of();
        };
    return links.map(URI::create).filter(link -> !link.isAbsolute());
  }

  private static Stream<String> linksIn(String html) {
    return HTML_LINK.matcher(html).results().map(match -> match.group(1));
  }

  private Path targetOf(URI link) {
    return link.getPath().isEmpty() ? file : file.resolveSibling(link.getPath()).normalize();
  }

  private Optional<String> faultOf(URI link) {
    Path target = targetOf(link);
    if (!target.startsWith(root) || !Files.exists(target)) {
      return Optional.of("no file for " + link);
    }
    if (link.getFragment() != null
        && !new Page(root, target).anchors().contains(link.getFragment())) {
      return Optional.of("no heading for " + link);
    }
    return Optional.empty();
  }

  /** As GitHub makes them: a heading that repeats an earlier one gets a number. */
  private Set<String> anchors() {
    Set<String> anchors = new HashSet<>();
    for (Heading heading : all(Heading.class).toList()) {
      String text = TextContentRenderer.builder().build().render(heading).strip();
      String plain =
          text.toLowerCase(Locale.ROOT).replaceAll("[^\\p{L}\\p{N} _-]", "").replace(' ', '-');
      String anchor = plain;
      for (int repeat = 1; !anchors.add(anchor); repeat++) {
        anchor = plain + "-" + repeat;
      }
    }
    return anchors;
  }
}
