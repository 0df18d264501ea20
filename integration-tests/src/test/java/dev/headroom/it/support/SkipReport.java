package dev.headroom.it.support;

import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Instant;
import java.util.ArrayList;
import java.util.Comparator;
import java.util.List;
import java.util.Map;
import java.util.TreeMap;
import java.util.stream.Stream;
import javax.xml.parsers.DocumentBuilderFactory;
import javax.xml.parsers.ParserConfigurationException;
import org.w3c.dom.Element;
import org.w3c.dom.NodeList;
import org.xml.sax.SAXException;

/** Ends {@code mvn verify} with the tests that it skipped and why, which Surefire only counts. */
public final class SkipReport {
  private static final int MOST_NAMES = 3;

  /** The class of each skipped test, by the reason. */
  private final Map<String, List<String>> skipped = new TreeMap<>();

  /** Takes the time at which the build started, and the tag that it left out. */
  public static void main(String[] arguments) throws IOException {
    SkipReport report = new SkipReport();
    for (Path module : Reactor.modules()) {
      report.read(module.resolve("target/surefire-reports"), Instant.parse(arguments[0]));
    }
    report.lines().forEach(System.out::println);
    if (arguments[1].equals("long")) {
      System.out.println("The long suites were left out; mvn verify -Plong runs them too.");
    }
  }

  /** Reads a folder of Surefire's reports, but for those that earlier builds have left. */
  private void read(Path folder, Instant since) throws IOException {
    try (Stream<Path> files = Files.isDirectory(folder) ? Files.list(folder) : Stream.empty()) {
      for (Path file : files.filter(each -> each.toString().endsWith(".xml")).toList()) {
        if (!Files.getLastModifiedTime(file).toInstant().isBefore(since)) {
          read(file);
        }
      }
    }
  }

  private void read(Path file) throws IOException {
    NodeList skips;
    try {
      skips =
          DocumentBuilderFactory.newDefaultInstance()
              .newDocumentBuilder()
              .parse(file.toFile())
              .getElementsByTagName("skipped");
    } catch (SAXException | ParserConfigurationException e) {
      throw new IOException("Cannot read " + file, e);
    }
    for (int i = 0; i < skips.getLength(); i++) {
      Element skip = (Element) skips.item(i);
      String type = ((Element) skip.getParentNode()).getAttribute("classname");
      skipped
          .computeIfAbsent(reasonOf(skip), _ -> new ArrayList<>())
          .add(type.replaceAll(".*\\.|\\$.*", ""));
    }
  }

  /** A disabled test has a message, and an aborted one the trace of an exception. */
  private static String reasonOf(Element skip) {
    return (skip.getAttribute("message") + skip.getTextContent())
        // One that crossed threads has been wrapped in another, with no message.
        .replaceFirst("(?s)^.*\\nCaused by: (?=org\\.opentest4j)", "")
        .replaceFirst("(?s)\\n\\tat .*", "")
        .replaceFirst("^org\\.opentest4j\\.\\w+:\\s*", "")
        .replaceFirst("^Assumption failed: |^System property .* ==> ", "")
        .strip();
  }

  private List<String> lines() {
    List<String> lines = new ArrayList<>();
    skipped.entrySet().stream()
        .sorted(Comparator.comparingInt(entry -> -entry.getValue().size()))
        .forEach(
            entry -> {
              lines.add("Skipped: " + entry.getKey());
              lines.add("    %d in %s".formatted(entry.getValue().size(), names(entry.getValue())));
            });
    return lines;
  }

  private static String names(List<String> all) {
    List<String> names = all.stream().distinct().sorted().toList();
    return names.size() <= MOST_NAMES
        ? String.join(", ", names)
        : "%s and %d more"
            .formatted(String.join(", ", names.subList(0, MOST_NAMES)), names.size() - MOST_NAMES);
  }
}
