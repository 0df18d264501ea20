package dev.headroom.it.manual;

import static org.assertj.core.api.Assertions.assertThat;

import dev.headroom.it.support.Reactor;
import dev.headroom.it.support.Run;
import java.io.File;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.Set;
import java.util.TreeSet;
import java.util.regex.Pattern;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/** The checkout's pages and Javadoc, with their Java compiled once for all tests. */
public final class Manual {
  private static final Path TORNADO_API =
      Path.of(
          System.getenv().getOrDefault("TORNADOVM_HOME", ""),
          "share/java/tornado/tornado-api-5.2.0-jdk25.jar");
  static final boolean HAS_TORNADO_VM = Files.exists(TORNADO_API);
  static final Path CLASSES = Reactor.locationOf(Manual.class).resolveSibling("manual-classes");

  /** Where this module's pom compiles all the examples but TornadoVM's. */
  private static final Path EXAMPLE_CLASSES = CLASSES.resolveSibling("example-classes");

  private static final Pattern NOT_FOR_USERS =
      Pattern.compile("docs/(architecture|testing)\\.md|data/.*");
  private static final Pattern EXPORT = Pattern.compile("exports ([\\w.]+);");

  private static @Nullable Manual compiled;

  final List<Snippet> snippets = new ArrayList<>();
  final Set<String> exported = new TreeSet<>();
  final String classPath;
  final Compilation compilation;
  private final List<Page> pages = Page.allIn(Run.ROOT);

  private Manual() throws IOException {
    pages.forEach(page -> snippets.addAll(Snippet.allOn(page)));
    for (Path module : Reactor.modules()) {
      addJavadoc(module.resolve("src/main/java"));
    }
    String path = System.getProperty("java.class.path");
    if (HAS_TORNADO_VM) {
      Path backend = Reactor.jarOf(Run.ROOT.resolve("backend-tornado"));
      path += File.pathSeparator + backend + File.pathSeparator + TORNADO_API;
    } else {
      exported.remove("dev.headroom.backend.tornado");
    }
    classPath = path;
    for (Path stale : filesUnder(Files.createDirectories(CLASSES), ".class")) {
      Files.delete(stale);
    }
    List<Snippet> possible =
        snippets.stream().filter(each -> HAS_TORNADO_VM || !each.needsTornadoVm()).toList();
    compilation = new Compilation(possible, exported, classPath, CLASSES);
  }

  static synchronized Manual compiled() throws IOException {
    if (compiled == null) {
      compiled = new Manual();
    }
    return compiled;
  }

  /** The README, the pages that are not for contributors, and the examples' sources. */
  public static List<UserDoc> userDocs() throws IOException {
    Manual manual = compiled();
    assertThat(manual.compilation.faults()).as("faults in the manual's Java").isEmpty();
    List<UserDoc> docs = new ArrayList<>();
    for (Page page : manual.pages) {
      if (!NOT_FOR_USERS.matcher(page.name()).matches()) {
        docs.add(UserDoc.of(page, manual.compilation));
      }
    }
    docs.add(examples());
    return docs;
  }

  private static UserDoc examples() throws IOException {
    List<String> uncompiled = new ArrayList<>();
    List<String> sources = new ArrayList<>();
    for (Path file : filesUnder(Run.ROOT.resolve("examples"), ".java")) {
      boolean needsTornadoVm = file.startsWith(Run.ROOT.resolve("examples/tornado"));
      (needsTornadoVm ? uncompiled : sources).add(Files.readString(file));
    }
    return new UserDoc("examples", uncompiled, sources, filesUnder(EXAMPLE_CLASSES, ".class"));
  }

  private void addJavadoc(Path sources) throws IOException {
    Path descriptor = sources.resolve("module-info.java");
    String text = Files.exists(descriptor) ? Files.readString(descriptor) : "";
    for (String name : EXPORT.matcher(text).results().map(match -> match.group(1)).toList()) {
      exported.add(name);
      try (Stream<Path> files = Files.list(sources.resolve(name.replace('.', '/')))) {
        for (Path file : files.filter(Files::isRegularFile).sorted().toList()) {
          snippets.addAll(Snippet.allInJavadoc(file));
        }
      }
    }
  }

  static List<Path> filesUnder(Path folder, String ending) throws IOException {
    try (Stream<Path> files = Files.walk(folder)) {
      return files.filter(file -> file.toString().endsWith(ending)).toList();
    }
  }
}
