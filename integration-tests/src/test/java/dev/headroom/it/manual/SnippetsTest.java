package dev.headroom.it.manual;

import static org.assertj.core.api.Assertions.assertThat;
import static org.junit.jupiter.api.Assumptions.assumeTrue;

import dev.headroom.it.support.Reactor;
import dev.headroom.it.support.Run;
import java.io.File;
import java.io.IOException;
import java.nio.charset.StandardCharsets;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.Set;
import java.util.TreeSet;
import java.util.regex.Pattern;
import java.util.stream.Stream;
import org.commonmark.node.FencedCodeBlock;
import org.commonmark.node.IndentedCodeBlock;
import org.commonmark.node.Node;
import org.junit.jupiter.api.BeforeAll;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.MethodSource;

/** The Java in the manual and in exported Javadoc compiles, and its whole programs run. */
class SnippetsTest {
  private static final Path TORNADO_API =
      Path.of(
          System.getenv().getOrDefault("TORNADOVM_HOME", ""),
          "share/java/tornado/tornado-api-5.2.0-jdk25.jar");
  private static final boolean HAS_TORNADO_VM = Files.exists(TORNADO_API);
  private static final Pattern EXPORT = Pattern.compile("exports ([\\w.]+);");
  private static final Pattern LIKE_JAVA = Pattern.compile("(?m)(\\);|\\) \\{)\\s*(//.*)?$");

  private static final List<Snippet> snippets = new ArrayList<>();
  private static final Set<String> exported = new TreeSet<>();
  private static String classPath = System.getProperty("java.class.path");
  private static Compilation compilation;

  @TempDir static Path classes;

  @BeforeAll
  static void compileAll() throws IOException {
    Page.allIn(Run.ROOT).forEach(page -> snippets.addAll(Snippet.allOn(page)));
    for (Path module : Reactor.modules()) {
      addJavadoc(module.resolve("src/main/java"));
    }
    if (HAS_TORNADO_VM) {
      Path backend = Reactor.jarOf(Run.ROOT.resolve("backend-tornado"));
      classPath += File.pathSeparator + backend + File.pathSeparator + TORNADO_API;
    } else {
      exported.remove("dev.headroom.backend.tornado");
    }
    List<Snippet> possible =
        snippets.stream().filter(each -> HAS_TORNADO_VM || !each.needsTornadoVm()).toList();
    compilation = new Compilation(possible, exported, classPath, classes);
  }

  private static void addJavadoc(Path sources) throws IOException {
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

  @Test
  void everySnippetCompilesAgainstTheExportedApi() {
    assertThat(snippets)
        .anyMatch(snippet -> snippet.file().startsWith("docs"))
        .anyMatch(snippet -> snippet.file().endsWith(".java"));
    assertThat(compilation.faults()).isEmpty();
  }

  @Test
  void tornadoVmsSnippetsCompileWithItsSdk() {
    List<Snippet> own = snippets.stream().filter(Snippet::needsTornadoVm).toList();
    assumeTrue(HAS_TORNADO_VM, "TORNADOVM_HOME names no SDK, so these were not compiled: " + own);
    assertThat(own)
        .isNotEmpty()
        .allMatch(
            snippet -> Files.exists(classes.resolve(compilation.classOf(snippet) + ".class")));
  }

  static Stream<Snippet> programs() {
    return snippets.stream().filter(Snippet::isProgram);
  }

  @ParameterizedTest
  @MethodSource("programs")
  void aProgramPrintsWhatItsPageSays(Snippet program) throws IOException, InterruptedException {
    assertThat(program.output()).as("the text block after %s", program).isNotEmpty();
    Process process =
        new ProcessBuilder(
                Path.of(System.getProperty("java.home"), "bin", "java").toString(),
                "-XX:TieredStopAtLevel=1",
                "--enable-native-access=ALL-UNNAMED",
                "-cp",
                classes + File.pathSeparator + classPath,
                compilation.classOf(program))
            .redirectError(classes.resolve("errors").toFile())
            .start();
    try {
      String output = new String(process.getInputStream().readAllBytes(), StandardCharsets.UTF_8);
      assertThat(process.waitFor()).as(Files.readString(classes.resolve("errors"))).isZero();
      assertThat(output).as(program.toString()).startsWith(program.output());
    } finally {
      process.destroyForcibly();
    }
  }

  @Test
  void theReadmesProgramIsTheFirstExample() throws IOException {
    assertThat(programs().filter(program -> program.file().equals("README.md")).map(Snippet::code))
        .containsExactly(
            Files.readString(Run.ROOT.resolve("examples/first/src/main/java/First.java")));
  }

  @Test
  void noJavaHidesInABlockOfAnotherKind() throws IOException {
    assertThat(Page.allIn(Run.ROOT).stream().flatMap(SnippetsTest::unmarkedJava))
        .as("blocks that look like Java, and are not marked as java")
        .isEmpty();
  }

  private static Stream<String> unmarkedJava(Page page) {
    return page.all(Node.class)
        .filter(
            node ->
                switch (node) {
                  case FencedCodeBlock block ->
                      !Snippet.isJava(block) && LIKE_JAVA.matcher(block.getLiteral()).find();
                  case IndentedCodeBlock block -> LIKE_JAVA.matcher(block.getLiteral()).find();
                  default -> false;
                })
        .map(page::placeOf);
  }

  @Test
  void aFaultIsNamedWithItsPageAndLine(@TempDir Path root) throws IOException {
    String text =
        """
        <!-- given: Tensor x; -->
        ```java
        store.evict(x);
        store.banish(x);
        dev.headroom.telemetry.log.EventLogReader reader = null;
        ```

        ```
        store.banish(x);
        ```
        """;
    Page page = new Page(root, Files.writeString(root.resolve("a.md"), text));
    assertThat(new Compilation(Snippet.allOn(page), exported, classPath, root).faults())
        .satisfiesExactlyInAnyOrder(
            fault -> assertThat(fault).startsWith("a.md:4: cannot find symbol"),
            fault -> assertThat(fault).startsWith("a.md:5: dev.headroom.telemetry.log is not"));
    assertThat(unmarkedJava(page)).containsExactly("a.md:8");
  }
}
